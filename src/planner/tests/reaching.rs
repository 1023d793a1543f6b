//! `allContainers` and `volumesOnly`.

use serde_json::{Value, json};

use super::rig::*;
use crate::api::{
    TARGET_ENV,
    pod::{AppContainer, AppEnd, Cause, ContainerState, Ephemeral, Exit, Pod, Role},
};

const LONGEST_NAME: &str = "a-container-whose-name-has-all-the-sixty-three-letters-it-may-x";

fn untargeted(mut spec: Value) -> Value {
    spec["template"] = json!({"ephemeralContainers": [{"name": "probe", "image": "i", "command": ["ls"]}]});
    spec
}

/// All the containers of the last patch show in pod a, and have exited with 0.
fn succeed(rig: &mut Rig) {
    let times = Some(rig.now);
    let shown = rig.last_patch.iter().map(|container| Ephemeral {
        name: container.name.as_str().into(),
        job: Some(rig.job.id.uid.as_ref().into()),
        stop: None,
        target: container.env.iter().find(|it| it.name == TARGET_ENV).and_then(|it| it.value.as_deref()).map(Box::from),
        state: ContainerState::Exited(Exit { started: times, finished: times, ..Exit::default() }),
    });
    let shown = shown.collect();
    rig.answer("a", Ok(()));
    rig.change("a", |pod| pod.ephemeral = shown);
    rig.pass(2);
}

#[test]
fn each_running_container_is_asked_and_one_that_is_down_is_skipped() {
    let container = |name: &str, running, role| AppContainer { name: name.into(), running, role, ..Default::default() };
    let containers = [
        container("app", false, Role::App),
        container(LONGEST_NAME, true, Role::App),
        container("setup", false, Role::PastInit),
        container("proxy", true, Role::PastInit),
    ];
    for (requires_all, end) in [(false, "Succeeded/Completed."), (true, "Failed/PodsSkipped.")] {
        let spec = untargeted(json!({"allContainers": true, "requireAll": requires_all}));
        let mut rig = Rig::new(spec, [Pod { containers: containers.clone().into(), ..pod("a") }]);
        let aims = Vec::from_iter(rig.last_patch.iter().map(|it| (&*it.name, it.target_container_name.as_deref())));
        assert_eq!(aims, [("probe-1", Some(LONGEST_NAME)), ("probe-3", Some("proxy"))]);
        succeed(&mut rig);
        let records = Vec::from_iter(rig.record("a").containers.iter().map(|it| (&*it.target, it.exit_code)));
        assert_eq!(
            (records, rig.state().as_str()),
            (vec![(LONGEST_NAME, Some(0)), ("proxy", Some(0)), ("app", None)], end)
        );
    }
}

/// A job with `volumesOnly`, and a pod whose app has just been killed for memory.
fn crashing(app: Value) -> Rig {
    let mut rig = Rig::unlisted(untargeted(json!({"volumesOnly": true})), [pod("a")]);
    let container = &mut rig.pods.get_mut("a").unwrap().containers[0];
    let end = AppEnd { run: 0, at: rig.now, exit_code: Some(137), cause: Cause::Memory };
    (container.running, container.last_end) = (false, Some(end.into()));
    let mut container = json!({"name": "app", "image": "app", "securityContext": {"runAsUser": 7}});
    json_patch::merge(&mut container, &app);
    rig.detail = serde_json::from_value(json!({"spec": {"containers": [container]}})).unwrap();
    rig.list();
    rig
}

#[test]
fn a_target_that_is_down_lends_its_user_and_its_volumes_read_only() {
    let mounts =
        json!([{"name": "data", "mountPath": "/data"}, {"name": "conf", "mountPath": "/a.conf", "subPath": "a"}]);
    let mut rig = crashing(json!({"volumeMounts": mounts}));
    let container = json!(rig.last_patch[0]);
    assert_eq!(
        (&container["targetContainerName"], &container["securityContext"]),
        (&Value::Null, &json!({"runAsUser": 7, "runAsGroup": 65534}))
    );
    assert_eq!(
        container["volumeMounts"],
        json!([{"name": "data", "mountPath": "/ejob-volumes/data", "readOnly": true}])
    );
    // The app crashes again meanwhile, as it has been doing.
    rig.unseen("a", running());
    rig.change("a", |pod| pod.containers[0].last_end.as_mut().unwrap().run = 1);
    succeed(&mut rig);
    assert_eq!(rig.outcome("a"), "Succeeded/Completed");
    let message = &rig.record("a").message;
    assert!(message.contains("$TARGET_ROOT: /data") && message.contains("not be seen: /a.conf"), "{message}");
}

#[test]
fn a_pod_with_nothing_to_see_or_no_known_user_fails_without_being_entered() {
    let mount = |path: &str, sub_path: &str| json!([{"name": "v", "mountPath": path, "subPath": sub_path}]);
    for (app, outcome, says) in [
        (json!({}), "Failed/NoVolumes", "no volumes"),
        (
            json!({"volumeMounts": mount("/var/run/secrets/kubernetes.io/serviceaccount", "")}),
            "Failed/NoVolumes",
            "no volumes",
        ),
        (json!({"volumeMounts": mount("/a.conf", "a")}), "Failed/NoVolumes", "/a.conf (a subPath mount)"),
        (
            json!({"volumeMounts": [mount("/etc", "")[0], mount("/etc/a.conf", "a")[0]]}),
            "Failed/NoVolumes",
            "/etc (it has a subPath",
        ),
        (json!({"volumeMounts": mount("/data", ""), "securityContext": null}), "Failed/UserUnknown", "--run-as-user"),
    ] {
        let mut rig = crashing(app);
        rig.pass(2);
        assert_eq!((rig.outcome("a").as_str(), rig.patched.len()), (outcome, 0));
        assert!(rig.record("a").message.contains(says), "{}", rig.record("a").message);
    }
}
