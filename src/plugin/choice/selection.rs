//! Turns the flags that choose pods into the fields of a job's spec that do.

use serde_json::{Value, json};

use super::kinds;
use crate::{
    api::{owner::Owner, selector::Selector},
    executor::Collection,
    plugin::{
        failure::{Result, cannot, trying_to},
        flags::{
            pods::PodFlags,
            workload::{Kind, Workload},
        },
        session::Session,
    },
};

/// Returns a spec that has only a selector, and the workload as an owner if there is one. A recipe's user need not have
/// the right to read the workload.
pub async fn by_labels(session: &Session, flags: &PodFlags, is_for_recipe: bool) -> Result<Value> {
    let (mut selector, mut owner) = (flags.selector.clone().unwrap_or_default().selector, None);
    if let Some(workload) = flags.workload.as_ref().filter(|it| it.pod().is_none()) {
        let is_wide = session.scope().is_none() || flags.namespace_selector.is_some();
        let (theirs, it) = if is_wide { as_owner(workload)? } else { read(session, workload, is_for_recipe).await? };
        selector.narrow(theirs);
        owner = it;
    }
    let which = if selector.is_empty() { ("allPods", json!(true)) } else { ("selector", json!(selector)) };
    Ok(json!({which.0: which.1, "owners": owner.map(|owner| [owner])}))
}

/// Sets the namespaces, nodes and pods that the flags name, if they name any.
pub fn narrow(session: &mut Session, spec: &mut Value, flags: &PodFlags) -> Result<()> {
    if let Some(selector) = &flags.namespace_selector {
        session.span_namespaces();
        spec["namespaceSelector"] = json!(selector);
    }
    if session.scope().is_none() && spec["namespaceSelector"].is_null() {
        spec["allNamespaces"] = true.into();
    }
    if !flags.nodes.is_empty() {
        spec["nodeNames"] = json!(flags.nodes);
    }
    match (flags.workload.as_ref().and_then(Workload::pod), &flags.pod_names[..]) {
        (None, []) => {}
        (None, names) => spec["podNames"] = json!(names),
        (Some(pod), []) => spec["podNames"] = json!([pod]),
        (Some(_), _) => return Err(cannot("give pod/NAME or --pod-names, not both")),
    }
    match flags.pod_names.iter().find(|name| name.contains('/') && session.scope().is_some()) {
        Some(name) => Err(cannot(format!("{name} has a namespace, which a pod's name may have only with -A"))),
        None => Ok(()),
    }
}

/// Goes only by what pods say of their owner, as each namespace's object of that name has a selector of its own.
fn as_owner(Workload { kind, name }: &Workload) -> Result<(Selector, Option<Owner>)> {
    match kind {
        Kind::BuiltIn { kind, group } if *kind != "Service" => {
            let owner = Owner { api_group: (*group).into(), kind: (*kind).into(), name: name.clone() };
            Ok((Selector::default(), Some(owner)))
        }
        Kind::BuiltIn { .. } | Kind::Other { .. } => {
            Err(cannot("the pods of that kind can be found in one namespace only; across namespaces, use -l"))
        }
    }
}

/// An object that makes pods is named as their owner, since its selector alone may pick another's pods too.
async fn read(session: &Session, workload: &Workload, is_optional: bool) -> Result<(Selector, Option<Owner>)> {
    let Workload { kind, name } = workload;
    let resource = kinds::find(session, kind).await?;
    let (request, kind) = (Collection::new(&resource, session.scope()).get(name), resource.kind.to_ascii_lowercase());
    let what = format!("read {kind} {name} in {}", session.place());
    let object: Value = match session.cluster.call(request).await {
        Err(error) if is_optional && error.is_from_rbac() => {
            return as_owner(workload).or(Err(trying_to(&what)(error)));
        }
        answer => answer.map_err(trying_to(&what))?,
    };
    let spec = &object["spec"];
    let selector = selector(&spec["selector"]).ok_or_else(|| cannot(format!("{kind} {name} has no selector")))?;
    let makes_pods = spec["template"].is_object() || spec["workloadRef"].is_object();
    Ok((selector, makes_pods.then(|| Owner { api_group: resource.group, kind: resource.kind, name: name.clone() })))
}

/// A Service's is a plain map of labels, and most other kinds' is a label selector.
fn selector(field: &Value) -> Option<Selector> {
    let is_plain = field.as_object()?.values().all(Value::is_string);
    let selector = serde_json::from_value(if is_plain { json!({"matchLabels": field}) } else { field.clone() });
    selector.ok().filter(|it: &Selector| !it.is_empty())
}
