//! Turns the flags that choose pods into the fields of a job's spec that do.

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::{
    api::selector::Selector,
    executor::Collection,
    plugin::{
        failure::{Result, cannot, trying_to},
        flags::{pods::PodFlags, workload::Workload},
        session::Session,
    },
};

/// Returns a spec that has only a selector, and the workload as an owner if there is one.
pub async fn by_labels(session: &Session, flags: &PodFlags) -> Result<Value> {
    let mut selector = flags.selector.clone().unwrap_or_default().selector;
    if let Some(workload) = flags.workload.as_ref().filter(|it| it.pod().is_none()) {
        selector.narrow(selector_of(session, workload).await?);
    }
    let which = if selector.is_empty() { ("allPods", json!(true)) } else { ("selector", json!(selector)) };
    let owners = flags.workload.as_ref().and_then(Workload::as_owner).map(|owner| [owner]);
    Ok(json!({which.0: which.1, "owners": owners}))
}

/// Narrows the spec to the pods that the flags name, if they name any.
pub fn narrow_by_names(spec: &mut Value, flags: &PodFlags) -> Result<()> {
    match (flags.workload.as_ref().and_then(Workload::pod), &flags.pod_names[..]) {
        (None, []) => {}
        (None, names) => spec["podNames"] = json!(names),
        (Some(pod), []) => spec["podNames"] = json!([pod]),
        (Some(_), _) => return Err(cannot("give pod/NAME or --pod-names, not both")),
    }
    Ok(())
}

async fn selector_of(session: &Session, Workload { kind, group, name }: &Workload) -> Result<Selector> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    let request = Collection::new(&resource, Some(&session.namespace)).get(name);
    let kind = kind.to_ascii_lowercase();
    let what = format!("read {kind} {name} in namespace {}", session.namespace);
    let mut object: Value = session.cluster.call(request).await.map_err(trying_to(&what))?;
    let selector = serde_json::from_value::<Selector>(object["spec"]["selector"].take()).ok();
    selector.filter(|it| !it.is_empty()).ok_or_else(|| cannot(format!("{kind} {name} has no selector")))
}
