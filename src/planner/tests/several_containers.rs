//! Templates of which one container starts and another does not.

use serde_json::{Value, json};

use super::rig::*;
use crate::api::pod::{ContainerState, Ephemeral};

/// In the first three of five pods, `probe` and `second` get to these states, and a minute passes.
fn half_started(mut spec: Value, first: ContainerState, second: ContainerState) -> Rig {
    let container = |name| json!({"name": name, "image": "i", "targetContainerName": "app"});
    spec["template"] = json!({"ephemeralContainers": [container("probe"), container("second")]});
    let mut rig = Rig::new(spec, pods(5));
    for name in ["p0000", "p0001", "p0002"] {
        rig.answer(name, Ok(()));
        rig.unseen(name, first.clone());
        rig.change(name, |pod| {
            let probe = pod.ephemeral[0].clone();
            pod.ephemeral = [Ephemeral { name: "second".into(), state: second.clone(), ..probe.clone() }, probe].into();
        });
        rig.pass(60);
    }
    rig
}

#[test]
fn a_pod_timeout_does_not_let_a_typo_in_the_second_container_reach_the_fleet() {
    for (first, reason) in [(exited(0), "Failed/ImagePullBackOff"), (running(), "Failed/PodTimeout")] {
        let rig = half_started(
            json!({"podTimeoutSeconds": 10, "startTimeoutSeconds": 50}),
            first,
            waiting("ImagePullBackOff"),
        );
        assert_eq!((rig.state().as_str(), rig.patched.len()), ("Failed/CannotStart.", 3));
        assert_eq!(rig.outcome("p0000"), reason);
    }
}

#[test]
fn a_pod_that_fails_at_once_says_that_its_other_container_still_runs() {
    let rig = half_started(json!({}), running(), waiting("RunContainerError"));
    assert_eq!(rig.outcome("p0000"), "Failed/RunContainerError");
    assert!(rig.records().all(|record| record.stopped == Some(false) && record.message.contains("still runs")));
}
