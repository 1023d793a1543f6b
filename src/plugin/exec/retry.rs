//! Tells the user which flags would ask only the pods that failed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::execution::Execution;
use crate::{
    api::{
        namespaces::qualified,
        page::{Outcome, POD_GONE},
        pod::Pod,
    },
    plugin::{display::report::Report, failure::Failure, flags::pods::PodFlags},
    text,
};

pub fn with_hint(mut failure: Failure, execution: &Execution, flags: &PodFlags, report: &Report) -> Failure {
    // The work has been done, so a full disk must not read as "could not run".
    failure.code = failure.code.min(1);
    if let Some(hint) = hint(execution, flags, report) {
        failure.message += &format!("\n{hint}");
    }
    failure
}

/// There is none if no pod has failed, or if the same command would ask no others.
fn hint(execution: &Execution, flags: &PodFlags, report: &Report) -> Option<String> {
    let (mut failed, mut not_reached) = (Vec::new(), Vec::new());
    let outcomes = HashMap::<_, _>::from_iter(report.results.iter().map(|record| (&record.uid, record)));
    for pod in execution.preview.targets.iter().chain(&execution.preview.beyond_replicas) {
        match outcomes.get(&pod.uid).map(|record| (record.outcome, &*record.reason)) {
            // A name that matches no pod would have the whole retry refused.
            Some((Outcome::Failed, POD_GONE)) => {}
            Some((Outcome::Failed, _)) => failed.push(&**pod),
            None if not_reached.len() < report.not_reached() as usize => not_reached.push(&**pod),
            Some((Outcome::Succeeded | Outcome::Skipped, _)) | None => {}
        }
    }
    if failed.is_empty() || failed.len() == report.results.len() && not_reached.is_empty() {
        return None;
    }
    // A second --pods would add to the first, and so would a second --context. After --, it would go to the command.
    // A share of --replicas would be taken of the pods that are named.
    let has_replicas = execution.limits.replicas.is_some() && execution.recipes_replicas.is_none();
    let replaced = [
        ("--context", execution.sites.len() > 1),
        ("--pods", !flags.pod_names.is_empty()),
        ("--replicas", has_replicas),
    ];
    let replaced = Vec::from_iter(replaced.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)));
    let place = if replaced.is_empty() {
        "before any --".into()
    } else {
        format!("in place of your {}", replaced.join(" and "))
    };
    let place = if execution.sites.len() > 1 { place + ", in one command for each line" } else { place };
    let count = |pods: &[&Pod]| text::pods(pods.len() as u32);
    let mut hint =
        format!("To retry only the {} that failed, put this {place}:{}", count(&failed), choosing(execution, &failed));
    if !not_reached.is_empty() {
        hint += &format!("\nFor the {} not reached:{}", count(&not_reached), choosing(execution, &not_reached));
    }
    Some(hint)
}

/// The flags that choose these pods, on a line for each cluster.
fn choosing(execution: &Execution, pods: &[&Pod]) -> String {
    let mut by_context = BTreeMap::<_, BTreeSet<_>>::new();
    for pod in pods {
        let site = execution.site(pod);
        let name = qualified(if site.session.scope().is_none() { &pod.namespace } else { "" }, &pod.name);
        by_context.entry(&*site.context).or_default().insert(name);
    }
    let line = |(context, names): (&str, BTreeSet<String>)| match context {
        "" => format!("\n    --pods {}", Vec::from_iter(names).join(",")),
        context => format!("\n    --context {} --pods {}", text::quote(context), Vec::from_iter(names).join(",")),
    };
    by_context.into_iter().map(line).collect()
}
