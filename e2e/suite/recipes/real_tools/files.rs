//! The recipes that keep files, each read by the tool that people use for it.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use super::{JAVA, as_user, ask, pod_running};
use crate::{
    files::saved,
    world::{World, eventually, image, merge, run, setting},
};

const HOARDER: &str = r#"class App {
    record Order(byte[] body) {}
    public static void main(String[] all) throws Exception {
        var orders = new java.util.ArrayList<Order>();
        for (int i = 0; i < 12345; i++) orders.add(new Order(new byte[1000]));
        System.out.println("ready");
        Thread.sleep(3_600_000);
        System.out.println(orders.size());
    }
}"#;
const COUNT_ORDERS: &str = r#"class Count {
    public static void main(String[] all) throws Exception {
        var heap = org.graalvm.visualvm.lib.jfluid.heap.HeapFactory.createHeap(new java.io.File("/tmp/heap.hprof"));
        System.out.println(heap.getJavaClassByName("App$Order").getInstancesCount());
    }
}"#;

/// Runs a script in the pod `reader`, with the file as its input.
fn read_with(world: &World, file: &Path, script: &str, argument: &str) -> String {
    let in_pod = r#"kubectl -n "$0" exec -i reader -- sh -c "$1" "$2" <"$3""#;
    let output = run(Command::new("sh").args(["-c", in_pod, &world.namespace, script, argument]).arg(file), "");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).into()
}

fn world_with_a_reader() -> World {
    let world = World::without_ejob();
    world.running_pod("reader", pod_running(json!(["sleep", "600"]), json!({})));
    world
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_heap_dumps_an_app_with_no_shell_for_a_heap_reader_or_refuses_for_want_of_room() {
    let (world, folder) = (world_with_a_reader(), tempfile::tempdir().unwrap());
    let mount = json!([{"name": "classes", "mountPath": "/classes"}]);
    let compile = r#"cd /classes; echo "$0" >App.java; /usr/lib/jvm/default-java/bin/javac App.java"#;
    let compiler = json!({"name": "compile", "image": super::tools(), "command": ["sh", "-c", compile, HOARDER], "volumeMounts": mount});
    let spec = json!({
        "containers": [{"image": setting("EJOB_E2E_JRE_IMAGE"), "volumeMounts": mount}],
        "initContainers": [compiler], "volumes": [{"name": "classes", "emptyDir": {}}],
    });
    let pod = pod_running(json!(["java", "-Xmx64m", "-cp", "/classes", "App"]), merge(as_user(), spec));
    let limit = json!({"resources": {"limits": {"ephemeral-storage": "60Mi"}}});
    world.create_pod("tight", merge(pod.clone(), json!({"spec": {"containers": [limit], "initContainers": [limit]}})));
    world.create_pod("web", pod);
    world.wait_until_logged_ready(&["web", "tight"]);
    for how in ["run --local", "exec"] {
        let dump = |pod| ask(&world, &format!("{how} pod/{pod} --output-dir {}", folder.path().display()), "jvm-heap");
        assert_eq!(dump("web").code, Some(0));
        let file = folder.path().join("web/heap.hprof.gz");
        let count = r#"python3 -m gzip -d >/tmp/heap.hprof; rm -rf /tmp/*.hwcache; echo "$0" >/tmp/Count.java; java -cp '/opt/readers/*' /tmp/Count.java"#;
        assert_eq!(read_with(&world, &file, count, COUNT_ORDERS), "12345\n");
        fs::remove_file(file).unwrap();
        let refused = dump("tight");
        assert!(refused.code == Some(1) && format!("{refused:?}").contains("ephemeral-storage"), "{refused:#?}");
    }
    assert!(saved(folder.path()).iter().all(|name| !name.contains("hprof")));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_threads_file_keeps_a_dump_that_is_too_long_for_a_log() {
    let (world, folder) = (World::without_ejob(), tempfile::tempdir().unwrap());
    let script = r#"echo "$0" >/tmp/App.java; exec java -Xmx64m /tmp/App.java"#;
    world.create_pod("web", pod_running(json!(["sh", "-c", script, JAVA.replace("i < 3", "i < 400")]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    ask(&world, &format!("run --local pod/web --output-dir {}", folder.path().display()), "jvm-threads-file")
        .succeeds();
    let dump = fs::read_to_string(folder.path().join("web/threads.txt")).unwrap();
    assert!(dump.len() > 65_536 && dump.matches("\"worker-").count() == 400 && dump.contains("JNI global refs"));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn capture_file_and_go_profile_give_what_tcpdump_and_pprof_read() {
    let (world, folder) = (world_with_a_reader(), tempfile::tempdir().unwrap());
    let asks = json!({"name": "client", "image": image(), "command": ["sh", "-c", "while sleep 0.2; do wget -qO- 127.0.0.1:2379/version; echo; done"]});
    let etcd = json!([
        "etcd",
        "--data-dir",
        "/tmp/data",
        "--enable-pprof",
        "--listen-client-urls",
        "http://127.0.0.1:2379",
        "--advertise-client-urls",
        "http://127.0.0.1:2379",
        "--listen-peer-urls",
        "http://127.0.0.1:2380"
    ]);
    world.running_pod(
        "etcd",
        pod_running(
            etcd,
            merge(
                as_user(),
                json!({"containers": [{}, asks], "securityContext": {"runAsUser": 1000, "runAsGroup": 1000}}),
            ),
        ),
    );
    eventually("etcd answers", || {
        world.kubectl(&["logs", "etcd", "-c", "client"], "").is_ok_and(|log| log.contains("etcdserver"))
    });
    let how = format!("run --local pod/etcd --output-dir {}", folder.path().display());

    ask(&world, &how, "capture-file --set SECONDS=2").succeeds();
    let packets = read_with(&world, &folder.path().join("etcd/capture.pcap"), "tcpdump -Z root -n -A -r -", "");
    assert!(packets.contains("GET /version"), "{packets}");

    let profile = |values: &str| world.plugin(&format!("{how} --image {} --recipe go-profile {values}", image()));
    for (kind, expected) in [("cpu", "Type: cpu"), ("heap", "Type: inuse_space"), ("goroutine", "runtime.gopark")] {
        profile(&format!("--set PORT=2379 --set SECONDS=1 --set KIND={kind}")).succeeds();
        let top = read_with(
            &world,
            &folder.path().join(format!("etcd/{kind}.pprof")),
            "cat >/tmp/p; /opt/readers/pprof -top /tmp/p",
            "",
        );
        assert!(top.contains(expected), "{top}");
    }
    assert!(profile("--set PORT=9").fails(1, "1 failed").contains("no profile from port 9"));
    assert_eq!(saved(folder.path()).len(), 4);
}
