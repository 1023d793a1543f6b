//! A sweep's work in one pod: a visit to each container that is asked, and then the wait until the pod has stayed Ready.

use std::sync::Arc;

use super::{
    outcome::Answer,
    underway::{Halt, Underway},
    visit::Visit,
    witness::Afterwards,
};
use crate::{
    api::{
        files::FileRecord,
        notes,
        page::{APP_KILLED, ContainerRecord, Outcome, Record},
        pod::Pod,
    },
    planner::{Ending, Ticket, WaitEnd, volumes},
};

pub async fn run<'a>(
    sweep: &'a Underway<'a>,
    ticket: Ticket,
    pod: &Arc<Pod>,
    task: &impl AsyncFn(&Visit) -> Answer,
) -> (Answer, Option<Afterwards<'a>>) {
    let execution = sweep.execution;
    let was_ready = execution.readiness.as_ref().is_some_and(|it| it.is_available(pod));
    let targets = match execution.reach.all_containers {
        true => pod.live_containers().map(|it| &*it.name).collect(),
        false => vec![execution.target(pod)],
    };
    // The witness that began first knows of all that has happened to the pod since.
    let (mut answers, mut witness, mut streams) = (Vec::<Answer>::new(), None, 0);
    for target in &targets {
        // To carry on would be to do the same to the app again.
        if answers.iter().any(|it| matches!(it.ending, Ending::AppKilled)) {
            break;
        }
        let visit = Visit::new(sweep, ticket, pod, target);
        visit.streams.set(streams);
        let answer = visit.witness.testify(task(&visit).await).await;
        if matches!(answer.ending, Ending::PutBack) {
            return (answer, None);
        }
        answers.push(answer);
        streams = visit.streams.get();
        witness = witness.or(Some(visit.witness).filter(|it| it.has_begun()));
    }
    let has_succeeded_anywhere = answers.iter().any(|it| it.record.outcome == Outcome::Succeeded);
    let mut answer = if execution.reach.all_containers {
        merge_those_with_volumes(pod, &targets, answers)
    } else {
        answers.remove(0)
    };

    if let (Some(readiness), Some(limits), Some(witness)) = (&execution.readiness, sweep.limits.wait_ready, &witness)
        && has_succeeded_anywhere
        && !matches!(answer.ending, Ending::AppKilled)
    {
        let target = (!execution.reach.all_containers).then(|| targets[0].to_owned());
        let end = tokio::select! {
            end = readiness.wait(witness, target, was_ready, limits) => end,
            Halt(reason, _) = sweep.aborted() => WaitEnd::CutShort(reason),
        };
        answer.record.amend(|record| end.tell(record));
        answer.ending = if end.is_ready() { answer.ending } else { Ending::Failed };
    }
    (answer, witness.map(|it| it.afterwards()))
}

/// With `--volumes-only`, a container that has no volumes is left out, as in a job, unless none of the pod's has any.
fn merge_those_with_volumes(pod: &Pod, targets: &[&str], mut answers: Vec<Answer>) -> Answer {
    let has_none = |answer: &Answer| answer.record.reason == volumes::NO_VOLUMES;
    if answers.iter().all(has_none) {
        return merge(pod, targets, answers);
    }
    let (without, with): (Vec<_>, Vec<_>) =
        (0..targets.len()).partition(|index| answers.get(*index).is_some_and(has_none));
    let [without, with] =
        [without, with].map(|indexes| Vec::from_iter(indexes.into_iter().map(|index| targets[index])));
    answers.retain(|answer| !has_none(answer));
    let mut whole = merge(pod, &with, answers);
    if let Some(warning) = volumes::left_out(&without) {
        whole.record.amend(|record| record.message = notes::join(&record.message, &warning));
    }
    whole
}

/// Makes one result for the pod of the `answers` of its containers. There is one for each of the first `targets`.
fn merge(pod: &Pod, targets: &[&str], mut answers: Vec<Answer>) -> Answer {
    let asked = || targets.iter().zip(&answers).filter(|(_, it)| it.record.outcome != Outcome::Skipped);
    if asked().next().is_none() {
        return answers.swap_remove(0);
    }
    let killed = asked().find(|(_, it)| matches!(it.ending, Ending::AppKilled));
    let mut whole = match killed.or(asked().find(|(_, it)| it.record.outcome == Outcome::Failed)) {
        Some((target, Answer { record, .. })) => {
            Answer::failed(pod, &record.reason, &format!("for container {target}: {}", notes::cause(&record.message)))
        }
        None => Answer::succeeded(pod, ""),
    };
    if killed.is_some() {
        whole.ending = Ending::AppKilled;
    } else if asked().all(|(_, it)| matches!(it.ending, Ending::FailedToStart)) {
        whole.ending = Ending::FailedToStart;
    }
    whole.has_left_a_container = answers.iter().any(|it| it.has_left_a_container);
    whole.record.stopped = answers.iter().filter_map(|it| it.record.stopped).min();
    for warning in answers.iter().flat_map(|it| notes::warnings(&it.record.message)) {
        whole = whole.warning_once(warning);
    }
    for (target, answer) in targets.iter().zip(&answers) {
        let in_folder = |file: &FileRecord| FileRecord { name: format!("{target}/{}", file.name), ..file.clone() };
        whole.record.files.extend(answer.record.files.iter().map(in_folder));
    }
    let mut records = answers.into_iter().map(|it| it.record);
    targets.iter().fold(whole, |whole, target| whole.with(container_record(target, records.next())))
}

fn container_record(target: &str, result: Option<Record>) -> ContainerRecord {
    match result {
        None => ContainerRecord::skipped(target, APP_KILLED),
        Some(result) if result.outcome == Outcome::Skipped => ContainerRecord::skipped(target, &result.reason),
        Some(result) => {
            let named = || ContainerRecord { name: target.into(), ..ContainerRecord::default() };
            let entered = result.containers.first().cloned().unwrap_or_else(named);
            ContainerRecord { target: target.into(), result: Some(result.into()), ..entered }
        }
    }
}
