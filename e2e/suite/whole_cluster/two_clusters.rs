//! `--context`, repeated: this cluster and a second one that the test starts.

use std::{
    fs,
    io::{BufRead, BufReader},
    net::TcpListener,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
};

use serde_json::{Value, json};

use crate::world::{
    World, api, eventually, items,
    plugin::{self, json, spawn},
    pods::template,
    run, text,
};

/// It lasts until its standard input is closed.
struct SecondCluster(Child);

impl Drop for SecondCluster {
    fn drop(&mut self) {
        self.0.stdin.take();
        _ = self.0.wait();
    }
}

/// Also returns its kubeconfig.
fn second_cluster() -> (SecondCluster, Value) {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/with-cluster"));
    command.args(["sh", "-c", r#"echo "$KUBECONFIG"; cat"#]).stdin(Stdio::piped()).stdout(Stdio::piped());
    command.env_remove("KIND_WORKERS");
    let mut cluster = SecondCluster(command.spawn().unwrap());
    let path = BufReader::new(cluster.0.stdout.as_mut().unwrap()).lines().next().expect("it starts").unwrap();
    let mut config: Value = serde_saphyr::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    if let Some(lab) = Path::new(&path).parent().filter(|folder| folder.ends_with("lab")) {
        config["clusters"][0]["cluster"]["server"] = bridge(lab.into()).into();
    }
    (cluster, config)
}

/// A lab has a network of its own. Returns an address in ours that leads to its API server.
fn bridge(lab: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for stream in listener.incoming().flatten().map(OwnedFd::from) {
            let mut carry = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/lab"));
            carry.args(["exec", "bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/443; cat <&3 & cat >&3; kill $!"]);
            carry.env("LAB_STATE", &lab).stdin(stream.try_clone().unwrap()).stdout(stream).stderr(Stdio::null());
            thread::spawn(move || carry.status());
        }
    });
    address
}

#[test]
fn two_clusters_give_one_answer_and_those_that_hang_or_refuse_the_login_are_named() {
    let (world, folder) = (World::alone_without_ejob(), tempfile::tempdir().unwrap());
    let ((_second, theirs), ours) = (second_cluster(), json!(api::kubeconfig()));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let hanging = json!({"server": format!("http://{}", silent.local_addr().unwrap())});
    let [our_cluster, our_user] = [&ours["clusters"][0]["cluster"], &ours["users"][0]["user"]];
    let contexts = [
        ("here", our_cluster, our_user, &*world.namespace),
        ("here-again", our_cluster, our_user, &world.namespace),
        ("arn:aws/there", &theirs["clusters"][0]["cluster"], &theirs["users"][0]["user"], "default"),
        ("hangs", &hanging, &json!({}), "default"),
        ("expired", our_cluster, &json!({"token": "expired"}), "default"),
    ];
    let config = json!({
        "apiVersion": "v1", "kind": "Config",
        "clusters": contexts.map(|(name, cluster, ..)| json!({"name": name, "cluster": cluster})),
        "users": contexts.map(|(name, _, user, _)| json!({"name": name, "user": user})),
        "contexts": contexts.map(|(name, .., namespace)| json!({"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}})),
    });
    let path = folder.path().join("kubeconfig");
    fs::write(&path, config.to_string()).unwrap();
    let there = |words: &str, input: &str| {
        let mut kubectl = Command::new("kubectl");
        run(kubectl.env("KUBECONFIG", &path).arg("--context=arn:aws/there").args(words.split(' ')), input)
            .status
            .success()
    };
    let pod = template(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web-0"}}));
    eventually("the second cluster takes a pod", || there("create -f -", &pod.to_string()));
    world.running_pod("web-0", json!({}));
    assert!(there("wait pod/web-0 --for condition=Ready --timeout 100s", ""));
    let ask = |words: &str| {
        let mut command = plugin::command();
        command.env("KUBECONFIG", &path).current_dir(&folder).args(words.split(' '));
        spawn(&mut command).end()
    };

    // On a busy machine, a cluster that is well can miss the default of 5 s.
    let both = "-l app=web --context here --context arn:aws/there --request-timeout 15s";
    let out = ask(&format!("exec {both} --context here-again --expect-same -- hostname")).succeeds();
    assert!(
        out.starts_with(&format!("2 pods said: arn:aws/there/default/web-0, here/{}/web-0\n", world.namespace)),
        "{out}"
    );
    assert!(ask(&format!("exec {both} --replicas 1 -- true")).succeeds().starts_with("1 pod said"));
    ask(&format!("cp {both} /etc/hostname out")).succeeds();
    assert!(folder.path().join("out/arn%3Aaws%2Fthere/default/web-0/hostname").exists());

    let ended = ask(&format!("exec {both} --context hangs --context expired -o json -- hostname"));
    let data = json(&ended.fails(1, "2 pods succeeded"));
    let named = |list: &str| Vec::from_iter(items(&data[list]).iter().map(|it| text(&it["context"])));
    assert_eq!([named("results"), named("unreachable")], [["arn:aws/there", "here"], ["hangs", "expired"]]);
    assert_eq!(data["reason"], "ClusterUnreachable");
    let by_default = ask("exec -l app=web --context hangs --context expired -- true");
    assert!(by_default.code != Some(0) && by_default.err.contains("no answer within 5s"), "{by_default:#?}");
    ask(&format!("run {both} -- true")).fails(2, "only exec, cp, put and shell");
    ask(&format!("--context hangs exec {both} -- true")).fails(2, "every --context after");
}
