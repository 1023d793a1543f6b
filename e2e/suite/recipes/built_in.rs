//! The built-in recipes that need only busybox, against pods of every sort.

use serde_json::{Value, json};

use super::answers;
use crate::world::{World, eventually, image, plugin::Ended, text};

/// It listens, holds a connection to itself and a file open, and has 2 MiB in a volume. The server is nc, which
/// keeps a silent client for any time.
const APP: &str = "echo one >/data/app.conf; ln -s /data/app.conf /tmp/passwd; ln -s /tmp /data/up; \
    dd if=/dev/zero of=/data/lib-1.jar bs=1k count=2048; \
    nc -ll -p 8080 -e sleep 3001 & until netstat -ltn | grep -q 8080; do sleep 0.2; done; \
    sleep 3001 | nc 127.0.0.1 8080 & exec sleep 3000 7</data/app.conf";

/// The pods `dropped`, whose user its spec does not show, `restricted` and `shared`, which has a sidecar.
fn odd_pods() -> World {
    let world = World::without_ejob();
    let pod = |command: Value, context: Value| {
        let mounts = json!([{"name": "data", "mountPath": "/data"}]);
        let app = json!({"command": command, "securityContext": context, "volumeMounts": mounts});
        json!({"spec": {"containers": [app], "volumes": [{"name": "data", "emptyDir": {}}], "terminationGracePeriodSeconds": 0}})
    };
    let strict = json!({"runAsUser": 1000, "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    world.create_pod("dropped", pod(json!(["nsenter", "-S", "1000", "-G", "1000", "sh", "-c", APP]), Value::Null));
    world.create_pod("restricted", pod(json!(["sh", "-c", APP]), strict));
    let mut shared = pod(json!(["sh", "-c", APP]), json!({"runAsUser": 1000}));
    shared["spec"]["shareProcessNamespace"] = true.into();
    shared["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "side", "image": image(), "command": ["sleep", "4000"]}));
    world.create_pod("shared", shared);
    world.running_pods(3);
    eventually("the apps are ready", || {
        world.plugin_with("exec -l app=web --sh", &["netstat -tn | grep -q ESTABLISHED"]).code == Some(0)
    });
    world
}

fn ask(world: &World, how: &str, recipe: &str) -> Ended {
    world.plugin(&format!("{how} -l app=web --image {} --recipe {recipe}", image()))
}

/// The answer, which must be the same in every pod, with no warning.
fn one_answer(world: &World, how: &str, recipe: &str) -> String {
    let ended = ask(world, &format!("{how} -o json"), recipe);
    assert!(!ended.out.contains("warning:"), "{ended:#?}");
    let all = answers(ended);
    assert!(all.len() == 3 && all.iter().all(|answer| *answer == all[0]), "{recipe}: {all:#?}");
    all[0].clone()
}

#[test]
fn the_recipes_about_files_read_the_apps_own() {
    let world = odd_pods();
    let found = one_answer(&world, "run --local", "find-file --set NAME=lib-*.jar");
    assert_eq!(found.lines().filter(|line| !line.starts_with("not searched")).collect::<Vec<_>>(), ["/data/lib-1.jar"]);
    let of_one = "2c8b08da5ce60398e1f19af0e5dccc744df274b826abe585eaba68c525434806  /data/up/../tmp/passwd\n";
    assert_eq!(one_answer(&world, "exec", "checksum --set FILE=/data/up/../tmp/passwd"), of_one);
    ask(&world, "exec", "checksum --set FILE=/data/absent").fails(1, "3 failed");
    for answer in answers(ask(&world, "exec -o json", "disk")) {
        let in_data = answer.split(", ").find_map(|part| part.trim().strip_suffix(" in /data")).unwrap();
        assert!((2048..2100).contains(&in_data.parse().unwrap()), "{answer}");
    }
    assert!(ask(&world, "exec --top 1", "disk").out.contains("3 pods: least"));
}

#[test]
fn the_recipes_about_processes_count_the_apps_and_no_others() {
    let world = odd_pods();
    let lines = ["nc -ll -p 8080 -e sleep 3001", "nc 127.0.0.1 8080", "sleep 3000", "sleep 3001"];
    let listed = one_answer(&world, "run --local", "processes");
    let commands: Vec<_> = listed.lines().map(|line| line.split_once(" as user 1000: ").unwrap().1).collect();
    assert_eq!(commands, lines);
    for answer in answers(ask(&world, "exec -o json", "memory")) {
        assert!(answer.ends_with("processes: 5\n") && !answer.starts_with('0'), "{answer}");
    }
    let counted =
        "for fd in /proc/[0-9]*/fd/*; do case $fd in /proc/$$/*) ;; *) all=$((all + 1)) ;; esac; done; echo $all";
    let truth = world.kubectl(&["exec", "restricted", "--", "sh", "-c", counted], "").unwrap();
    let answer = one_answer(&world, "exec", "open-files");
    assert!(answer.starts_with(&format!("{} open: ", truth.trim())), "{truth} against {answer}");
    for recipe in ["memory", "open-files"] {
        assert!(ask(&world, "exec --top 1", recipe).out.contains("3 pods: least"));
    }
}

#[test]
fn the_recipes_about_the_network_see_the_pods() {
    let world = odd_pods();
    let connections =
        "1 ESTABLISHED from 127.0.0.1 on port 8080\n1 ESTABLISHED to 127.0.0.1:8080\n1 LISTEN on port 8080\n";
    assert_eq!(one_answer(&world, "run --local", "connections"), connections);
    let address = text(&world.pod("shared")["status"]["podIP"]).to_owned();
    let reach = |port| format!("reach --set HOST={address} --set PORT={port}");
    assert_eq!(one_answer(&world, "exec", &reach(8080)), format!("{address} port 8080 is reached\n"));
    let refused = ask(&world, "exec", &reach(8081)).fails(1, "3 failed");
    let with_port = format!("reach --set HOST={address}:8080 --set PORT=8081");
    assert!(ask(&world, "exec", &with_port).fails(1, "3 failed").contains("HOST takes no port"));
    assert!(refused.contains("port 8081 is not reached: Connection refused"), "{refused}");
    assert_eq!(one_answer(&world, "exec", "dns --set HOST=localhost"), "localhost is in /etc/hosts:\n127.0.0.1\n::1\n");
}

#[test]
fn restricted_pod_security_admits_all_but_those_that_say_otherwise() {
    let world = World::without_ejob();
    world.enforce("restricted");
    let context = json!({
        "runAsUser": 1000, "runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    });
    world.running_pod("web", json!({"spec": {"containers": [{"securityContext": context}]}}));
    let plain =
        ["processes", "memory", "memory-limit", "open-files", "disk", "connections", "jvm-threads", "jvm-profile"];
    let with_values =
        ["find-file --set NAME=a", "checksum --set FILE=/a", "dns --set HOST=a", "reach --set HOST=a --set PORT=1"];
    for recipe in ["capture", "python-stacks", "python-profile"] {
        ask(&world, "run --local --dry-run", recipe).fails(1, "violates PodSecurity");
    }
    plain.into_iter().chain(with_values).for_each(|recipe| _ = ask(&world, "run --local --dry-run", recipe).succeeds());
}

#[test]
fn a_child_cgroup_another_user_and_a_volume_within_a_volume_count_once() {
    let world = World::without_ejob();
    let script = "dd if=/dev/zero of=/data/cache/big bs=1k count=2048; \
        own=/sys/fs/cgroup/pids; [ -d $own ] || own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup); \
        sleep 3001 & mkdir $own/child && echo $! >$own/child/cgroup.procs && exec sleep 3000";
    let mounts = json!([{"name": "data", "mountPath": "/data"}, {"name": "cache", "mountPath": "/data/cache"}, {"name": "cache", "mountPath": "/same"}]);
    let volumes = json!([{"name": "data", "emptyDir": {}}, {"name": "cache", "emptyDir": {}}]);
    let app = json!({"command": ["sh", "-c", script], "securityContext": {"privileged": true}, "volumeMounts": mounts});
    world.running_pod("nested", json!({"spec": {"containers": [app], "volumes": volumes}}));
    let workers = json!({"command": ["sh", "-c", "nsenter -S 101 -G 101 sleep 3001 & exec sleep 3000"]});
    world.running_pod("workers", json!({"spec": {"containers": [workers]}}));
    let said = |pod: &str, recipe: &str| {
        answers(world.plugin(&format!("exec pod/{pod} -o json --image {} --recipe {recipe}", image()))).remove(0)
    };
    eventually("both are listed", || {
        said("nested", "processes") == "1 as user 0: sleep 3000\n1 as user 0: sleep 3001\n"
    });
    let disk = said("nested", "disk");
    let is_the_file =
        |part: &&str| part.starts_with("20") && (part.contains(" in /data") || part.contains(" in /same"));
    assert_eq!(disk.split(", ").filter(is_the_file).count(), 1, "{disk}");
    assert!(said("workers", "disk").ends_with(", without the deleted files of 1 processes of another user\n"));
    assert_eq!(
        said("workers", "open-files"),
        "6 open: 0 sockets, 2 pipes, 1 other, 3 whose kind the app may not read\n"
    );
}

#[test]
fn the_nodes_processes_and_a_sidecars_are_not_the_apps() {
    let world = World::without_ejob();
    for (name, privileged) in [("plain", false), ("privileged", true)] {
        let command = ["sh", "-c", "sleep 3001 & echo ready; exec sleep 3000"];
        let app = json!({"command": command, "securityContext": {"privileged": privileged}});
        let side = json!({"name": "side", "image": image(), "command": ["sleep", "4000"]});
        let spec = json!({"hostPID": true, "containers": [app, side], "terminationGracePeriodSeconds": 0});
        world.create_pod(name, json!({"spec": spec}));
    }
    world.running_pods(2);
    world.wait_until_logged_ready(&["plain", "privileged"]);
    let listed = "1 as user 0: sleep 3000\n1 as user 0: sleep 3001\n";
    assert_eq!(answers(ask(&world, "run --local -o json", "processes")), [listed; 2]);
    assert_eq!(answers(ask(&world, "exec -o json", "open-files")), ["6 open: 0 sockets, 4 pipes, 2 other\n"; 2]);
}

#[test]
fn disk_counts_a_deleted_file_that_is_open_once_and_on_its_mount() {
    let world = World::without_ejob();
    // Two processes have the log open twice each. The other file keeps a second name, by which du counts it.
    let script = "cd '/my logs'; dd if=/dev/zero of=app.log bs=1M count=120; dd if=/dev/zero of=old bs=1M count=1; \
        exec 7>>app.log 8<app.log 9<old; ln old kept; rm app.log old; sleep 3001 & echo ready; exec sleep 3000";
    let mounts = json!([{"name": "logs", "mountPath": "/my logs"}]);
    let app = json!({"command": ["sh", "-c", script], "volumeMounts": mounts});
    let of_side = "exec 7>'/my logs/side'; dd if=/dev/zero bs=1M count=5 >&7; rm '/my logs/side'; exec sleep 4000";
    let side = json!({"name": "side", "image": image(), "command": ["sh", "-c", of_side], "volumeMounts": mounts});
    let spec = json!({
        "containers": [app, side], "volumes": [{"name": "logs", "emptyDir": {}}], "shareProcessNamespace": true,
        "terminationGracePeriodSeconds": 0,
    });
    world.running_pod("web", json!({"spec": spec}));
    world.wait_until_logged_ready(&["web"]);
    let answer = answers(ask(&world, "exec -o json", "disk")).remove(0);
    let form = r"^(\d+) KiB in all, (\d+) in /my logs \((\d+) deleted but still open\), (\d+) in /\n$";
    let sizes = regex::Regex::new(form).unwrap().captures(&answer).unwrap_or_else(|| panic!("{answer}"));
    let [all, in_logs, deleted, in_root] = sizes.extract().1.map(|size| size.parse::<u32>().unwrap());
    assert_eq!((deleted / 1024, in_logs / 1024, all), (120, 121, in_logs + in_root), "{answer}");
}

#[test]
fn where_the_apps_files_are_closed_a_recipe_gives_the_cause_and_a_way_out() {
    let world = World::without_ejob();
    // The kernel closes a process that has changed its user, as it does one that has gained a capability.
    let app = json!({"command": ["httpd", "-f", "-p", "8080", "-u", "1000:1000"]});
    world.running_pod("web", json!({"spec": {"containers": [app], "terminationGracePeriodSeconds": 0}}));
    eventually("it has changed its user", || {
        world.kubectl(&["exec", "web", "--", "stat", "-c", "%u", "/proc/1"], "").is_ok_and(|user| user == "1000\n")
    });
    for recipe in
        ["disk", "open-files", "memory-limit", "jvm-threads", "checksum --set FILE=/a", "find-file --set NAME=a"]
    {
        let said = ask(&world, "exec", recipe).fails(1, "1 failed");
        assert!(said.contains("closed even to its own user") && said.contains("adds SYS_PTRACE"), "{recipe}: {said}");
    }
    let copy = world.copy_that_may_trace("find-file");
    let found = answers(ask(&world, "exec -o json", &format!("{} --set NAME=httpd", copy.path().display())));
    assert_eq!(found, ["/bin/httpd\n"]);

    let stranger = world.copy_of_recipe("disk", json!({"securityContext": {"runAsUser": 7, "runAsGroup": 8}}));
    let said = ask(&world, "run --local", &stranger.path().display().to_string()).fails(1, "1 failed");
    assert!(said.contains("as 7:8, may not change its user") && said.contains("runAsGroup: 1000"), "{said}");
}
