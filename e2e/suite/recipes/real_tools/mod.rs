//! The built-in recipes that need more than busybox, each against the real tool and a real process.

mod files;
mod profiles;
mod triggers;

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::answers;
use crate::world::{World, eventually, merge, plugin::Ended, run, setting, text};

const JAVA: &str = r#"class App {
    static void awaitOrders() { try { Thread.sleep(3_600_000); } catch (InterruptedException e) {} }
    public static void main(String[] all) {
        for (int i = 0; i < 3; i++) new Thread(App::awaitOrders, "worker-" + i).start();
        System.out.println("ready");
        awaitOrders();
    }
}"#;
const PYTHON: &str = "import time\ndef await_orders(): time.sleep(3600)\nprint('ready', flush=True)\nawait_orders()";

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

fn ask(world: &World, how: &str, recipe: &str) -> Ended {
    world.plugin(&format!("{how} --image {} --recipe {recipe}", tools()))
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_threads_dumps_a_jvm_of_another_user_and_signals_nothing_else() {
    let world = World::without_ejob();
    let script = r#"echo "$0" >/tmp/App.java; exec java -Xmx64m /tmp/App.java"#;
    let java = json!(["sh", "-c", script, JAVA]);
    world.create_pod("named", pod_running(java.clone(), as_user()));
    world.create_pod("shared", pod_running(java, merge(as_user(), json!({"shareProcessNamespace": true}))));
    world.create_pod(
        "unsaid",
        pod_running(json!(["nsenter", "-S", "1000", "-G", "1000", "sh", "-c", script, JAVA]), json!({})),
    );
    world.create_pod("other", json!({"metadata": {"labels": {"app": "other"}}}));
    world.wait_until_logged_ready(&["named", "shared", "unsaid"]);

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
fn jvm_threads_dumps_a_java_that_has_a_capability_or_gives_ways_out() {
    let world = World::without_ejob();
    // A program that has capabilities finds its libraries only in the system's folders.
    let script = r#"set -e; echo "$0" >/tmp/App.java; java=$(readlink -f /usr/local/bin/java)
        ln -s "${java%/bin/java}/lib/libjli.so" /usr/lib; setcap cap_net_bind_service+ep "$java"
        exec nsenter -S 1000 -G 1000 sh -c "$1""#;
    for (name, start) in [("first", "exec java -Xmx64m /tmp/App.java"), ("child", "java -Xmx64m /tmp/App.java; exit")] {
        world.create_pod(name, pod_running(json!(["sh", "-c", script, JAVA, start]), json!({})));
    }
    world.wait_until_logged_ready(&["first", "child"]);
    let workers = "3 \"worker-N\"\n";
    assert!(answers(ask(&world, "exec pod/child -o json", "jvm-threads"))[0].contains(workers));

    let said = ask(&world, "exec pod/first", "jvm-threads").fails(1, "1 failed");
    assert!(said.contains("cap_net_bind_service") && said.contains("-- sh -c 'kill -QUIT 1'"), "{said}");
    world.kubectl(&["exec", "first", "-c", "app", "--", "sh", "-c", "kill -QUIT 1"], "").unwrap();
    eventually("the dump is in the log", || world.kubectl(&["logs", "first"], "").unwrap().contains("\"worker-2\" #"));
    let copy = world.copy_that_may_trace("jvm-threads");
    assert!(answers(ask(&world, "exec pod/first -o json", &copy.path().display().to_string()))[0].contains(workers));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_threads_shows_a_deadlock_and_says_that_virtual_threads_are_left_out() {
    let world = World::without_ejob();
    let source = r#"class App {
        static final java.util.concurrent.Phaser both = new java.util.concurrent.Phaser(3);
        static void lock(Object first, Object second) {
            synchronized (first) { both.arriveAndAwaitAdvance(); synchronized (second) {} }
        }
        public static void main(String[] all) throws Exception {
            Thread.startVirtualThread(java.util.concurrent.locks.LockSupport::park);
            var threads = java.util.List.of(new Thread(() -> lock("a", "b")), new Thread(() -> lock("b", "a")));
            threads.forEach(Thread::start);
            both.arrive();
            while (!threads.stream().allMatch(it -> it.getState() == Thread.State.BLOCKED)) Thread.sleep(10);
            System.out.println("ready");
        }
    }"#;
    let script = r#"echo "$0" >/tmp/App.java; exec /opt/new/bin/java -Xmx64m /tmp/App.java"#;
    world.create_pod("web", pod_running(json!(["sh", "-c", script, source]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    let answer = answers(ask(&world, "exec pod/web -o json", "jvm-threads")).remove(0);
    let note = "Virtual threads, if the app has any, are left out. jcmd 1 Thread.dump_to_file FILE lists them.\n";
    assert!(answer.contains("\nFound one Java-level deadlock:\n"), "{answer}");
    assert!(answer.ends_with(&format!("Found 1 deadlock.\n{note}")), "{answer}");
    let folder = tempfile::tempdir().unwrap();
    let to_files = format!("exec pod/web --output-dir {}", folder.path().display());
    assert_eq!(ask(&world, &to_files, "jvm-threads").code, Some(0));
    assert_eq!(fs::read_to_string(folder.path().join("web.err")).unwrap(), note);
    let advised = "/opt/new/lib/jvm/bin/jcmd 1 Thread.dump_to_file /tmp/all && cat /tmp/all";
    assert!(
        world.kubectl(&["exec", "web", "-c", "app", "--", "sh", "-c", advised], "").unwrap().contains(" virtual\n")
    );
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_threads_does_not_signal_openj9() {
    let world = World::without_ejob();
    // No package has OpenJ9. This stand-in maps libraries of its names, and answers SIGQUIT with a file as it does.
    let source = "import mmap, signal, time\n\
        files = [open('/tmp/' + name, 'w+b') for name in ['libjvm.so', 'libj9vm29.so']]\n\
        maps = [mmap.mmap(file.fileno(), file.truncate(1)) for file in files]\n\
        signal.signal(signal.SIGQUIT, lambda *_: open('/tmp/javacore.txt', 'w'))\n\
        print('ready', flush=True)\n\
        time.sleep(3600)";
    world.create_pod("web", pod_running(json!(["python3", "-c", source]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    assert!(ask(&world, "exec pod/web", "jvm-threads").fails(1, "1 failed").contains("this JVM is OpenJ9"));
    let left = world.kubectl(&["exec", "web", "-c", "app", "--", "ls", "-A", "/tmp"], "").unwrap();
    assert_eq!(left, "libj9vm29.so\nlibjvm.so\n");
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn python_stacks_reads_python_3_14_or_says_that_py_spy_is_too_old() {
    let world = World::without_ejob();
    world.create_pod("web", pod_running(json!(["/opt/new/bin/python3.14", "-c", PYTHON]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    let answer = answers(ask(&world, "exec pod/web -o json", "python-stacks")).remove(0);
    assert!(answer.contains("Python v3.14") && answer.contains("await_orders (<string>:2)"), "{answer}");
    let old = world.copy_of_recipe(
        "python-stacks",
        json!({"env": [{"name": "PATH", "value": "/opt/old:/usr/bin:/bin:/usr/local/bin"}]}),
    );
    let said = ask(&world, "exec pod/web", &old.path().display().to_string()).fails(1, "1 failed");
    assert!(said.contains("py-spy 0.4.1 may be too old for python3.14"), "{said}");
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn python_stacks_reads_a_process_of_another_user() {
    let world = World::without_ejob();
    let python = json!(["python3", "-c", PYTHON]);
    world.create_pod("own", pod_running(python.clone(), as_user()));
    world.create_pod("shared", pod_running(python, json!({"shareProcessNamespace": true})));
    world.wait_until_logged_ready(&["own", "shared"]);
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
