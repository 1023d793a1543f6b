//! The planner alone: every request is answered at once, and every container exits with 0 in the order of the patches.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Report,
    api::{
        job::Job,
        pod::{AppContainer, ContainerState, Ephemeral, Exit, Pod, PodPhase},
        raw::RawObject,
    },
    jobs::median,
    planner::{Action, Answer, Planner, Settings, Step},
};

pub fn measure(report: &mut Report) {
    for (what, spec) in [("planner", json!({})), ("planner with maxPerNode on 10 nodes", json!({"maxPerNode": 2}))] {
        let micros = |pods, rounds| median((0..rounds).map(|_| micros_an_event(&spec, pods)));
        let (small, large) = (micros(1_500, 101), micros(150_000, 5));
        report.at_most(
            &format!("{what}, time an event at 150,000 pods / at 1,500"),
            large / small,
            2.0,
            format_args!("{large:.2}/{small:.2} µs"),
        );
    }
}

fn pod(number: usize) -> Pod {
    Pod {
        name: format!("web-{number:06}").into(),
        uid: format!("{:032x}", fastrand::Rng::with_seed(number as u64).u128(..)).into(),
        labels: [("app", "web"), ("team", "storefront")].into_iter().collect(),
        node: format!("node-{}", number % 10).into(),
        phase: PodPhase::Running,
        containers: [AppContainer { name: "app".into(), running: true }].into(),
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
    let object = json!({"metadata": {"uid": "job"}, "spec": spec}).to_string();
    let mut job = Job::from(serde_json::from_str::<RawObject>(&object).unwrap());
    let state = ContainerState::Exited(Exit::default());
    let ephemeral: Box<[_]> = [Ephemeral { name: "probe".into(), job: Some("job".into()), stop: None, state }].into();
    let before: Vec<_> = (0..count).map(|number| Arc::new(pod(number))).collect();
    let after: Vec<_> =
        (0..count).map(|number| Arc::new(Pod { ephemeral: ephemeral.clone(), ..pod(number) })).collect();

    let (began, mut now, mut events) = (Instant::now(), Timestamp::UNIX_EPOCH, count);
    let mut planner = Planner::start(job.clone(), Settings { writer: "bench".into(), stop_image: None }, now);
    before.iter().for_each(|pod| _ = planner.pod_changed(pod, now));
    planner.pods_listed();
    let mut running = VecDeque::new();
    loop {
        events += 1;
        now += Duration::from_millis(1);
        let answer = match planner.next(now, &|_, _| false) {
            Step::Done => break,
            Step::Wait(_) => {
                let number: usize = running.pop_front().expect("a container runs");
                planner.pod_changed(&after[number], now);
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
    let took = began.elapsed();
    assert_eq!(job.status.succeeded as usize, count);
    took.as_secs_f64() * 1e6 / events as f64
}
