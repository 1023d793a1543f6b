//! `--all-containers` and `--volumes-only`.

use serde_json::{Value, json};

use crate::{
    exec::{Fleet, result},
    world::{
        World, eventually, image, items, merge,
        plugin::{Ended, json, spawn},
        setting, text,
    },
};

fn container(name: &str, script: &str) -> Value {
    json!({"name": name, "image": image(), "command": ["sh", "-c", format!("{script}; trap exit TERM; sleep 3600 & wait")]})
}

/// The first container is the suite's usual one.
fn with_containers(world: &World, name: &str, more: Vec<Value>, init: Vec<Value>) {
    let mut pod = merge(crate::world::pods::template(json!({})), json!({"metadata": {"name": name}}));
    pod["spec"]["containers"].as_array_mut().unwrap().extend(more);
    pod["spec"]["initContainers"] = init.into();
    world.api.create(&world.path("pods"), pod);
}

fn plugin(fleet: &Fleet, words: &str) -> Ended {
    spawn(&mut fleet.command(&words.replace("IMAGE", &format!("--image {}", image())), &[])).end()
}

fn has_crashed(world: &World, pod: &str, index: usize) {
    eventually("it waits to be restarted", || {
        let status = world.pod(pod)["status"]["containerStatuses"][index].clone();
        status["restartCount"].as_u64() > Some(0) && status["state"]["running"].is_null()
    });
}

#[test]
fn one_command_finds_a_jar_in_a_sidecar() {
    let fleet = Fleet::in_world(World::new(), &[]);
    let sidecar = merge(container("agent", "touch /tmp/log4j-core.jar"), json!({"restartPolicy": "Always"}));
    let setup = json!({"name": "setup", "image": image(), "command": ["true"]});
    with_containers(&fleet.world, "web-0", vec![], vec![setup, sidecar]);
    fleet.world.running_pods(1);

    let find = "-l app=web IMAGE --recipe find-file --set NAME=log4j*.jar";
    for how in ["exec", "run --local"] {
        let missed = plugin(&fleet, &format!("{how} {find}")).succeeds();
        assert!(
            !missed.contains(".jar") && missed.contains("1 container was not asked: use --all-containers"),
            "{missed}"
        );
        let found = plugin(&fleet, &format!("{how} {find} --all-containers")).succeeds();
        assert!(
            found.contains("said: web-0/agent\n    /tmp/log4j-core.jar\n") && found.contains("web-0/app"),
            "{found}"
        );
        assert!(
            found.contains("1 pod succeeded") && !found.contains("not asked") && !found.contains("setup"),
            "{found}"
        );
    }
    let job = fleet.world.ask("-l app=web --all-containers --name all -o json", "ls /proc/1/root/tmp");
    let logs = Vec::from_iter(items(&result(&job)["containers"]).iter().map(|it| json!([it["target"], it["log"]])));
    assert_eq!(logs, [json!(["agent", "log4j-core.jar\n"]), json!(["app", ""])]);
    assert!(plugin(&fleet, "results all -o wide").succeeds().contains("web-0/agent"));

    plugin(&fleet, "cp -l app=web --all-containers /tmp out").succeeds();
    assert!(fleet.has("out/web-0/agent/tmp/log4j-core.jar") && fleet.has("out/web-0/app/tmp"));
}

#[test]
fn a_sidecar_that_is_down_or_has_no_shell_is_never_an_all_clear() {
    let fleet = Fleet::of(0);
    with_containers(&fleet.world, "down", vec![container("crashing", "exit 1")], vec![]);
    with_containers(
        &fleet.world,
        "bare",
        vec![json!({"name": "proxy", "image": setting("EJOB_E2E_NO_SHELL_IMAGE")})],
        vec![],
    );
    has_crashed(&fleet.world, "down", 1);

    let shown = plugin(&fleet, "exec pod/down --all-containers -- true").fails(1, "1 container could not be asked");
    assert!(shown.contains("skipped (NotRunning): down/crashing") && shown.contains("--volumes-only"), "{shown}");
    plugin(&fleet, "exec pod/down --all-containers --allow-skipped -- true").succeeds();
    plugin(&fleet, "run --local pod/down IMAGE --all-containers --require-all -- true")
        .fails(1, "1 container could not");

    let shown = plugin(&fleet, "exec pod/bare --all-containers -- ls /tmp").fails(1, "1 failed");
    assert!(shown.contains("failed (CommandNotFound): bare/proxy") && shown.contains("said: bare/app"), "{shown}");
    let shown = plugin(&fleet, "exec pod/bare --all-containers IMAGE -- ps").succeeds();
    assert!(shown.contains("sleep 2147483647") && shown.contains("sleep 3600"), "{shown}");
}

#[test]
fn slow_each_of_twenty_containers_gives_its_own_answer() {
    let fleet = Fleet::of(0);
    let more = (1..20).map(|number| container(&format!("c{number}"), &format!("echo c{number} >/tmp/me"))).collect();
    with_containers(&fleet.world, "web-0", more, vec![]);
    fleet.world.running_pods(1);
    fleet.in_pod("echo app >/tmp/me");
    for (words, field) in [("exec", "stdout"), ("run --local IMAGE", "log")] {
        let ended = plugin(&fleet, &format!("{words} -l app=web --all-containers -o json -- cat /proc/1/root/tmp/me"));
        let containers = result(&ended)["containers"].take();
        assert_eq!((ended.code, items(&containers).len()), (Some(0), 20), "{ended:#?}");
        items(&containers).iter().for_each(|it| assert_eq!(text(&it[field]).trim(), it["target"]));
    }
}

/// It leaves a file that only its own user can read, and ends.
fn crash_looping(world: &World, name: &str, app: Value) {
    let mounts = json!([{"name": "dumps", "mountPath": "/var/dumps"}, {"name": "dumps", "mountPath": "/part", "subPath": "part"}]);
    // Only once, since a test may read the file while the app runs again.
    let script = "umask 077; [ -e /var/dumps/heap.hprof ] || id -u >/var/dumps/heap.hprof; exit 1";
    let app = merge(json!({"command": ["sh", "-c", script], "volumeMounts": mounts}), app);
    world.create_pod(name, json!({"spec": {"containers": [app], "volumes": [{"name": "dumps", "emptyDir": {}}]}}));
}

#[test]
fn a_file_is_fetched_from_the_volume_of_a_crash_looping_pod_as_its_user() {
    let fleet = Fleet::in_world(World::new(), &[]);
    let world = &fleet.world;
    crash_looping(world, "by-image", json!({"image": setting("EJOB_E2E_NON_ROOT_IMAGE")}));
    crash_looping(world, "by-spec", json!({"securityContext": {"runAsUser": 7, "runAsGroup": 7}}));
    ["by-image", "by-spec"].iter().for_each(|pod| has_crashed(world, pod, 0));
    plugin(&fleet, "cp pod/by-spec /var/dumps out").fails(2, "--volumes-only");

    let shown = plugin(&fleet, "cp -l app=web --volumes-only IMAGE /var/dumps/heap.hprof out").succeeds();
    assert_eq!([fleet.file("out/by-image/heap.hprof"), fleet.file("out/by-spec/heap.hprof")], [&b"1000\n"[..], b"7\n"]);
    assert!(shown.contains("only these volumes were seen") && shown.contains("could not be seen: /part"), "{shown}");
    let found = plugin(&fleet, "exec -l app=web --volumes-only IMAGE --recipe find-file --set NAME=*.hprof").succeeds();
    assert!(found.contains("2 pods said") && found.contains("    /var/dumps/heap.hprof\n"), "{found}");
    plugin(&fleet, "exec pod/by-spec --volumes-only IMAGE --require-all -- true").fails(1, "mounts could not be seen");
    let refused = plugin(&fleet, "exec pod/by-spec --volumes-only IMAGE --recipe disk").fails(1, "1 failed");
    assert!(refused.contains("looks at the app's processes"), "{refused}");

    // A log keeps no order between standard output and standard error.
    let script = "cd $TARGET_ROOT/var/dumps; cat heap.hprof; id -u; touch new 2>&1";
    let job = world.ask("pod/by-spec --volumes-only -o json", script);
    assert!(
        text(&result(&job)["containers"][0]["log"]).starts_with("7\n7\n") && job.out.contains("Read-only"),
        "{job:#?}"
    );
    // Only a newer runtime says who the app runs as. Without that, a job does not guess.
    let job = world.ask("pod/by-image --volumes-only -o json", "id -u");
    match world.pod("by-image")["status"]["containerStatuses"][0]["user"].is_null() {
        true => assert_eq!(result(&job)["reason"], "UserUnknown"),
        false => assert_eq!(result(&job)["containers"][0]["log"], "1000\n"),
    }
}

#[test]
fn with_both_flags_a_job_and_exec_leave_out_the_same_containers() {
    let fleet = Fleet::of(0);
    let mounts = json!([{"name": "outer", "mountPath": "/data"}, {"name": "inner", "mountPath": "/data/cache"}]);
    let failing = merge(container("migrate", "echo why >/data/log; exit 1"), json!({"volumeMounts": [mounts[0]]}));
    let spec = json!({
        "securityContext": {"runAsUser": 7}, "initContainers": [failing], "automountServiceAccountToken": false,
        "containers": [merge(container("app", ":"), json!({"volumeMounts": mounts})), container("bare", ":")],
        "volumes": [{"name": "outer", "emptyDir": {}}, {"name": "inner", "emptyDir": {}}],
    });
    fleet.world.api.create(&fleet.world.path("pods"), json!({"metadata": {"name": "stuck"}, "spec": spec}));
    eventually("its init container has failed", || {
        fleet.world.pod("stuck")["status"]["initContainerStatuses"][0]["restartCount"].as_u64() > Some(0)
    });
    for how in ["exec", "run --local"] {
        let shown = plugin(
            &fleet,
            &format!("{how} pod/stuck --all-containers --volumes-only IMAGE -- cat /ejob-volumes/data/log"),
        )
        .succeeds();
        assert!(
            shown.matches("    why\n").count() == 2 && shown.matches("/data/cache (inside another").count() == 1,
            "{shown}"
        );
        assert!(shown.contains("were not asked: bare") && !shown.contains("stuck/bare"), "{shown}");
    }
}

#[test]
fn a_command_with_no_target_ends_itself_and_a_pod_with_no_volumes_fails() {
    let volume = json!({"volumes": [{"name": "v", "emptyDir": {}}], "securityContext": {"runAsUser": 7}, "containers": [{"volumeMounts": [{"name": "v", "mountPath": "/v"}]}]});
    let shared = merge(volume.clone(), json!({"shareProcessNamespace": true}));
    let fleet = Fleet::in_world(World::without_ejob(), &[volume, shared, json!({})]);
    for how in ["run --local", "exec"] {
        let ended =
            plugin(&fleet, &format!("{how} -l app=web --volumes-only IMAGE --pod-timeout 2s -o json -- sleep 777"));
        let results = json(&ended.out)["results"].take();
        let ends = Vec::from_iter(items(&results).iter().map(|it| json!([it["reason"], it["stopped"]])));
        assert_eq!(json!(ends), json!([["PodTimeout", true], ["PodTimeout", true], ["NoVolumes", null]]), "{ended:#?}");
    }
    fleet.is_as_it_was();
}
