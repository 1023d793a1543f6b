//! Completes a plan's choice of pods with what only the cluster knows: the selector of the workload that is named.

use serde_json::{Value, json};

use super::kinds;
use crate::{
    api::{owner::Owner, selector::Selector},
    executor::Collection,
    plugin::{
        failure::{Result, cannot, trying_to},
        flags::workload::{Kind, Workload},
        plan::{Plan, limits::GivenLimits, pods::PodChoice},
        session::Session,
    },
};

/// The session is widened to all namespaces if the plan has a namespace selector.
pub async fn complete(session: &mut Session, plan: &Plan, workload: Option<&Workload>) -> Result<PodChoice> {
    let mut pods = plan.pods.clone();
    if pods.namespace_selector.is_some() {
        session.span_namespaces();
    } else if session.scope().is_none() {
        pods.all_namespaces = Some(true);
    }
    if let Some(name) = pods.pod_names.iter().flatten().find(|name| name.contains('/') && session.scope().is_some()) {
        return Err(cannot(format!("{name} has a namespace, which a pod's name may have only with -A")));
    }
    if let Some(workload) = workload.filter(|it| it.pod().is_none()) {
        // A recipe's user need not have the right to read the workload.
        let (selector, owner) = match session.scope() {
            Some(_) => read(session, workload, plan.work.recipe().is_some()).await?,
            None => as_owner(workload)?,
        };
        pods.selector.get_or_insert_default().narrow(selector);
        pods.owners = owner.map(|owner| vec![owner]);
    }
    pods.selector.take_if(|selector| selector.is_empty());
    pods.all_pods = pods.selector.is_none().then_some(true).or(pods.all_pods);
    Ok(pods)
}

/// `given` is the choice before it is completed.
pub fn refuse_a_narrowed_count(given: &PodChoice, workload: Option<&Workload>, limits: &GivenLimits) -> Result<()> {
    if given.selector.is_some() && workload.is_some_and(|it| it.pod().is_none()) && limits.max_unavailable.is_some() {
        return Err(cannot(
            "-l would hide the workload's other pods from --max-unavailable. To count them all, pick the pods with \
             --pods. To count only those of -l, leave the workload out",
        ));
    }
    Ok(())
}

/// Selects a workload's pods by their owner references alone, without reading the workload. Across namespaces, each
/// workload of that name has a selector of its own.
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

/// Reads the workload's selector. A workload that creates pods is also returned as their owner, since its selector
/// alone may match another workload's pods too.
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

/// Parses `spec.selector`, which is a plain map of labels in a Service, and a label selector in most other kinds.
fn selector(field: &Value) -> Option<Selector> {
    let is_plain = field.as_object()?.values().all(Value::is_string);
    let selector = serde_json::from_value(if is_plain { json!({"matchLabels": field}) } else { field.clone() });
    selector.ok().filter(|it: &Selector| !it.is_empty())
}
