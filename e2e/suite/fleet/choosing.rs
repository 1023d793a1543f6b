//! The ways of choosing pods that `run` and `exec` share, and of reading their answers.

use std::fs;

use serde_json::{Value, json};

use super::Spaces;
use crate::world::{World, eventually, image, items, plugin::json, text};

#[test]
fn one_command_finds_a_file_in_a_root_app_a_restricted_one_and_one_that_shares_its_processes() {
    let spaces = Spaces::new(3);
    let app = |name: &str, context: Value| {
        let script = "umask 077; touch /tmp/log4j.jar; exec sleep 3600";
        json!({"name": name, "image": image(), "command": ["sh", "-c", script], "securityContext": context})
    };
    let restricted = json!({
        "runAsUser": 1000, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let sidecar = json!({"name": "proxy", "image": image(), "command": ["sleep", "3600"]});
    let specs = [
        json!({"containers": [app("shop", json!(null))]}),
        json!({"containers": [app("pay", restricted)]}),
        json!({"containers": [app("search", json!({"runAsUser": 7})), sidecar], "shareProcessNamespace": true}),
    ];
    spaces.worlds[1].enforce("restricted");
    for (world, mut spec) in spaces.worlds.iter().zip(specs) {
        spec["terminationGracePeriodSeconds"] = 0.into();
        spaces.create_pod(world, "web-0", spec);
    }
    spaces.worlds.iter().for_each(|world| _ = world.running_pods(1));
    let inherit = format!("--image {} --inherit SecurityContext", image());
    let ways = [format!("run {inherit}"), format!("run --local {inherit}"), format!("exec {inherit}"), "exec".into()];
    let script = "cd $TARGET_ROOT/ && find tmp -name 'log4j*'";
    let runs = ways.map(|way| spaces.start(&format!("{way} -A -l OURS --expect-same -o json --sh"), &[script]));
    for out in runs.map(|running| running.end().fails(0, "1 container was not asked")) {
        assert_eq!(spaces.outcomes(&out), ["0/web-0 Succeeded", "1/web-0 Succeeded", "2/web-0 Succeeded"]);
        assert_eq!(out.matches(r#""tmp/log4j.jar\n""#).count(), 3, "{out}");
    }
}

#[test]
fn pods_of_one_name_stay_apart_in_files_and_a_forbidden_namespace_holds_up_no_other() {
    let (spaces, folder) = (Spaces::new(2), tempfile::tempdir().unwrap());
    let [first, second] = [0, 1].map(|index| &spaces.worlds[index]);
    (0..4).for_each(|number| spaces.create_pod(first, &format!("web-{number}"), json!({})));
    first.running_pods(4);
    spaces.create_pod(second, "web-0", json!({}));
    second.running_pods(1);
    let (out, names) = (folder.path().display(), [first, second].map(|it| format!("{}/web-0", it.namespace)));
    spaces.plugin(&format!("exec --namespace-selector OURS pod/web-0 --output-dir {out} -- hostname -i")).succeeds();
    spaces.plugin(&format!("cp --namespace-selector OURS pod/web-0 /etc/hosts {out}")).succeeds();
    let file = |name: String| fs::read_to_string(folder.path().join(name)).unwrap();
    for (name, world) in names.iter().zip([first, second]) {
        let address = text(&world.pod("web-0")["status"]["podIP"]).to_owned();
        assert!(file(format!("{name}.out")).trim() == address && file(format!("{name}/hosts")).contains(&address));
        assert!(file("SHA256SUMS".into()).contains(&format!("  {name}.out\n")));
    }
    let same = spaces.start("exec -A -l OURS --mask-pod --expect-same --sh", &["echo $(hostname) $(hostname -i)"]);
    assert!(same.end().succeeds().contains("\n    <pod> <address>\n"));
    spaces.plugin("exec -A -l OURS --expect-same -- hostname").fails(1, "gave 4 answers");

    let user = &spaces.label;
    let role = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list"]}]});
    first.create_global("/apis/rbac.authorization.k8s.io/v1/clusterroles", role);
    let binding =
        json!({"roleRef": {"kind": "ClusterRole", "name": user}, "subjects": [{"kind": "User", "name": user}]});
    first.create_global("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding);
    ["get", "create"].iter().for_each(|verb| second.grant(user, verb, "pods/exec"));
    let out = spaces
        .plugin(&format!("exec -A -l OURS --as {user} --parallelism 1 -- true"))
        .fails(1, "1 pod succeeded, 4 failed");
    assert!(out.contains("4 pods failed (Forbidden)"), "{out}");
}

#[test]
fn a_service_a_custom_kind_a_node_and_a_share_each_choose_their_pods() {
    let world = World::without_ejob();
    let group = format!("{}.example.com", world.namespace);
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let short = world.namespace.replace('-', "");
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("clones.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Clone", "plural": "clones", "shortNames": [short]},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    world.kubectl(&["create", "-f", "-"], &definition.to_string()).unwrap();
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}, "template": {}});
    let clone =
        json!({"apiVersion": format!("{group}/v1"), "kind": "Clone", "metadata": {"name": "web"}, "spec": spec});
    let mut owner =
        eventually("it is served", || world.api.try_call("POST", &world.path(&format!("{group}/v1/clones")), &clone));
    owner = json!({"apiVersion": owner["apiVersion"], "kind": "Clone", "name": "web", "uid": owner["metadata"]["uid"], "controller": true});
    world.create_pod("web-0", json!({"metadata": {"ownerReferences": [owner]}}));
    world.create_pod("web-1", json!({}));
    world.create_pod("db-0", json!({"metadata": {"labels": {"app": "db"}}}));
    let node = text(&world.running_pods(3)[0]["spec"]["nodeName"]).to_owned();
    for (name, selector) in [("web", json!({"app": "web"})), ("outside", json!(null))] {
        let spec = json!({"selector": selector, "clusterIP": "None"});
        world.api.create(&world.path("services"), json!({"metadata": {"name": name}, "spec": spec}));
    }
    let asked = |words: &str| {
        let data = json(&world.plugin(&format!("exec {words} -o json -- true")).succeeds());
        Vec::from_iter(items(&data["results"]).iter().map(|it| text(&it["pod"]))).join(" ")
    };
    assert_eq!(
        ["svc/web", &format!("{short}/web"), &format!("clones.{group}/web")].map(asked),
        ["web-0 web-1", "web-0", "web-0"]
    );
    assert_eq!(asked(&format!("--node {node} -l app=db")), "db-0");
    assert_eq!(asked("--all-pods --replicas 34%").split(' ').count(), 2);
    for (words, cause) in [
        ("svc/outside", "service outside has no selector"),
        ("nonsense/web", "has no kind nonsense"),
        (&format!("--node {node},typo"), "is on typo"),
        ("svc/web --mask (", "unclosed group"),
        ("svc/web -A", "in one namespace only"),
    ] {
        world.plugin(&format!("exec {words} -- true")).fails(2, cause);
    }
    world.kubectl(&["delete", "--wait=false", "-f", "-"], &definition.to_string()).unwrap();
}
