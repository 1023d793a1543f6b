//! With `--all-containers`, a pod's result as one answer for each of its containers.

use crate::{
    api::{
        notes,
        page::{APP_KILLED, ContainerRecord, NOT_RUNNING, Outcome, Record},
    },
    planner::READ_ITS_VOLUMES,
};

pub fn has_parts(record: &Record) -> bool {
    record.containers.iter().any(|it| !it.target.is_empty())
}

/// A pod that was not entered stays as it is.
pub fn split(record: &Record) -> Vec<Record> {
    if !has_parts(record) {
        return vec![record.clone()];
    }
    let mut containers = Vec::from_iter(&record.containers);
    containers.sort_by_key(|it| &it.target);
    containers.chunk_by(|a, b| a.target == b.target).map(|of_one_target| part(record, of_one_target)).collect()
}

fn part(pod: &Record, containers: &[&ContainerRecord]) -> Record {
    let Record { namespace, context, uid, node, .. } = pod;
    let (outcome, reason, message, stopped, kept) = match containers {
        [ContainerRecord { result: Some(own), .. }] => {
            (own.outcome, own.reason.clone(), own.message.clone(), own.stopped, own.containers.clone())
        }
        [only] if only.is_skipped() => (Outcome::Skipped, only.reason.clone(), why_skipped(only), None, Vec::new()),
        _ => {
            let (outcome, reason, cause) = judge(pod, containers);
            let warnings = notes::warnings(&pod.message).filter(|it| notes::concerns(it, &containers[0].target));
            let message = warnings.fold(cause, |all, it| notes::join(&all, &notes::warning(it)));
            let stopped = pod.stopped.filter(|_| outcome == Outcome::Failed);
            (outcome, reason, message, stopped, containers.iter().map(|it| (*it).clone()).collect())
        }
    };
    Record {
        namespace: namespace.clone(),
        context: context.clone(),
        pod: pod.pod.clone(),
        part: containers[0].target.clone(),
        uid: uid.clone(),
        node: node.clone(),
        outcome,
        reason,
        message,
        stopped,
        containers: kept,
        files: pod
            .files
            .iter()
            .filter(|it| it.name.starts_with(&format!("{}/", containers[0].target)))
            .cloned()
            .collect(),
    }
}

fn why_skipped(container: &ContainerRecord) -> String {
    match &*container.reason {
        NOT_RUNNING => format!("the container was not running{READ_ITS_VOLUMES}"),
        APP_KILLED => "another of the pod's containers had just been killed for memory".into(),
        _ => "the pod could no longer be entered".into(),
    }
}

/// The outcome, reason and cause for one target of a job, whose record has those only for the whole pod.
fn judge(pod: &Record, containers: &[&ContainerRecord]) -> (Outcome, String, String) {
    let has_succeeded = |container: &ContainerRecord| container.exit_code == Some(0);
    let is_about_the_pod = pod.reason == APP_KILLED || pod.asked_containers().all(has_succeeded);
    let is_about_an_exit = pod.asked_containers().any(|it| it.exit_code.is_some() && it.reason == pod.reason);
    match containers.iter().find(|it| !has_succeeded(it)) {
        None if !is_about_the_pod => (Outcome::Succeeded, "Completed".into(), String::new()),
        Some(ContainerRecord { exit_code: Some(code), reason, .. }) if is_about_an_exit => {
            (Outcome::Failed, reason.clone(), format!("exit code {code}"))
        }
        None | Some(_) => (pod.outcome, pod.reason.clone(), notes::cause(&pod.message)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each container is a target and its exit code. Returns the name, outcome and reason of each part.
    fn parts(reason: &str, containers: &[(&str, Option<i32>)]) -> Vec<String> {
        let container = |(target, code): &(&str, Option<i32>)| {
            let reason = code.map_or("", |code| if code == 0 { "Completed" } else { "Error" });
            json!({"name": "ejob", "target": target, "exitCode": code, "reason": reason})
        };
        let mut containers = Vec::from_iter(containers.iter().map(container));
        containers.push(json!(ContainerRecord::skipped("down", NOT_RUNNING)));
        let record = json!({"pod": "a", "uid": "a", "outcome": "Failed", "reason": reason, "containers": containers});
        let parts = split(&serde_json::from_value(record).unwrap());
        parts.iter().map(|it| format!("{} {} {}", it.name(), it.outcome.name(), it.reason)).collect()
    }

    #[test]
    fn a_failure_falls_on_the_containers_that_it_is_about() {
        let down = "a/down Skipped NotRunning";
        let one_failed = parts("Error", &[("app", Some(0)), ("proxy", Some(1))]);
        assert_eq!(one_failed, ["a/app Succeeded Completed", down, "a/proxy Failed Error"]);
        let one_hung = parts("PodTimeout", &[("app", Some(0)), ("proxy", Some(143))]);
        assert_eq!(one_hung, ["a/app Succeeded Completed", down, "a/proxy Failed PodTimeout"]);
        assert_eq!(parts("NotReady", &[("app", Some(0))]), ["a/app Failed NotReady", down]);
    }
}
