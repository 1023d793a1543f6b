//! The built-in recipes that need more than busybox, each against the real tool and a real process.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::answers;
use crate::world::{World, eventually, merge, plugin::Ended, run, setting, text};

fn tools() -> String {
    setting("EJOB_E2E_TOOLS_IMAGE")
}

fn pod_running(command: Value, more: Value) -> Value {
    let container = json!({"image": tools(), "command": command});
    merge(json!({"spec": {"containers": [container], "terminationGracePeriodSeconds": 0}}), json!({"spec": more}))
}

fn as_user() -> Value {
    json!({"containers": [{"securityContext": {"runAsUser": 1000, "capabilities": {"drop": ["ALL"]}}}]})
}

fn wait_until_ready(world: &World, pods: &[&str]) {
    for pod in pods {
        eventually("the app is ready", || world.kubectl(&["logs", pod], "").is_ok_and(|log| log.contains("ready")));
    }
}

fn ask(world: &World, how: &str, recipe: &str) -> Ended {
    world.plugin(&format!("{how} --image {} --recipe {recipe}", tools()))
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_threads_dumps_a_jvm_of_another_user_and_signals_nothing_else() {
    let world = World::without_ejob();
    let source = r#"class App {
        static void awaitOrders() { try { Thread.sleep(3_600_000); } catch (InterruptedException e) {} }
        public static void main(String[] all) {
            for (int i = 0; i < 3; i++) new Thread(App::awaitOrders, "worker-" + i).start();
            System.out.println("ready");
            awaitOrders();
        }
    }"#;
    let script = r#"echo "$0" >/tmp/App.java; exec java -Xmx64m /tmp/App.java"#;
    let java = json!(["sh", "-c", script, source]);
    world.create_pod("named", pod_running(java.clone(), as_user()));
    world.create_pod("shared", pod_running(java, merge(as_user(), json!({"shareProcessNamespace": true}))));
    world.create_pod(
        "unsaid",
        pod_running(json!(["nsenter", "-S", "1000", "-G", "1000", "sh", "-c", script, source]), json!({})),
    );
    world.create_pod("other", json!({"metadata": {"labels": {"app": "other"}}}));
    wait_until_ready(&world, &["named", "shared", "unsaid"]);

    let all = answers(ask(&world, "run --local -l app=web -o json", "jvm-threads"));
    assert!(all.len() == 3 && all.iter().all(|answer| *answer == all[0]), "{all:#?}");
    assert!(all[0].contains("3 \"worker-N\"\n") && all[0].contains("at App.awaitOrders(App.java:2)"), "{}", all[0]);
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(
        ask(&world, &format!("exec pod/named --output-dir {}", folder.path().display()), "jvm-threads").code,
        Some(0)
    );
    assert!(fs::read_to_string(folder.path().join("named.out")).unwrap().contains("\"worker-2\" #"));
    assert!(ask(&world, "exec pod/other", "jvm-threads").fails(1, "1 failed").contains("no JVM runs"));
    assert!(world.pods().iter().all(|pod| pod["status"]["containerStatuses"][0]["restartCount"] == 0));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn python_stacks_reads_a_process_of_another_user() {
    let world = World::without_ejob();
    let source = "import time\ndef await_orders(): time.sleep(3600)\nprint('ready', flush=True)\nawait_orders()";
    let python = json!(["python3", "-c", source]);
    world.create_pod("own", pod_running(python.clone(), as_user()));
    world.create_pod("shared", pod_running(python, json!({"shareProcessNamespace": true})));
    wait_until_ready(&world, &["own", "shared"]);
    for how in ["run --local", "exec"] {
        let all = answers(ask(&world, &format!("{how} -l app=web -o json"), "python-stacks"));
        assert!(all.len() == 2 && all[0] == all[1] && all[0].contains("await_orders (<string>:2)"), "{all:#?}");
    }
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn capture_counts_packets_or_gives_a_file_that_tcpdump_reads() {
    let world = World::without_ejob();
    let server =
        world.running_pod("server", json!({"spec": {"containers": [{"command": ["httpd", "-f", "-p", "8080"]}]}}));
    let address = text(&server["status"]["podIP"]);
    let asks = format!("while sleep 0.2; do wget -qO- {address}:8080/wanted-page; done");
    world.running_pod("client", json!({"spec": {"containers": [{"command": ["sh", "-c", asks]}]}}));
    let capture = |how: &str, filter: &str| {
        let words = format!("{how} pod/client --image {} --recipe capture --set SECONDS=2 --set", tools());
        world.plugin_with(&words, &[&format!("FILTER={filter}")])
    };
    let counted = answers(capture("run --local -o json", "tcp port 8080")).remove(0);
    let flows: Vec<_> = counted.lines().map(|line| line.split_once(" packets ").unwrap().1).collect();
    assert_eq!(flows, ["from", "to"].map(|way| format!("{way} {address}, tcp port 8080")));
    assert!(capture("exec", "prot 8080").fails(1, "1 failed").contains("syntax error"));

    let folder = tempfile::tempdir().unwrap();
    assert_eq!(capture(&format!("exec --output-dir {}", folder.path().display()), "tcp port 8080").code, Some(0));
    let mut read = Command::new("sh");
    let in_pod = r#"kubectl -n "$0" exec -i reader -- tcpdump -Z root -n -A -r - <"$1""#;
    world.running_pod("reader", pod_running(json!(["sleep", "600"]), json!({})));
    let output = run(read.args(["-c", in_pod, &world.namespace]).arg(folder.path().join("client.out")), "");
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("GET /wanted-page"),
        "{output:?}"
    );
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn dns_follows_the_search_list_and_tells_no_name_from_no_server() {
    let world = World::without_ejob();
    let flags = "-d --user=root --group=root --no-resolv --no-hosts --local=/#/ --host-record=db.shop.svc.test,10.1.2.3 --host-record=db.shop.svc.test,10.1.2.4";
    let command: Vec<_> = ["dnsmasq"].into_iter().chain(flags.split(' ')).collect();
    let server = world.running_pod("names", pod_running(json!(command), json!({})));
    for (name, server) in [("served", text(&server["status"]["podIP"])), ("unserved", "127.0.0.1")] {
        let options = json!([{"name": "ndots", "value": "5"}]);
        let config =
            json!({"nameservers": [server], "searches": ["pay.svc.test", ".", "svc.test"], "options": options});
        world.running_pod(name, json!({"spec": {"dnsPolicy": "None", "dnsConfig": config}}));
    }
    let look_up = |pod: &str, host: &str| {
        world.plugin(&format!("exec pod/{pod} --image {} --recipe dns --set HOST={host}", crate::world::image()))
    };
    assert!(look_up("served", "db.shop").succeeds().contains("db.shop.svc.test.\n    10.1.2.3\n    10.1.2.4\n"));
    assert!(look_up("served", "db").fails(1, "1 failed").contains("db is not found: NXDOMAIN"));
    assert!(look_up("unserved", "db.shop").fails(1, "1 failed").contains("no name server has answered"));
}
