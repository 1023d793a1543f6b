//! Triggers, with real JVMs.

use serde_json::json;

use super::{as_user, pod_running, tools};
use crate::{
    files::{Installation, saved},
    world::{World, eventually, merge, name, plugin::json, text},
};

/// Its probe takes the locks that two threads take in opposite orders, once there is a file /tmp/go.
const DEADLOCKS: &str = r#"class App {
    static final java.util.concurrent.Phaser both = new java.util.concurrent.Phaser(2);
    static void lock(Object first, Object second) {
        synchronized (first) { both.arriveAndAwaitAdvance(); synchronized (second) {} }
    }
    public static void main(String[] all) throws Exception {
        var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(8080), 0);
        server.createContext("/", it -> { synchronized ("a") { it.sendResponseHeaders(204, -1); it.close(); } });
        server.start();
        while (!new java.io.File("/tmp/go").exists()) Thread.sleep(100);
        new Thread(() -> lock("a", "b"), "orders").start();
        new Thread(() -> lock("b", "a"), "billing").start();
    }
}"#;
const LEAKS: &str = r#"class App {
    public static void main(String[] all) {
        var kept = new java.util.ArrayList<byte[]>();
        while (true) kept.add(new byte[100_000]);
    }
}"#;

fn approve(world: &World, recipe: &str) {
    let spec = json(&world.plugin(&format!("recipes {recipe} -o json")).succeeds())["spec"].take();
    world.create_recipe(merge(spec, json!({"job": {"template": {"ephemeralContainers": [{"image": tools()}]}}})));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn a_jvm_that_deadlocks_is_dumped_before_its_liveness_probe_restarts_it() {
    let world = World::with_process();
    approve(&world, "jvm-threads");
    let probe =
        |seconds, failures| json!({"httpGet": {"port": 8080}, "periodSeconds": seconds, "failureThreshold": failures});
    let probes =
        json!({"dnsPolicy": "Default", "containers": [{"startupProbe": probe(1, 120), "livenessProbe": probe(5, 3)}]});
    let java = json!(["sh", "-c", r#"echo "$0" >/tmp/App.java; exec java -Xmx64m /tmp/App.java"#, DEADLOCKS]);
    for pod in ["api-0", "api-1"] {
        world.create_pod(pod, pod_running(java.clone(), merge(as_user(), probes.clone())));
        world.await_readiness(pod, true);
    }
    world.create_trigger(json!({"when": {"livenessFailing": {}}, "healthyPods": 1}));
    world.trigger_is("Watching");
    world.in_app("api-1", ": >/tmp/go");
    let job = world.trigger_counts(1, 0);
    job.ends(json!({"succeeded": 2}));
    eventually("the probe has restarted it", || {
        world.pod("api-1")["status"]["containerStatuses"][0]["restartCount"] == 1
    });
    let shown = world.plugin(&format!("results {} --diff", name(&job.get()))).succeeds();
    let (healthy, sick) = shown.split_once("api-1 (sick)").unwrap();
    assert!(!healthy.contains("deadlock") && sick.contains("+ Found one Java-level deadlock:"), "{shown}");
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn the_dump_of_a_jvm_that_dies_of_out_of_memory_error_is_collected() {
    let world = World::without_operator();
    let _installation = Installation::serving(&world, json!({}));
    approve(&world, "crash-files");
    world.create_trigger(json!({"when": {"restarted": {}}, "limits": null}));
    let script = r#"echo "$0" >/tmp/App.java; exec java -Xmx48m -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath=/dumps /tmp/App.java"#;
    let mounts = json!([{"name": "dumps", "mountPath": "/dumps"}]);
    let volume = json!({"containers": [{"volumeMounts": mounts}], "volumes": [{"name": "dumps", "emptyDir": {}}]});
    world.create_pod("api", pod_running(json!(["sh", "-c", script, LEAKS]), merge(as_user(), volume)));
    eventually("it fires", || world.trigger_status()["firings"][0]["outcome"] == "Created");
    let (job, folder) = (text(&world.trigger_status()["firings"][0]["job"]).to_owned(), tempfile::tempdir().unwrap());
    world.job(&job).ends(json!({"succeeded": 1}));
    world.plugin(&format!("files {job} --output-dir {}", folder.path().display())).succeeds();
    assert_eq!(saved(folder.path()), ["api/dumps/java_pid1.hprof"]);
    assert!(std::fs::read(folder.path().join("api/dumps/java_pid1.hprof")).unwrap().starts_with(b"JAVA PROFILE"));
}
