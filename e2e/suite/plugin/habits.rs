//! What somebody who knows kubectl expects.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
};

use serde_json::json;

use crate::world::{
    World, eventually,
    plugin::{self, spawn},
    run,
};

fn with_a_finished_job() -> World {
    let world = World::new();
    world.run(json!({"replicas": 0}), json!({})).ends(json!({"phase": "Succeeded"}));
    world
}

fn write_program(path: &Path, text: &str) {
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// An HTTP proxy that tunnels to this one server, and reports each request's first line.
fn proxy(server: (String, u16)) -> (String, mpsc::Receiver<String>) {
    let (listener, (report, requests)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            _ = report.send(head[0].clone());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let server = TcpStream::connect(&server).unwrap();
            for (mut from, mut to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                thread::spawn(move || std::io::copy(&mut from, &mut to));
            }
        }
    });
    (url, requests)
}

#[test]
fn it_takes_a_list_of_kubeconfigs_a_context_a_credential_plugin_and_a_proxy() {
    let world = with_a_finished_job();
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    world
        .kubectl(
            &[
                "create",
                "rolebinding",
                "run",
                "--clusterrole=ejob-runner",
                "--serviceaccount",
                &format!("{}:default", world.namespace),
            ],
            "",
        )
        .unwrap();
    let account = format!("system:serviceaccount:{}:default", world.namespace);
    eventually("the binding is in force", || {
        world.api.may(&account, &world.namespace, "get", "ephemeraljobs.apps.kruise.io")
    });
    let token = world.kubectl(&["create", "token", "default"], "").unwrap();
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token.trim()}});
    let exec =
        json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});

    let admin: serde_json::Value =
        plugin::json(&world.kubectl(&["config", "view", "--minify", "--flatten", "-o", "json"], "").unwrap());
    let mut cluster = admin["clusters"][0]["cluster"].clone();
    let server: http::Uri = cluster["server"].as_str().unwrap().parse().unwrap();
    let (url, requests) = proxy((server.host().unwrap().into(), server.port_u16().unwrap_or(443)));
    cluster["proxy-url"] = url.into();
    let context = json!({"name": "other", "context": {"cluster": "far", "user": "me", "namespace": world.namespace}});
    fs::write(file("contexts"), json!({"current-context": "absent", "contexts": [context]}).to_string()).unwrap();
    let rest =
        json!({"clusters": [{"name": "far", "cluster": cluster}], "users": [{"name": "me", "user": {"exec": exec}}]});
    fs::write(file("rest"), rest.to_string()).unwrap();

    let list = ["contexts", "missing", "rest"].map(file).join(":");
    let wait = |flags: &[&str]| {
        spawn(
            plugin::command()
                .env("KUBECONFIG", &list)
                .env("NO_PROXY", "")
                .env("no_proxy", "")
                .args(["wait", "job"])
                .args(flags),
        )
        .end()
    };
    assert!(wait(&["--context", "other"]).succeeds().contains("job job succeeded"));
    assert!(requests.try_recv().unwrap().starts_with("CONNECT "));
    wait(&["--context", "other", "-n", "default"]).fails(2, &account);
    wait(&["--kubeconfig", &file("missing")]).fails(2, "missing");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let world = with_a_finished_job();
    for words in ["results job", "results job -o json", "results job -o yaml", "results job -o wide", "completion bash"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = world.plugin_command(words, None).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{words}: {output:?}");
    }
}

#[test]
fn colour_is_off_under_no_color() {
    let world = World::new();
    super::fleet(&world, &[""]);
    assert!(!world.ask("-l app=web --name job", "true").succeeds().contains('\x1b'));
    for (no_color, is_coloured) in [("", true), ("1", false)] {
        let mut command = world.plugin_command("results job", None);
        let out = spawn(command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", no_color)).end().succeeds();
        assert_eq!(out.contains("\x1b["), is_coloured);
    }
}

#[test]
fn kubectl_finds_it_and_completes_its_commands_flags_and_jobs() {
    let world = with_a_finished_job();
    let folder = tempfile::tempdir().unwrap();
    write_program(&folder.path().join("kubectl_complete-ejob"), &world.plugin("completion kubectl").succeeds());
    let programs = Path::new(env!("CARGO_BIN_EXE_kubectl-ejob")).parent().unwrap();
    let path = format!("{}:{}:{}", folder.path().display(), programs.display(), std::env::var("PATH").unwrap());
    let kubectl = |words: &[&str]| {
        let mut command = Command::new("kubectl");
        let output = run(
            command.env("PATH", &path).env("KUBECONFIG", crate::world::setting("EJOB_E2E_KUBECONFIG")).args(words),
            "",
        );
        String::from_utf8(output.stdout).unwrap()
    };
    assert!(kubectl(&["ejob", "wait", "job", "-n", &world.namespace]).contains("succeeded"));
    for (words, expected) in [
        (&["res"][..], "results\nresume\n:4\n"),
        (&["run", "--slow"], "--slow-start\n:4\n"),
        (&["run", "--profile", "net"], "netadmin\n:4\n"),
        (&["run", "-f", ""], ":0\n"),
        (&["results", "--failed", "-n", &world.namespace, ""], "job\n:4\n"),
    ] {
        // A program that has just been written may be busy for a moment.
        eventually(&format!("{words:?} is completed"), || {
            let offered = kubectl(&[&["__complete", "ejob"], words].concat());
            if offered == expected { Ok(()) } else { Err(offered) }
        });
    }
    let script = world.plugin("completion bash").succeeds();
    assert!(run(Command::new("bash").arg("-n"), &script).status.success() && script.contains("--slow-start"));
}
