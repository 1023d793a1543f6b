//! Sends a trigger's requests.

use kube::api::{Patch, PatchParams};
use serde_json::json;
use tracing::warn;

use crate::{
    api::{self, Group, error::ApiError, raw::RawObject, trigger::Trigger},
    executor::{Cluster, Collection},
    planner::trigger::{Answer, Request},
    text,
};

pub fn send(
    cluster: &Cluster,
    group: Group,
    trigger: &Trigger,
    request: Request,
) -> impl Future<Output = Answer> + use<> {
    let (cluster, namespace, trigger) = (cluster.clone(), trigger.namespace.clone(), trigger.name.clone());
    async move {
        let [triggers, jobs] = [api::triggers(), group.jobs()].map(|kind| Collection::new(&kind, Some(&namespace)));
        match request {
            Request::WriteStatus { version, status } => {
                let patch = Patch::Merge(json!({"metadata": {"resourceVersion": version}, "status": status}));
                let write = triggers.patch_subresource(&trigger, "status", &PatchParams::default(), patch);
                let answer = call(&cluster, write).await;
                if let Err(error) = answer.as_ref().map_err(|it| it.clone())
                    && error.is_refusal()
                    && !error.is_not_found()
                {
                    warn!(
                        namespace,
                        trigger,
                        "cannot fire, as its status is refused: {}",
                        text::line(&error.message, 500)
                    );
                }
                Answer::Written(answer)
            }
            Request::ReadTrigger => Answer::Read(call(&cluster, triggers.get(&trigger)).await),
            Request::CreateJob { name, job, not_after } => {
                let cluster = cluster.reserve().await;
                let job = match cluster.now() <= not_after {
                    // An older definition would drop podUids in silence.
                    true => call(&cluster, jobs.create(&job).strict()).await,
                    false => {
                        Err(ApiError { code: Some(429), ..ApiError::unanswered("the operator's --qps held it up") })
                    }
                };
                Answer::JobCreated { name, job }
            }
            Request::FindJob { name } => Answer::JobFound { job: call(&cluster, jobs.get(&name)).await, name },
            Request::FindPod { name, uid } => {
                let exists = match cluster.call::<RawObject>(Collection::pods(&namespace).get(&name)).await {
                    Err(error) if error.is_not_found() => Ok(false),
                    answer => answer.map(|pod| pod.metadata.uid.as_deref() == Some(&uid)),
                };
                Answer::PodFound { uid, exists }
            }
        }
    }
}

async fn call<T: From<RawObject>>(cluster: &Cluster, request: crate::executor::Request) -> Result<Box<T>, ApiError> {
    cluster.call::<RawObject>(request).await.map(|object| Box::new(object.into()))
}
