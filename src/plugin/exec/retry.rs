//! Tells the user which flags would ask only the pods that failed.

use std::collections::BTreeMap;

use super::execution::Execution;
use crate::{
    api::{namespaces::qualified, page::Outcome},
    plugin::{display::report::Report, failure::Failure, flags::pods::PodFlags},
    text,
};

pub fn with_hint(mut failure: Failure, execution: &Execution, flags: &PodFlags, report: &Report) -> Failure {
    if let Some(hint) = hint(execution, flags, report) {
        failure.message += &format!("\n{hint}");
    }
    failure
}

/// There is none if no pod has failed, or if the same command would ask no others.
fn hint(execution: &Execution, flags: &PodFlags, report: &Report) -> Option<String> {
    let spans_namespaces = execution.sites.iter().any(|site| site.session.scope().is_none());
    let mut by_context = BTreeMap::<_, Vec<_>>::new();
    for record in report.results.iter().filter(|record| record.outcome == Outcome::Failed) {
        let name = qualified(if spans_namespaces { &record.namespace } else { "" }, &record.pod);
        by_context.entry(&*record.context).or_default().push(name);
    }
    let failed = by_context.values().map(Vec::len).sum::<usize>();
    if failed == 0 || failed == report.results.len() && report.not_reached() == 0 {
        return None;
    }
    // A second --pods would add to the first, and so would a second --context.
    let replaced = [("--context", execution.sites.len() > 1), ("--pods", !flags.pod_names.is_empty())];
    let replaced = Vec::from_iter(replaced.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag)));
    let how =
        if replaced.is_empty() { "add".into() } else { format!("give in place of your {}", replaced.join(" and ")) };
    let lines = by_context.iter().map(|(context, names)| match *context {
        "" => format!("\n    --pods {}", names.join(",")),
        context => format!("\n    --context {} --pods {}", text::quote(context), names.join(",")),
    });
    Some(format!("To retry only the {} that failed, {how}:{}", text::pods(failed as u32), String::from_iter(lines)))
}
