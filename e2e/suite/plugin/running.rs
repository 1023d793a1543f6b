//! `run`.

use serde_json::{Value, json};

use super::{ASK, fleet};
use crate::world::{
    HELD, World, eventually, image, items,
    plugin::{self, json},
    text,
};

fn commands_running(world: &World) -> usize {
    let pods = world.pods();
    let statuses = pods.iter().flat_map(|pod| items(&pod["status"]["ephemeralContainerStatuses"]));
    statuses.filter(|it| it["state"]["running"].is_object() && !text(&it["name"]).contains("-stop-")).count()
}

#[test]
fn answers_are_grouped_the_same_with_the_operator_and_without() {
    let world = World::new();
    fleet(&world, &["usual", "odd", "usual", ""]);
    let expected = "2 pods said: web-0, web-2\n    ANSWER=usual\n\n1 pod said: web-1\n    ANSWER=odd\n\n\
        1 pod failed (Error): web-3\n";
    for (how, jobs) in [("--local", 0), ("", 1)] {
        let out = world.ask(&format!("-l app=web {how}"), ASK).fails(1, "(PodsFailed): 3 pods succeeded, 1 failed");
        assert!(out.starts_with(expected) && out.contains("exited with code 1"), "{out}");
        assert_eq!(world.api.list(&world.jobs_path()).len(), jobs);
    }
}

#[test]
fn json_has_a_record_a_pod_and_the_command_arrives_as_it_was_typed() {
    let world = World::new();
    world.deployment(1);
    for how in ["--local", "--ttl 0"] {
        let script = r"echo '$$ $$$ $(A) $$(A) $A' $A";
        let data = json(&world.ask(&format!("deploy/web -o json --env A=$(HOME)$$ {how}"), script).succeeds());
        assert!(data["phase"] == "Succeeded" && text(&data["job"]).starts_with("web-"), "{data}");
        let [result] = items(&data["results"]) else { panic!("{data}") };
        assert_eq!(
            [&result["pod"], &result["outcome"], &result["reason"]],
            [&world.entered_pods()[0], "Succeeded", "Completed"]
        );
        assert_eq!(result["containers"][0]["log"], "$$ $$$ $(A) $$(A) $A $(HOME)$$\n");
    }
    eventually("the job has its TTL of 0 back", || world.api.list(&world.jobs_path()).is_empty());
}

#[test]
fn ctrl_c_cancels_stops_the_commands_and_shows_what_there_is() {
    let world = World::new();
    fleet(&world, &["quick", "", "unreached"]);
    for (how, signals) in [("--local", &["INT"][..]), ("", &["INT"]), ("--local", &["HUP", "HUP", "TERM"])] {
        let flags = format!("-l app=web --parallelism 1 --order ordinal {how}");
        let running = world.start_asking(&flags, &format!("{ASK} || {{ echo slow; sleep 600; }}"));
        eventually("the slow one runs", || {
            let pod = world.pod("web-1");
            items(&pod["status"]["ephemeralContainerStatuses"])
                .iter()
                .any(|it| it["state"]["running"].is_object() && !text(&it["name"]).contains("-stop-"))
        });
        signals.iter().for_each(|signal| running.process.signal(signal));
        let out = running.end().fails(1, "(Cancelled)");
        assert!(
            out.contains("ANSWER=quick") && out.contains("1 pod failed (Cancelled): web-1") && out.contains("    slow"),
            "{out}"
        );
        assert_eq!((commands_running(&world), world.entered_pods().len()), (0, 2));
    }
}

#[test]
fn a_pod_that_was_named_and_went_before_its_turn_is_said() {
    let world = World::without_ejob();
    for pod in ["web-0", "web-1"] {
        world.running_pod(pod, json!({}));
    }
    let running = world.start_asking("--local --pods web-0,web-1 --order Ordinal --parallelism 1", HELD);
    eventually("the first is entered", || !world.entered_pods().is_empty());
    world.kubectl(&["delete", "pod", "web-1"], "").unwrap();
    world.release("web-0");
    running.end().fails(0, "no pod named web-1 was asked");
}

#[test]
fn a_second_ctrl_c_leaves_at_once() {
    let world = World::new();
    fleet(&world, &[""]);
    let running = world.start_asking("-l app=web --name job", "trap '' TERM; sleep 600");
    eventually("the command runs", || commands_running(&world) == 1);
    running.process.signal("INT");
    eventually("the job is cancelled", || world.job("job").get()["spec"]["cancel"] == true);
    running.process.signal("INT");
    assert_eq!(running.end().code, Some(130));
    world.job("job").ends(json!({"reason": "Cancelled"}));
}

#[test]
fn a_job_that_no_operator_takes_up_is_taken_back() {
    let world = World::without_operator();
    fleet(&world, &[""]);
    let rules = [json!({
        "apiGroups": ["", "ejob.dev"], "resources": ["*"], "verbs": ["get", "list", "watch", "create", "patch"],
    })];
    world.api.create(
        &world.path("rbac.authorization.k8s.io/v1/roles"),
        json!({"metadata": {"name": "keeper"}, "rules": rules}),
    );
    world.kubectl(&["create", "rolebinding", "keeper", "--role=keeper", "--user=keeper"], "").unwrap();
    eventually("the role is in force", || world.api.may("keeper", &world.namespace, "list", "pods"));
    let cannot_delete = world.start_asking("-l app=web --as keeper --name kept", "true");
    world.ask("-l app=web", "true").fails(2, "--local");
    cannot_delete.end().fails(2, "so it was cancelled");
    let [left] = &world.api.list(&world.jobs_path())[..] else { panic!("not one job is left") };
    assert!(left["metadata"]["name"] == "kept" && left["spec"]["cancel"] == true && world.entered_pods().is_empty());
}

#[test]
fn of_two_groups_it_finds_the_one_that_has_an_operator() {
    let world = World::new();
    fleet(&world, &[""]);
    for flags in [&["--name=first"][..], &["--name=second", "--detach"]] {
        let mut command = plugin::command();
        command
            .args(["run", "-n", &world.namespace, "pod/web-0", "--image", &image()])
            .args(flags)
            .args(["--", "true"]);
        plugin::spawn(&mut command).end().succeeds();
    }
    for name in ["first", "second"] {
        world.job(name).ends(json!({"succeeded": 1}));
    }
    assert!(world.api.list(&world.path("ejob.dev/v1alpha1/ephemeraljobs")).is_empty());
}

#[test]
fn a_dry_run_lists_the_pods_in_order_asks_the_server_and_changes_nothing() {
    let world = World::new();
    fleet(&world, &["", "", ""]);
    world.create_pod("web-9", json!({"spec": {"schedulerName": "none"}}));
    for how in ["--local", ""] {
        let out = world
            .ask(&format!("-l app=web --dry-run --order ReverseOrdinal --replicas 2 --inherit User {how}"), "true")
            .succeeds();
        let rows: Vec<Vec<_>> = out.lines().skip(1).map(|line| line.split_whitespace().collect()).collect();
        let rows: Vec<_> = rows.iter().map(|row| [row[0], row[1], row[3]].join(" ")).collect();
        assert_eq!(rows, ["1 web-2 entered", "2 web-1 entered", "- web-0 left", "- web-9 skipped"], "{out}");
        assert!(out.contains("(NoNode)"), "{out}");
    }
    world.enforce("restricted");
    let out = eventually("Pod Security refuses", || {
        let ended = world.ask("-l app=web --dry-run --profile sysadmin", "true");
        if ended.code == Some(0) { Err(ended.out) } else { Ok(ended.fails(1, "3 pods would refuse")) }
    });
    assert!(out.contains("violates PodSecurity"), "{out}");
    assert!(world.api.list(&world.jobs_path()).is_empty() && world.entered_pods().is_empty());
}

#[test]
fn every_field_has_a_flag_and_the_manifest_can_be_applied() {
    let world = World::without_operator();
    world.create_workload("statefulsets", "web", 2, json!({"app": "web"}));
    let pods = world.running_pods(2);
    let mut nodes = Vec::from_iter(pods.iter().map(|pod| pod["spec"]["nodeName"].as_str().unwrap()));
    nodes.sort();
    nodes.dedup();
    let flags = "sts/web --require-all --dry-run -o yaml --name job -l !canary --pods web-0,web-1 --parallelism 3 --replicas 4 \
        --max-per-node 2 --slow-start --max-failures 10% --order newest --inherit User,VolumeMounts \
        --paused --deadline 1h30m --pod-timeout 90 --start-timeout 2m --stop-policy leave --tail-bytes \
        100 --ttl 1d --ttl-after-failed 2D --keep --profile netadmin --run-as-user 7 --container-name \
        look --image-pull-policy never --wait-ready 2m --min-ready 9s";
    let flags = format!("{flags} --node {}", nodes.join(","));
    world.kubectl(&["apply", "-f", "-"], &world.ask(&flags, "true").succeeds()).unwrap();
    let container = json!({
        "name": "look", "image": image(), "imagePullPolicy": "Never", "command": ["sh", "-c", "true"], "resources": {},
        "targetContainerName": "app",
        "securityContext": {"runAsUser": 7, "capabilities": {"add": ["NET_ADMIN", "NET_RAW"]}},
    });
    let expected = json!({
        "selector": {"matchLabels": {"app": "web"}, "matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}]},
        "owners": [{"apiGroup": "apps", "kind": "StatefulSet", "name": "web"}], "requireAll": true,
        "allPods": false, "podNames": ["web-0", "web-1"], "template": {"ephemeralContainers": [container]},
        "uniqueNames": true, "nodeNames": nodes,
        "parallelism": 3, "replicas": 4, "maxPerNode": 2, "slowStart": true, "maxFailures": "10%", "order": "Newest",
        "inherit": ["User", "VolumeMounts"], "paused": true, "cancel": false, "activeDeadlineSeconds": 5400,
        "podTimeoutSeconds": 90, "startTimeoutSeconds": 120, "stopPolicy": "Leave", "captureLogs": {"tailBytes": 100},
        "ttlSecondsAfterFinished": 86400, "ttlSecondsAfterFailed": 172800, "keep": true,
        "readyTimeoutSeconds": 120, "minReadySeconds": 9,
    });
    assert_eq!(world.job("job").get()["spec"], expected);
    let definition = world.api.get("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/ephemeraljobs.ejob.dev");
    let fields = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    // These cannot go with the flags above. The first two and `files` have tests of their own, and `podUids` is for triggers.
    let apart = ["defaultTarget", "recipe", "maxUnavailable", "allContainers", "volumesOnly", "files", "podUids"];
    let flags = "sts/web --dry-run -o json --max-unavailable 2 --all-containers --volumes-only";
    let spec = json(&world.ask(flags, "true").out)["spec"].take();
    assert_eq!(json!([spec[apart[2]], spec[apart[3]], spec[apart[4]]]), json!([2, true, true]));
    let fields = fields.as_object().unwrap().keys().filter(|field| !apart.contains(&field.as_str()));
    assert!(fields.eq(expected.as_object().unwrap().keys()), "a field has no flag");

    let plain = json(&world.plugin("run --all-pods --dry-run -o json -- ps").succeeds())["spec"].take();
    let container = json!({"name": "ejob", "image": "busybox:1.37", "command": ["ps"], "targetContainerName": "app"});
    let template = json!({"ephemeralContainers": [container]});
    assert_eq!(
        plain,
        json!({"allPods": true, "parallelism": 10, "captureLogs": {}, "uniqueNames": true, "template": template})
    );
}

#[test]
fn a_selector_that_compares_becomes_the_names_of_its_pods() {
    let world = World::without_operator();
    for shard in ["1", "2", "10"] {
        world.create_pod(&format!("web-{shard}"), json!({"metadata": {"labels": {"shard": shard}}}));
    }
    world.running_pods(3);
    let manifest = json(&world.ask("-l app=web,shard>1,shard<99 --dry-run -o json", "true").succeeds());
    assert_eq!(manifest["spec"]["podNames"], json!(["web-10", "web-2"]));
}

#[test]
fn kubectl_reads_a_manifest_whose_script_begins_with_a_tab() {
    let world = World::without_operator();
    fleet(&world, &[""]);
    let script = "\techo one\n\techo two\n";
    let manifest = world.ask("pod/web-0 --local --dry-run -o yaml", script).succeeds();
    let read = json(&world.kubectl(&["create", "--dry-run=client", "-o", "json", "-f", "-"], &manifest).unwrap());
    assert_eq!(read["apiVersion"], "ejob.dev/v1alpha1");
    assert_eq!(read["spec"]["template"]["ephemeralContainers"][0]["command"][2], script);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_does_not_read_as_a_command_that_could_not_run() {
    let world = World::new();
    fleet(&world, &[""]);
    for how in ["", "--local", "--detach"] {
        let mut command = world.plugin_command(&format!("run pod/web-0 {how}"), Some("true"));
        let output = command.stdout(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains("cannot write the output"), "{how}: {output:?}");
    }
}

#[test]
fn each_profile_gives_what_kubectl_debug_gives() {
    let world = World::without_operator();
    fleet(&world, &[""]);
    for profile in ["restricted", "baseline", "general", "netadmin", "sysadmin"] {
        let (image, flag) = ("--image=ejob.invalid/absent", format!("--profile={profile}"));
        world.kubectl(&["debug", "web-0", image, "--image-pull-policy=Never", "-c", profile, &flag], "").unwrap();
        let pod = world.pod("web-0");
        let theirs = items(&pod["spec"]["ephemeralContainers"]).iter().find(|it| it["name"] == profile).unwrap();
        let ours = json(&world.ask(&format!("pod/web-0 --dry-run -o json {flag}"), "true").succeeds());
        assert_eq!(
            ours["spec"]["template"]["ephemeralContainers"][0]["securityContext"], theirs["securityContext"],
            "{profile}"
        );
    }
}

#[test]
fn the_target_is_the_container_that_kubectl_would_pick() {
    let world = World::without_operator();
    let second = json!({"name": "main", "image": image(), "command": ["sleep", "600"]});
    let annotations = json!({"kubectl.kubernetes.io/default-container": "main"});
    world.create_pod(
        "annotated",
        json!({
            "metadata": {"annotations": annotations},
            "spec": {"containers": [{}, second], "terminationGracePeriodSeconds": 0},
        }),
    );
    world.create_pod("plain", json!({"metadata": {"annotations": annotations}}));
    world.running_pods(2);
    let target = |words| {
        let manifest = json(&world.ask(&format!("{words} --dry-run -o json"), "true").succeeds());
        manifest["spec"]["template"]["ephemeralContainers"][0]["targetContainerName"].clone()
    };
    let targets = ["pod/annotated", "pod/plain", "-l app --target main", "-l app --no-target"].map(target);
    assert_eq!(targets, [json!("main"), json!("app"), json!("main"), Value::Null]);
    world.ask("-l app --local", "true").succeeds();
    let entered = |pod| world.pod(pod)["spec"]["ephemeralContainers"][0]["targetContainerName"].clone();
    assert_eq!(["annotated", "plain"].map(entered), ["main", "app"]);
    world
        .ask("-l app --target typo", "true")
        .fails(2, "1 pod: the pod has no container of the name in targetContainerName (-c). It has app, main");
}

#[test]
fn a_manifest_runs_as_often_as_it_is_asked_to() {
    let world = World::new();
    fleet(&world, &["here"]);
    let example = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/read-config.yaml")).unwrap();
    let example =
        example.replace("busybox:1.37", &image()).replace("$(TARGET_ROOT)/etc/app.conf", "/proc/$(TARGET_PID)/comm");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}# Saved on Windows\n---\n{example}---\n").replace('\n', "\r\n")).unwrap();
    for (how, name) in
        [("", "job read-config succeeded"), ("", "job read-config-"), ("--local", "job read-config succeeded")]
    {
        let out = world.plugin(&format!("run -f {} {how}", file.path().display())).succeeds();
        assert!(out.starts_with("1 pod said: web-0\n") && out.contains("\n    sh\n") && out.contains(name), "{out}");
    }
}

#[test]
fn what_cannot_run_exits_with_2_and_names_the_cause() {
    let world = World::new();
    fleet(&world, &[""]);
    for (words, cause) in [
        ("run -l app=absent -- true", "matches app=absent"),
        ("run -l app=absent --local -- true", "matches app=absent"),
        ("run pod/absent -- true", "absent"),
        ("run --pods web-0,typo -- true", "is named typo"),
        ("run sts/absent -- true", "statefulset absent"),
        ("run -l app=-web -- true", "-web"),
        ("run -l app=web --no-target --sh $TARGET_PID", "need a target"),
        ("run -l app=web --script /absent.sh", "/absent.sh"),
        ("run -l app=web --no-target --inherit User -- true", "inherit"),
        ("run -l app=web --local --parallelism 0 -- true", "resume"),
        ("run -f /absent.yaml", "/absent.yaml"),
        ("run -l app=web --context absent -- true", "absent"),
        ("results absent", "no job absent"),
    ] {
        assert_eq!(world.plugin(words).fails(2, cause), "");
    }
    world.ask("-l app=web --as visitor", "true").fails(2, "cannot list resource \"pods\"");
    for resource in ["pods", "ephemeraljobs.apps.kruise.io", "ephemeraljobresults.ejob.dev"] {
        world.grant("visitor", "*", resource);
    }
    for how in ["", "--detach", "--local", "--dry-run"] {
        world.ask(&format!("-l app=web --as visitor {how}"), "true").fails(2, "pods/ephemeralcontainers");
    }
    assert!(world.api.list(&world.jobs_path()).is_empty() && world.entered_pods().is_empty());
}
