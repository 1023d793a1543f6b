//! A sweep's work in one pod: a visit to each container that is asked, and then the wait until the pod has stayed Ready.

use std::sync::Arc;

use super::{
    outcome::Answer,
    sweep::Sweep,
    visit::{Halt, Visit},
    witness::Afterwards,
};
use crate::{
    api::{
        notes,
        page::{APP_KILLED, ContainerRecord, Outcome, Record},
        pod::Pod,
    },
    planner::{Ending, Ticket, WaitEnd},
};

pub async fn run<'a>(
    sweep: &'a Sweep<'a>,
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
        answers.push(visit.witness.testify(task(&visit).await).await);
        streams = visit.streams.get();
        witness = witness.or(Some(visit.witness).filter(|it| it.has_begun()));
    }
    let mut answer = if execution.reach.all_containers { merge(pod, &targets, answers) } else { answers.remove(0) };

    if let (Some(readiness), Some(limits), Some(witness)) = (&execution.readiness, sweep.limits.wait_ready, &witness)
        && answer.record.outcome == Outcome::Succeeded
    {
        let target = (!execution.reach.all_containers).then(|| targets[0].to_owned());
        let end = tokio::select! {
            end = readiness.wait(execution, witness, target, was_ready, limits) => end,
            Halt(reason, _) = sweep.aborted() => WaitEnd::CutShort(reason),
        };
        answer.record.amend(|record| end.tell(record));
        answer.ending = if end.is_ready() { answer.ending } else { Ending::Failed };
    }
    (answer, witness.map(|it| it.afterwards()))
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
        if notes::warnings(&whole.record.message).all(|known| known != warning) {
            whole = whole.noting(&notes::warning(warning));
        }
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
