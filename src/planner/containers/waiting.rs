//! What the kubelet means by its reason and message for a container that waits. Runtimes differ in both.

use std::time::Duration;

use super::{inherit, runtime_errors::names_a_missing_executable};
use crate::api::spec::Spec;

pub const RUN_CONTAINER_ERROR: &str = "RunContainerError";
/// What a kubelet says when the Node authorizer refuses it a Secret or ConfigMap. That can happen for a moment on any
/// cluster, and lasts for good before Kubernetes 1.33. A kubelet that watches Secrets, as most do, reports only that
/// its cache failed to sync.
const NOT_THE_NODES: [&str; 3] =
    ["no relationship found between node", "failed to sync secret cache", "failed to sync configmap cache"];
const AUTHORIZER_LAG: Duration = Duration::from_secs(60);

/// Whether the kubelet will leave a container with this reason and message waiting for ever.
pub fn is_hopeless(reason: &str, message: &str) -> bool {
    match reason {
        RUN_CONTAINER_ERROR | "InvalidImageName" | "ErrImageNeverPull" => true,
        // CRI-O gives this reason for a command that cannot be run, but also for temporary errors. The message, from
        // runc or crun, tells them apart.
        "CreateContainerError" => {
            names_a_missing_executable(message)
                || ["executable", "exec: ", "no command specified"].iter().any(|it| message.contains(it))
        }
        "CreateContainerConfigError" => is_about_root(message),
        _ => false,
    }
}

/// How long to wait for an error that clears quickly if it clears at all. Other errors get all of
/// `startTimeoutSeconds`.
pub fn longest_wait(message: &str) -> Option<Duration> {
    is_not_the_nodes(message).then_some(AUTHORIZER_LAG)
}

/// Advice on fixing a container that cannot start, where the kubelet's message gives none. The advice names no setting
/// that this spec would refuse.
pub fn advice(message: &str, spec: &Spec) -> Option<&'static str> {
    if is_not_the_nodes(message) {
        Some(
            "before Kubernetes 1.33 a node cannot read a Secret or ConfigMap that only an ephemeral container refers \
             to, so use one that the pod has already",
        )
    } else if !is_about_root(message) {
        None
    } else if spec.is_from_recipe && inherit::takes_user(spec) {
        Some(
            "only the app's image names its user, so give the pod a runAsUser. With rights of your own, kubectl ejob \
             exec finds the user, and run --local takes --run-as-user UID:GID",
        )
    } else if spec.is_from_recipe {
        Some("the recipe needs a runAsUser. With rights of your own, exec and run --local take --run-as-user")
    } else if inherit::takes_user(spec) {
        Some("set runAsUser and runAsGroup (--run-as-user UID:GID)")
    } else {
        Some("set runAsUser and runAsGroup (--run-as-user UID:GID), or inherit User if the pod names its user")
    }
}

fn is_not_the_nodes(message: &str) -> bool {
    NOT_THE_NODES.iter().any(|it| message.contains(it))
}

fn is_about_root(message: &str) -> bool {
    message.contains("container has runAsNonRoot") || message.contains("breaks non-root policy")
}
