//! `jvm-profile` and `python-profile`, and `jvm-threads` over time.

use serde_json::{Value, json};

use super::{answers, as_user, ask, pod_running, tools};
use crate::world::{World, eventually, merge, plugin::spawn, setting};

/// With `slow`, it spends most of its time in `compress`, and with `native` in zlib. With `stuck`, one of its threads never
/// gets a lock.
const JAVA: &str = r#"class App {
    static volatile long sum;
    static void parse() { for (int i = 0; i < 200_000; i++) sum += i; }
    static void compress() { for (int i = 0; i < 2_000_000; i++) sum += i; }
    static void serve(boolean is_slow, int pause) {
        try { for (;;) { parse(); if (is_slow) compress(); Thread.sleep(pause); } } catch (InterruptedException e) {}
    }
    static void settle() { synchronized (App.class) {} }
    public static void main(String[] all) {
        if (all.length > 0 && all[0].equals("stuck")) synchronized (App.class) {
            for (int i = 0; i < 200; i++) new Thread(() -> serve(false, 900), "worker-" + i).start();
            new Thread(App::settle, "worker-200").start();
            System.out.println("ready");
            serve(false, 900);
        }
        System.out.println("ready");
        if (all.length > 0 && all[0].equals("native")) for (byte[] data = new byte[1 << 20]; ; ) {
            var zlib = new java.util.zip.Deflater();
            zlib.setInput(data);
            zlib.deflate(new byte[1 << 16]);
            zlib.end();
        }
        serve(all.length > 0, 10);
    }
}"#;
const PYTHON: &str = "import time\ndef compress():\n  for _ in range(300000): pass\n\
    print('ready', flush=True)\nwhile True: compress(); time.sleep(0.01)";

/// Its app is not root, and has an image with no JDK and no shell.
fn java_pod(arguments: &[&str]) -> Value {
    let mounts = json!([{"name": "classes", "mountPath": "/classes"}]);
    let compile = r#"cd /classes; echo "$0" >App.java; /usr/lib/jvm/default-java/bin/javac App.java"#;
    let init =
        json!({"name": "compile", "image": tools(), "command": ["sh", "-c", compile, JAVA], "volumeMounts": mounts});
    let command = [&["java", "-Xmx64m", "-cp", "/classes", "App"], arguments].concat();
    let app = json!({"image": setting("EJOB_E2E_JRE_IMAGE"), "volumeMounts": mounts});
    let spec = json!({"initContainers": [init], "containers": [app], "volumes": [{"name": "classes", "emptyDir": {}}]});
    pod_running(json!(command), merge(as_user(), spec))
}

/// Runs a script beside the app, as its user.
fn beside(world: &World, pod: &str, script: &str) -> String {
    let words = format!("exec pod/{pod} --image {} --inherit SecurityContext --sh", tools());
    world.plugin_with(&words, &[script]).succeeds()
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_profile_finds_the_function_that_makes_one_pod_slow() {
    let world = World::without_ejob();
    world.create_pod("usual-0", java_pod(&[]));
    world.create_pod("slow", java_pod(&["slow"]));
    let newer = r#"echo "$0" >/tmp/App.java; exec /opt/new/bin/java -Xmx64m /tmp/App.java"#;
    let shared = merge(as_user(), json!({"shareProcessNamespace": true}));
    world.create_pod("usual-1", pod_running(json!(["sh", "-c", newer, JAVA]), shared));
    world.wait_until_logged_ready(&["usual-0", "usual-1", "slow"]);
    for how in ["exec", "run --local"] {
        let ended = ask(&world, &format!("{how} -l app=web --set SECONDS=5 -o flamegraph --diff"), "jvm-profile");
        assert!(ended.err.contains("slow is least like the others, most of all in App.compress"), "{}", ended.err);
        assert!(ended.code == Some(0) && ended.out.contains("slow against 2 pods"), "{}", ended.err);
    }
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_profile_shows_the_time_that_flight_recorder_does_not_sample() {
    let world = World::without_ejob();
    world.create_pod("web", java_pod(&["native"]));
    world.wait_until_logged_ready(&["web"]);
    let answer = answers(ask(&world, "exec pod/web --set SECONDS=5 -o json", "jvm-profile")).remove(0);
    assert!(answer.lines().last().is_some_and(|hottest| hottest.starts_with("[native code")), "{answer}");
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_profile_refuses_a_jvm_that_it_could_end() {
    let world = World::without_ejob();
    for (name, flag) in [
        ("tight", "-XX:MaxMetaspaceSize=4m"),
        ("roomy", "-XX:MaxMetaspaceSize=64m"),
        ("full", "-Djava.io.tmpdir=/small"),
    ] {
        let mut pod = java_pod(&["slow"]);
        let small = json!({"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "4Mi"}});
        pod["spec"]["volumes"].as_array_mut().unwrap().push(small);
        let app = &mut pod["spec"]["containers"][0];
        app["volumeMounts"].as_array_mut().unwrap().push(json!({"name": "small", "mountPath": "/small"}));
        app["env"] = json!([{"name": "JDK_JAVA_OPTIONS", "value": flag}]);
        world.create_pod(name, pod);
    }
    world.wait_until_logged_ready(&["tight", "roomy", "full"]);
    let out = ask(&world, "exec -l app=web --set SECONDS=2", "jvm-profile").fails(1, "1 pod succeeded, 2 failed");
    assert!(out.contains("16 MiB of metaspace") && out.contains("32 MiB free in the app's /small"), "{out}");
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn python_profile_goes_on_when_a_worker_is_started_again() {
    let world = World::without_ejob();
    let again = r#"python3 -c "$0"; sleep 1; python3 -c "$1"; exit"#;
    let first = "import os, time\nprint('ready', flush=True)\nwhile not os.path.exists('/tmp/end'): time.sleep(0.1)";
    world.create_pod("web", pod_running(json!(["sh", "-c", again, first, PYTHON]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    let words = format!("exec pod/web --image {} --recipe python-profile --set SECONDS=15", tools());
    let running = spawn(&mut world.plugin_command(&words, None));
    let end_the_first = "grep -qsa '^py-spy.record' /proc/[0-9]*/cmdline && sleep 1 && touch /tmp/end";
    eventually("it records", || world.kubectl(&["exec", "web", "-c", "app", "--", "sh", "-c", end_the_first], ""));
    assert!(running.end().succeeds().contains("compress (<string>)"));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_profile_leaves_no_recording_and_no_file_however_it_ends() {
    let world = World::without_ejob();
    world.create_pod("web", java_pod(&["slow"]));
    world.wait_until_logged_ready(&["web"]);
    // This is what `jcmd PID JFR.check` sends.
    let check = r#"perl -MSocket -e 'socket(JVM, AF_UNIX, SOCK_STREAM, 0); connect(JVM, pack_sockaddr_un(shift)) or die;
        syswrite JVM, "1\0jcmd\0JFR.check\0\0\0"; print <JVM>' $TARGET_ROOT/tmp/.java_pid1; ls -A $TARGET_ROOT/tmp"#;
    let state = || beside(&world, "web", check);
    let is_clean = || {
        let state = state();
        let has_file = state.contains("ejob-") || state.lines().any(|line| line.trim().starts_with("20"));
        if state.contains("No available recordings") && !has_file { Ok(()) } else { Err(state) }
    };
    assert!(ask(&world, "exec pod/web --set SECONDS=2", "jvm-profile").succeeds().contains("App.serve;App.compress "));
    is_clean().unwrap();
    for (how, signal) in [("exec", "INT"), ("exec", "KILL"), ("run --local", "INT")] {
        let words = format!("{how} pod/web --image {} --recipe jvm-profile --set SECONDS=120", tools());
        let running = spawn(&mut world.plugin_command(&words, None));
        eventually("it records", || state().contains("(running)"));
        running.process.signal(signal);
        running.end();
        eventually(&format!("nothing is left after SIG{signal} to {how}"), is_clean);
    }
    assert_eq!(world.pod("web")["status"]["containerStatuses"][0]["restartCount"], 0);
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn jvm_threads_over_time_shows_the_one_stuck_thread_among_200_busy_ones() {
    let world = World::without_ejob();
    world.create_pod("web", java_pod(&["stuck"]));
    world.wait_until_logged_ready(&["web"]);
    let out = ask(&world, "exec pod/web --repeat 3 --every 5s", "jvm-threads").out;
    assert!(out.contains("\"worker-200\"\n") && out.contains("at App.settle"), "{out}");
    assert_eq!(out.matches("\"worker-").count(), 1, "{out}");
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn python_profile_finds_the_hot_function_of_every_process_and_leaves_nothing() {
    let world = World::without_ejob();
    // The second does its work in children that each live for a second.
    let two = r#"python3 -c "$0" & /opt/new/bin/python3.14 -c "$1""#;
    let forks = "import os, time\ndef encode(until):\n  while time.time() < until: sum(range(99999)); time.sleep(0.002)\n\
        while True:\n  if not os.fork(): encode(time.time() + 1); os._exit(0)\n  os.wait(); time.sleep(0.5)";
    world.create_pod("web", pod_running(json!(["sh", "-c", two, PYTHON, forks]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    for how in ["exec", "run --local"] {
        let ended = ask(&world, &format!("{how} pod/web --set SECONDS=6 -o flamegraph"), "python-profile");
        assert!(!ended.out.contains("import "), "a command line is in the graph");
        let has_both = ["compress (&lt;string&gt;)", "encode (&lt;string&gt;)"].map(|it| ended.out.contains(it));
        assert_eq!((ended.code, has_both), (Some(0), [true, true]), "{}", ended.err);
    }
    let in_app = |script| world.kubectl(&["exec", "web", "-c", "app", "--", "sh", "-c", script], "").unwrap();
    let is_recording = || in_app("cat /proc/[0-9]*/comm; true").contains("py-spy");
    let words = format!("exec pod/web --image {} --recipe python-profile --set SECONDS=120", tools());
    let running = spawn(&mut world.plugin_command(&words, None));
    eventually("it records", is_recording);
    running.process.signal("INT");
    running.end();
    assert_eq!((is_recording(), in_app("ls -A /tmp").as_str()), (false, ""));
}

#[test]
#[ignore = "needs a large image: make recipes"]
fn python_stacks_over_time_tells_forked_workers_apart() {
    let world = World::without_ejob();
    // A worker is where another was 3 s ago, and never where it has been itself.
    let source = "import os, time\ndef hang(): time.sleep(3600)\n\
        def work(depth):\n  time.sleep(1); work(depth + 1)\n\
        for _ in range(3):\n  if not os.fork(): work(0)\n  time.sleep(3)\n\
        print('ready', flush=True)\nhang()";
    world.create_pod("web", pod_running(json!(["python3", "-c", source]), as_user()));
    world.wait_until_logged_ready(&["web"]);
    let out = ask(&world, "exec pod/web --repeat 2 --every 3s", "python-stacks").out;
    assert!(
        out.contains("Process 1, Thread ") && out.contains("hang (<string>:2)") && !out.contains("work ("),
        "{out}"
    );
}
