//! The limits on readiness against a real etcd, and `--volumes-only` against a real JVM.

use serde_json::{Value, json};

use crate::{
    exec::Fleet,
    world::{
        World, eventually, image, items,
        plugin::{json, spawn},
        setting,
    },
};

/// The lab has no name server, so the members share the node's network and differ by port. At SIGHUP a member starts
/// again with the flags in /tmp/flags.
const MEMBER: &str = r#"n=${POD##*-} peers=
    for i in 0 1 2; do peers=$peers,m$i=http://127.0.0.1:2480$i; done
    echo "$n" >/tmp/number; touch /tmp/flags
    trap 'kill $etcd' HUP; trap exit TERM
    while :; do
      etcd --name m$n --data-dir /tmp/data --initial-cluster "${peers#,}" $(cat /tmp/flags) \
        --listen-peer-urls http://127.0.0.1:2480$n --initial-advertise-peer-urls http://127.0.0.1:2480$n \
        --listen-client-urls http://127.0.0.1:2479$n --advertise-client-urls http://127.0.0.1:2479$n & etcd=$!
      while kill -0 $etcd; do wait $etcd; done; sleep 1
    done"#;

fn ready_members(world: &World) -> usize {
    world.pods().iter().filter(|pod| pod["status"]["containerStatuses"][0]["ready"] == true).count()
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn etcd_keeps_its_quorum_through_a_bad_change_that_is_sent_to_all_of_it() {
    let fleet = Fleet::of(0);
    let (world, labels) = (&fleet.world, json!({"app": "etcd"}));
    let health = "etcdctl --command-timeout 2s --endpoints 127.0.0.1:2479$(cat /tmp/number) endpoint health";
    let member = json!({
        "name": "etcd", "image": setting("EJOB_E2E_TOOLS_IMAGE"), "command": ["sh", "-c", MEMBER],
        "env": [{"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "readinessProbe": {"exec": {"command": ["sh", "-c", health]}, "periodSeconds": 2, "timeoutSeconds": 3, "failureThreshold": 2},
    });
    let pod = json!({"metadata": {"labels": labels}, "spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [member]}});
    let spec =
        json!({"replicas": 3, "podManagementPolicy": "Parallel", "selector": {"matchLabels": labels}, "template": pod});
    world.api.create(&world.path("apps/v1/statefulsets"), json!({"metadata": {"name": "etcd"}, "spec": spec}));
    eventually("all three are Ready", || ready_members(world) == 3);
    let takes_a_write = || {
        world
            .kubectl(&["exec", "etcd-0", "--", "etcdctl", "--endpoints", "127.0.0.1:24790", "put", "key", "value"], "")
            .is_ok()
    };
    let change = |limits: &str, flags: &str| {
        let words = format!("exec sts/etcd --order ReverseOrdinal -o json {limits} --sh");
        json(
            &spawn(&mut fleet.command(&words, &[&format!("echo {flags} >/tmp/flags; kill -HUP $TARGET_PID")]))
                .end()
                .out,
        )
    };
    let reasons = |report: &Value| json!(Vec::from_iter(items(&report["results"]).iter().map(|it| &it["reason"])));

    let good = change("--max-unavailable 1 --wait-ready 60s", "--log-level=warn");
    assert_eq!(reasons(&good), json!(["Completed", "Completed", "Completed"]), "{good}");
    let bad = change("--max-unavailable 1 --wait-ready 20s --max-failures 0", "--no-such-flag");
    assert_eq!((reasons(&bad), &bad["notReached"], takes_a_write()), (json!(["NotReady"]), &json!(2), true), "{bad}");
    // Sent again, even with no limit on failures and from the other end, it enters no healthy member.
    let again = change("--max-unavailable 1 --wait-ready 5s --pods etcd-0,etcd-1 --deadline 10s", "--no-such-flag");
    assert_eq!((reasons(&again), ready_members(world), takes_a_write()), (json!([]), 2, true), "{again}");
    // Without the limits, the same change does cost the quorum.
    change("--pods etcd-1", "--no-such-flag");
    eventually("no write is taken", || !takes_a_write());
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn a_heap_dump_is_fetched_from_a_crash_looping_jvm_that_is_not_root() {
    let fleet = Fleet::of(0);
    let source = "class App { public static void main(String[] all) { var kept = new java.util.ArrayList<byte[]>(); for (;;) kept.add(new byte[1 << 16]); } }";
    let script = r#"echo "$0" >/tmp/App.java; exec java -Xmx48m -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=/dumps/heap.hprof /tmp/App.java"#;
    let context = json!({
        "runAsUser": 1000, "runAsGroup": 1000, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let app = json!({
        "image": setting("EJOB_E2E_TOOLS_IMAGE"), "command": ["sh", "-c", script, source], "securityContext": context,
        "volumeMounts": [{"name": "dumps", "mountPath": "/dumps"}],
    });
    fleet.world.enforce("restricted");
    fleet
        .world
        .create_pod("jvm", json!({"spec": {"containers": [app], "volumes": [{"name": "dumps", "emptyDir": {}}]}}));
    eventually("it has crashed twice", || {
        let status = fleet.world.pod("jvm")["status"]["containerStatuses"][0].clone();
        status["restartCount"].as_u64() > Some(0) && status["state"]["running"].is_null()
    });
    spawn(&mut fleet.command(&format!("cp pod/jvm --volumes-only --image {} /dumps out", image()), &[]))
        .end()
        .succeeds();
    let dump = fleet.file("out/jvm/dumps/heap.hprof");
    // The last record of a whole dump is HEAP DUMP END: its tag, a time, and a length of 0.
    assert!(dump.starts_with(b"JAVA PROFILE 1.0") && dump.len() > 20 << 20 && dump[dump.len() - 9] == 0x2c);
}
