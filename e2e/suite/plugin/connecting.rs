//! The plugin connects where kubectl does, and neither it nor the operator gives a secret away.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc,
    thread,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    fleet,
    login::{EITHER_WAY, Kubectl, Login},
};
use crate::world::{
    World, eventually, operator,
    plugin::{json, spawn},
    text,
};

fn world_and_login(pods: usize) -> (World, Login) {
    let world = World::without_operator();
    fleet(&world, &vec![""; pods]);
    let login = Login::new(&world);
    (world, login)
}

/// Speaks plain HTTP, forbids everything, and reports the head of each request.
fn plain_server() -> (String, mpsc::Receiver<String>) {
    let (listener, (report, heads)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head = BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
            _ = report.send(head.collect::<Vec<_>>().join("\n").to_lowercase());
            _ = client.write_all(b"HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
        }
    });
    (address, heads)
}

#[test]
fn it_takes_what_only_kubectl_reads() {
    let (_world, mut login) = world_and_login(1);
    let authority = text(&login.cluster["certificate-authority-data"]).to_owned();
    login.cluster["certificate-authority-data"] = format!("{}\n{}", &authority[..76], &authority[76..]).into();
    fs::write(login.file("token"), format!("{}\n", login.token)).unwrap();
    login.user = json!({"tokenFile": login.file("token")});
    assert!(login.try_out(Kubectl::Installed, "").succeeds().contains("web-0"));
}

#[test]
fn a_credential_plugin_runs_once_and_may_take_its_time() {
    let (_world, mut login) = world_and_login(1);
    login.through_plugin("echo >>runs; sleep 2; credential $TOKEN", json!({}));
    assert!(login.try_out(Kubectl::Installed, "--request-timeout 1s").out.contains("web-0"));
    assert_eq!(fs::read_to_string(login.file("runs")).unwrap(), "\n");
}

#[test]
fn kubectls_flags_take_the_place_of_the_kubeconfig() {
    let (_world, mut login) = world_and_login(1);
    let (server, token) = (text(&login.cluster["server"]).to_owned(), login.token.clone());
    let authority = login.file("authority");
    fs::write(&authority, STANDARD.decode(text(&login.cluster["certificate-authority-data"])).unwrap()).unwrap();
    let trusting = format!("--certificate-authority {}", authority.display());
    let mut elsewhere = login.kubeconfig();
    elsewhere["contexts"][0]["context"] = json!({"cluster": "none", "user": "none", "namespace": login.namespace});
    fs::write(login.file("elsewhere"), elsewhere.to_string()).unwrap();
    (login.cluster, login.user) = (json!({"server": "https://127.0.0.1:1"}), json!({"token": "stale"}));
    for kubectl in EITHER_WAY {
        for flags in [
            format!("--server {server} --token {token} {trusting}"),
            format!("-s {server} --token={token} --insecure-skip-tls-verify --request-timeout=0"),
            format!("--kubeconfig {} --cluster lab --user me", login.file("elsewhere").display()),
        ] {
            assert!(login.try_out(kubectl, &flags).succeeds().contains("web-0"), "{kubectl:?}");
        }
        for (flags, cause) in [
            (format!("--token {token}"), "certificate"),
            (trusting.clone(), "Unauthorized"),
            (format!("{trusting} --token {token} --tls-server-name other.test"), "other.test"),
            (format!("{trusting} --token {token} --as somebody --as-group staff"), "impersonate"),
            ("--user nobody".into(), "nobody"),
        ] {
            login.try_out(kubectl, &format!("--server {server} {flags}")).fails(2, cause);
        }
    }
}

#[test]
fn a_server_that_does_not_answer_is_given_the_request_timeout() {
    let (_world, login) = world_and_login(0);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for kubectl in EITHER_WAY {
        let flags = format!("--server http://{} --request-timeout 1s", silent.local_addr().unwrap());
        login.try_out(kubectl, &flags).fails(2, "within 1s");
    }
}

#[test]
fn an_empty_namespace_is_the_default_one() {
    let (_world, mut login) = world_and_login(0);
    login.namespace.clear();
    for kubectl in EITHER_WAY {
        login.try_out(kubectl, "").fails(2, r#"in the namespace "default""#);
    }
}

#[test]
fn no_credential_goes_over_plain_http_or_to_a_server_without_a_scheme() {
    let (_world, mut login) = world_and_login(0);
    let (address, heads) = plain_server();
    let sent_none = || {
        let heads: Vec<_> = heads.try_iter().collect();
        assert!(!heads.is_empty() && heads.iter().all(|head| !head.contains("authorization")), "{heads:?}");
    };
    let with_token = login.user.clone();
    for server in [format!("http://{address}"), address] {
        login.cluster = json!({"server": server});
        for kubectl in EITHER_WAY {
            for (user, flags) in
                [(&with_token, ""), (&json!({}), "--token other"), (&json!({}), "--username me --password other")]
            {
                login.user = user.clone();
                login.try_out(kubectl, flags).fails(2, "403 Forbidden");
                sent_none();
            }
        }
        login.user = with_token.clone();
        let ended = login.checked(login.equip(operator::command(), Kubectl::Absent).arg("--listen=off"));
        assert_ne!(ended.code, Some(0));
        sent_none();
    }
}

#[test]
fn a_broken_login_or_kubeconfig_is_said_once_and_without_its_secret() {
    let (_world, mut login) = world_and_login(0);
    let fails_everywhere = |login: &Login, kubeconfig: Option<&str>, causes: [&str; 2]| {
        let mut operator = login.equip(operator::command(), Kubectl::Absent);
        operator.arg("--listen=off");
        let [with, without] = EITHER_WAY.map(|kubectl| login.asking(kubectl, "--dry-run", "true"));
        kubeconfig.inspect(|text| fs::write(login.file("kubeconfig"), text).unwrap());
        for (mut command, cause) in [(with, causes[0]), (without, causes[1]), (operator, causes[1])] {
            let ended = login.checked(&mut command);
            assert!(ended.code != Some(0) && ended.err.matches(cause).count() == 1, "{cause}: {ended:#?}");
        }
    };
    let unparsable = format!("users:\n- name: me\n  user:\n    token: {}: [\n", login.token);
    fails_everywhere(&login, Some(&unparsable), ["error loading config file", "cannot be parsed"]);
    for (script, causes) in [
        ("credential $TOKEN; exit 3", ["exit code 3", "exit status: 3"]),
        ("echo $TOKEN", ["decoding stdout", "not a credential"]),
        (r#"credential "$TOKEN"'\n'"#, ["invalid header field value", "HTTP does not allow"]),
    ] {
        login.through_plugin(script, json!({}));
        fails_everywhere(&login, None, causes);
    }
}

/// The first token is bound to a Secret, and so is refused once that has gone.
fn with_a_login_that_ends(world: &World, login: &mut Login) {
    world.kubectl(&["create", "secret", "generic", "first"], "").unwrap();
    let bound = ["create", "token", "default", "--bound-object-kind=Secret", "--bound-object-name=first"];
    fs::write(login.file("current"), world.kubectl(&bound, "").unwrap().trim()).unwrap();
    login.through_plugin(r#"cat current >>given; credential "$(cat current)""#, json!({}));
}

fn end_the_login(world: &World, login: &Login) {
    fs::write(login.file("current"), &login.token).unwrap();
    world.kubectl(&["delete", "secret", "first"], "").unwrap();
}

fn was_renewed(login: &Login) -> bool {
    fs::read_to_string(login.file("given")).unwrap().ends_with(&login.token)
}

/// The API server remembers for 10 s that a token was good, so the second pod is entered after that.
const OUTLASTS_THE_LOGIN: &str = "sleep 8; echo done";

#[test]
fn a_login_that_ends_in_the_middle_of_a_local_run_fails_no_pod() {
    thread::scope(|scope| {
        for kubectl in EITHER_WAY {
            scope.spawn(move || {
                let (world, mut login) = world_and_login(3);
                with_a_login_that_ends(&world, &mut login);
                let running =
                    spawn(&mut login.asking(kubectl, "--parallelism 1 --require-all -o json", OUTLASTS_THE_LOGIN));
                eventually("a pod is entered", || !world.entered_pods().is_empty());
                end_the_login(&world, &login);
                let ended = running.end();
                let answers = json(&ended.out)["results"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["containers"][0]["log"].clone())
                    .collect::<Value>();
                assert!(ended.code == Some(0) && answers == json!(["done\n", "done\n", "done\n"]), "{ended:#?}");
                assert!(was_renewed(&login));
            });
        }
    });
}
