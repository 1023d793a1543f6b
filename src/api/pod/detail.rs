//! What `inherit` and a stopper copy from a pod. It is decoded only when one pod is read, and never indexed.

use k8s_openapi::api::core::v1::{
    ContainerUser, EnvFromSource, EnvVar, ResourceRequirements, SecurityContext, VolumeMount,
};
use serde::Deserialize;

use crate::api::files::Size;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Detail {
    /// All its containers see each other's processes.
    pub shares_pids: bool,
    /// It has a `runAsUser`, or a `runAsGroup`, for all its containers.
    pub sets_user: bool,
    pub sets_group: bool,
    /// The kubelet evicts the pod once it uses more ephemeral storage than this.
    pub storage_limit: Option<Size>,
    /// Of all three kinds.
    pub containers: Vec<ContainerDetail>,
}

impl Detail {
    pub fn container(&self, name: &str) -> Option<&ContainerDetail> {
        self.containers.iter().find(|container| container.name == name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerDetail {
    pub name: String,
    pub image: String,
    pub target_container_name: Option<String>,
    pub security_context: Option<SecurityContext>,
    pub volume_mounts: Vec<VolumeMount>,
    pub env: Vec<EnvVar>,
    pub env_from: Vec<EnvFromSource>,
    pub resources: ResourceRequirements,
    /// As the kubelet reports it: `runtime://ID`.
    #[serde(skip)]
    pub id: String,
    /// User and group as they run, which newer runtimes report.
    #[serde(skip)]
    pub reported_user: Option<(i64, i64)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    share_process_namespace: bool,
    #[serde(rename = "hostPID")]
    host_pid: bool,
    security_context: SecurityContext,
    containers: Vec<ContainerDetail>,
    init_containers: Vec<ContainerDetail>,
    ephemeral_containers: Vec<ContainerDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize)]
struct ContainerStatus {
    name: String,
    user: Option<ContainerUser>,
    #[serde(default, rename = "containerID")]
    id: String,
}

impl From<Wire> for Detail {
    fn from(Wire { spec, status }: Wire) -> Detail {
        // Sidecars add to the limit too, so the kubelet's may be higher.
        let limits = spec
            .containers
            .iter()
            .filter_map(|it| it.resources.limits.as_ref()?.get("ephemeral-storage")?.0.parse().ok());
        let storage_limit = limits.reduce(|Size(sum), Size(more)| Size(sum.saturating_add(more)));
        let mut containers = [spec.containers, spec.init_containers, spec.ephemeral_containers].concat();
        for reported in status.container_statuses.into_iter().chain(status.init_container_statuses) {
            if let Some(container) = containers.iter_mut().find(|container| container.name == reported.name) {
                container.id = reported.id;
                container.reported_user = reported.user.and_then(|user| user.linux).map(|user| (user.uid, user.gid));
            }
        }
        Detail {
            shares_pids: spec.share_process_namespace || spec.host_pid,
            sets_user: spec.security_context.run_as_user.is_some(),
            sets_group: spec.security_context.run_as_group.is_some(),
            storage_limit,
            containers,
        }
    }
}
