//! The planner alone: every request is answered at once, and every container exits with 0 in the order of the patches.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use ejob::benchmark::{
    Action, Answer, AppContainer, ContainerState, Ephemeral, Exit, Job, Planner, Pod, PodPhase, RawObject, Settings,
    Step,
};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{Report, jobs::median};

pub fn measure(report: &mut Report) {
    for (what, spec, few, many) in [
        ("planner", json!({}), 1_500, 150_000),
        ("planner with maxPerNode on 10 nodes", json!({"maxPerNode": 2}), 1_000, 10_000),
    ] {
        // In turns, so that a noisy moment falls on both.
        let round = |_| (median((0..11).map(|_| micros_an_event(&spec, few))), micros_an_event(&spec, many));
        let rounds: Vec<_> = (0..7).map(round).collect();
        let (small, large) = (median(rounds.iter().map(|it| it.0)), median(rounds.iter().map(|it| it.1)));
        let what = format!("{what}, time an event at {many} pods / at {few}");
        report.at_most(&what, large / small, 2.0, format_args!("{large:.2}/{small:.2} µs"));
    }
}

fn pod(number: usize) -> Pod {
    Pod {
        namespace: "fleet".into(),
        name: format!("web-{number:06}").into(),
        uid: format!("{:032x}", fastrand::Rng::with_seed(number as u64).u128(..)).into(),
        labels: [("app", "web"), ("team", "storefront")].into_iter().collect(),
        node: format!("node-{}", number % 10).into(),
        phase: PodPhase::Running,
        containers: [AppContainer { name: "app".into(), running: true, ..AppContainer::default() }].into(),
        ..Pod::default()
    }
}

/// An event is a change to a pod or an answer, with all the steps that follow from it.
fn micros_an_event(change: &Value, count: usize) -> f64 {
    let mut spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "parallelism": 100,
        "template": {"ephemeralContainers": [{"name": "probe", "image": "i", "targetContainerName": "app"}]},
    });
    json_patch::merge(&mut spec, change);
    let object = json!({"metadata": {"namespace": "fleet", "uid": "job"}, "spec": spec}).to_string();
    let mut job = Job::from(serde_json::from_str::<RawObject>(&object).unwrap());
    let state = ContainerState::Exited(Exit::default());
    let ephemeral: Box<[_]> =
        [Ephemeral { name: "probe".into(), job: Some("job".into()), stop: None, target: None, state }].into();
    // As in the operator, a pod is made just before its event and replaces its older self. That is not the planner's time.
    let (mut index, mut making) = (Vec::with_capacity(count), Duration::ZERO);
    let mut watched = |number: usize, ephemeral: &[Ephemeral]| {
        let began = Instant::now();
        let pod = Arc::new(Pod { ephemeral: ephemeral.into(), ..pod(number) });
        match index.get_mut(number) {
            Some(older) => *older = pod.clone(),
            None => index.push(pod.clone()),
        }
        making += began.elapsed();
        pod
    };

    let (began, mut now, mut events) = (Instant::now(), Timestamp::UNIX_EPOCH, count);
    let mut planner = Planner::start(job.clone(), Settings { writer: "bench".into(), ..Settings::default() }, now);
    (0..count).for_each(|number| _ = planner.pod_changed(&watched(number, &[]), now));
    planner.pods_listed();
    let mut running = VecDeque::new();
    loop {
        events += 1;
        now += Duration::from_millis(1);
        let answer = match planner.next(now, &|_, _| false) {
            Step::Done => break,
            Step::Wait(_) => {
                let number: usize = running.pop_front().expect("a container runs");
                planner.pod_changed(&watched(number, &ephemeral), now);
                continue;
            }
            Step::Act(Action::Patch { pod, .. }) => {
                running.push_back(pod.name[4..].parse().unwrap());
                Answer::Patched(pod.ticket, Ok(()))
            }
            Step::Act(Action::WritePage { .. }) => Answer::PageWritten(Ok(String::new())),
            Step::Act(Action::WriteStatus { status, .. }) => {
                job.status = *status;
                Answer::Job(Ok(Box::new(job.clone())))
            }
            Step::Act(Action::WriteFinalizers { finalizers, .. }) => {
                job.finalizers = finalizers;
                Answer::Job(Ok(Box::new(job.clone())))
            }
            other => panic!("unexpected {other:?}"),
        };
        planner.answered(answer, now);
    }
    let took = began.elapsed() - making;
    assert_eq!(job.status.succeeded as usize, count, "{:?}", job.status.conditions);
    took.as_secs_f64() * 1e6 / events as f64
}
