//! What stands between users and some clusters: a proxy that limits URLs, drops quiet streams, or has an older protocol.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;

use super::{Fleet, result};
use crate::world::{Process, World, plugin::spawn, run, setting, text};

/// An empty WebSocket ping from a client begins so.
const PING: [u8; 2] = [0x89, 0x80];

/// Plain HTTP on loopback, before a `kubectl proxy`.
struct Gateway {
    /// All that the plugin has sent, as it arrived.
    sent: Arc<Mutex<Vec<Vec<u8>>>>,
    _kubectl: Process,
}

impl Gateway {
    fn insert(fleet: &mut Fleet, has_v5: bool) -> Gateway {
        let mut kubectl = Command::new("kubectl");
        kubectl.env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG")).args(["proxy", "--port=0", "--reject-paths=^$"]);
        let (mut kubectl, mut line) = (Process(kubectl.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        BufReader::new(kubectl.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let (server, listener) =
            (line.split_whitespace().last().unwrap().to_owned(), TcpListener::bind("127.0.0.1:0").unwrap());
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "c",
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "users": [{"name": "c", "user": {}}], "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        });
        let path = fleet.folder.path().join("kubeconfig");
        fs::write(&path, kubeconfig.to_string()).unwrap();
        fleet.kubeconfig = Some(path.display().to_string());
        let gateway = Gateway { sent: Arc::default(), _kubectl: kubectl };
        let sent = gateway.sent.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, sent) = (TcpStream::connect(&server).unwrap(), sent.clone());
                carry(server.try_clone().unwrap(), client.try_clone().unwrap(), |_| {});
                carry(client, server, move |bytes| {
                    sent.lock().unwrap().push(bytes.into());
                    if let Some(at) = bytes.windows(10).position(|it| it == b"v5.channel").filter(|_| !has_v5) {
                        bytes[at + 1] = b'0';
                    }
                });
            }
        });
        gateway
    }

    fn request_lines(&self) -> Vec<String> {
        let sent = self.sent.lock().unwrap();
        let requests = sent.iter().filter(|bytes| bytes.starts_with(b"GET "));
        requests.map(|bytes| String::from_utf8_lossy(bytes).lines().next().unwrap().into()).collect()
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, see: impl Fn(&mut [u8]) + Send + 'static) {
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 17];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            see(&mut buffer[..length]);
            if to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both)
    });
}

/// web-1 has no sh where the runtime looks for one.
fn with_and_without_sh() -> Fleet {
    let bare = json!({"command": ["/bin/sleep", "3600"], "env": [{"name": "PATH", "value": "/none"}]});
    let fleet = Fleet::in_world(
        World::without_ejob(),
        &[json!({}), json!({"containers": [bare], "terminationGracePeriodSeconds": 0})],
    );
    fs::write(fleet.folder.path().join("input"), "given\n").unwrap();
    fleet
}

#[test]
fn the_largest_script_runs_with_short_urls_that_identify_it() {
    let mut fleet = Fleet::of(1);
    let gateway = Gateway::insert(&mut fleet, true);
    let script = format!("# {}\necho \"$1\"; sleep 300\n", "'$&|;\"\\%".repeat(8188));
    fs::write(fleet.folder.path().join("script"), &script).unwrap();
    let ended = spawn(&mut fleet.command("exec pod/web-0 --script script --pod-timeout 3 -o json -- ran", &[])).end();
    assert_eq!((text(&result(&ended)["containers"][0]["stdout"]), &result(&ended)["stopped"]), ("ran\n", &json!(true)));
    let (sum, lines) = (run(&mut Command::new("sha256sum"), &script).stdout, gateway.request_lines());
    assert!(lines.iter().any(|line| line.contains(str::from_utf8(&sum[..64]).unwrap())), "{lines:?}");
    assert!(lines.iter().all(|line| line.len() < 8000), "{lines:?}");
}

#[test]
fn input_that_could_not_be_ended_is_refused_and_a_shell_needs_no_such_end() {
    let mut fleet = with_and_without_sh();
    let _gateway = Gateway::insert(&mut fleet, false);
    let out = fleet.under_shell(r#""$@" <input"#, "exec -l app=web -i -- /bin/cat", &[]).fails(1, "1 failed");
    assert!(out.contains("web-0\n    given\n") && out.contains("version 5 of the stream protocol"), "{out}");
    fleet.is_as_it_was();
}

#[test]
fn a_stream_is_kept_alive_after_its_input_has_ended() {
    let mut fleet = with_and_without_sh();
    let gateway = Gateway::insert(&mut fleet, true);
    fleet.under_shell(r#""$@" <input"#, "exec pod/web-1 -i -- /bin/sleep 18", &[]).succeeds();
    assert!(gateway.sent.lock().unwrap().iter().any(|bytes| bytes.starts_with(&PING)));
}
