//! A developer who has only the chart's role, and an administrator who has their own rights.

use serde_json::json;

use super::{answers, spec_running};
use crate::world::{
    World, eventually, image, kubectl, name,
    plugin::{self, json, spawn},
    text,
};

#[test]
fn a_developer_with_no_right_on_pods_lists_runs_and_reads_and_the_admin_sees_who_did() {
    let world = World::new();
    let pods = world.deployment(2);
    world.kubectl(&["exec", name(&pods[0]), "--", "touch", "/tmp/log4j-2.jar"], "").unwrap();
    let dev = |words: &str| world.plugin(&format!("--as dev {words}"));
    assert!(dev("recipes").err.contains("You may use no recipe"));
    world.bind_dev("--clusterrole=ejob-recipe-user");
    assert!(!world.api.may("dev", &world.namespace, "list", "pods"));

    let listed = dev("recipes").succeeds();
    let rows: Vec<_> = listed.lines().map(|row| Vec::from_iter(row.split_whitespace().take(3)).join(" ")).collect();
    assert_eq!(rows, ["NAME PARAMETERS RUNS", "checksum FILE run", "find-file NAME run"]);
    assert!(dev("recipes find-file").succeeds().contains("--set NAME=VALUE"));
    let complete = |words: &str| {
        let line = format!("__complete -- run --as dev -n {} {words}", world.namespace);
        spawn(plugin::command().args(line.split(' '))).end().succeeds()
    };
    assert_eq!([complete("--recipe f"), complete("--recipe checksum --set ")], ["find-file\n:4\n", "FILE=\n:6\n"]);

    let out = dev("run deploy/web --recipe find-file --set NAME=log4j*.jar --name job").succeeds();
    assert!(out.contains(&format!("1 pod said: {}\n    /tmp/log4j-2.jar\n", name(&pods[0]))), "{out}");
    assert_eq!(dev("results job").succeeds(), out);
    assert_eq!(answers(dev("rerun job --replicas 1 -o json")).len(), 1);
    dev("run -l app=web -- id").fails(2, "kubectl ejob recipes lists");
    dev("run deploy/web -- id").fails(2, "you may not run a command of your own");
    let refusal = world.create_as_dev(&world.manifest("raw", json!({}), json!({}))).unwrap_err();
    assert!(refusal.contains("a job without a recipe runs any container"), "{refusal}");

    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "1"});
    let patch = json!({"metadata": {"ownerReferences": [owner]}}).to_string();
    let words = ["--as=dev", "patch", "ephemeraljobs.apps.kruise.io", "job", "--type=merge", "--patch", &patch];
    let refusal = world.kubectl(&words, "").unwrap_err();
    assert!(refusal.contains("you need the right to delete jobs"), "{refusal}");

    let table = world.kubectl(&["get", "ephemeraljobs.apps.kruise.io", "job", "-o", "wide"], "").unwrap();
    assert!(table.split_whitespace().rev().take(2).eq(["dev", "find-file"]), "{table}");
    let said = "2 pods to run in so far; recipe find-file; author dev";
    eventually("the event names both", || world.events().contains(&("Started".into(), said.into())));
    assert!(world.operator.log().contains(said));
}

#[test]
fn a_developers_mistake_is_named_though_they_cannot_see_the_pods() {
    let world = World::new();
    world.running_pod("web", json!({}));
    world.bind_dev("--clusterrole=ejob-recipe-user");
    let dev = |words: &str| world.plugin(&format!("--as dev run --recipe find-file {words}"));
    for (words, cause) in [
        ("-l app=web", "--set NAME: recipe find-file needs a value"),
        ("-l app=web --set NAME=a --set NAEM=b", "--set NAEM: recipe find-file has no such parameter; it has NAME"),
        ("-l app=web --set NAME=a/b", "--set NAME: does not match"),
        ("-l app=web --set NAME=a --parallelism 11", "--parallelism: the recipe allows 10 at most"),
        ("-l app=web --set NAME=a --image mine", "only with its own image"),
        ("-l app=web --set NAME=a --env A=b", "--env cannot go with a recipe"),
        ("-l app=web --set NAME=a --replicas 50%", "needs the right to list pods"),
        ("-l app=web --set NAME=a --local", "forbidden"),
        ("-l app=wbe --set NAME=a", "no pod matches the selector"),
        ("-l app=web --set NAME=a --target typo", "no container of the name"),
    ] {
        let ended = dev(words);
        assert!(ended.code != Some(0) && ended.err.contains(cause), "{words}: {ended:#?}");
    }
    world.plugin("--as dev run -l app=web --recipe dns --set HOST=a").fails(2, "recipes.builtIn installs it");
    assert_eq!(dev("-l app=web --set NAME=a --dry-run").code, Some(0));
    assert!(world.entered_pods().is_empty());
    dev("--pods web,wbe --set NAME=a").fails(1, "no pod that the job may enter is named wbe");
}

#[test]
fn a_cluster_job_needs_the_use_of_its_recipe_in_all_namespaces() {
    let world = World::new();
    world.running_pod("web", json!({"metadata": {"labels": {"only": world.namespace}}}));
    let user = &world.namespace;
    let words = format!("--as {user} run -A -l only={user} --recipe checksum --set FILE=/bin/sh -o json");
    let ask = || spawn(plugin::command().args(words.split(' '))).end();
    let bind = |role: &str| {
        let role_ref = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role});
        let binding = json!({"roleRef": role_ref, "subjects": [{"kind": "User", "name": user}]});
        world.create_global("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding);
        eventually("the role is in force", || world.api.may(user, "", "create", "clusterephemeraljobs.ejob.dev"));
    };
    world.kubectl(&["create", "rolebinding", "here", "--clusterrole=ejob-recipe-user", "--user", user], "").unwrap();
    bind("ejob-cluster-runner");
    ask().fails(2, "you need the right to use recipe checksum in all namespaces");
    kubectl(&["delete", "clusterrolebinding", user], "").unwrap();
    bind("ejob-recipe-user");
    let ended = eventually("the use is in force", || Some(ask()).filter(|it| it.code != Some(2)).ok_or(String::new()));
    let job = text(&json(&ended.out)["job"]).to_owned();
    assert!(answers(ended)[0].ends_with("  /bin/sh\n"));
    kubectl(&["delete", "clusterephemeraljob", job.trim_start_matches("cejob/")], "").unwrap();
}

#[test]
fn with_ones_own_rights_a_file_runs_the_same_as_through_the_operator() {
    let world = World::new();
    ["a", "b", "c"].into_iter().for_each(|pod| _ = world.create_pod(pod, json!({})));
    world.create_pod("closed", json!({"metadata": {"labels": {"closed": "yes"}}}));
    world.running_pods(4);
    let spec = spec_running(r#"printf '%s %s' "$WORD" '$$$$'"#);
    world.create_recipe(spec.clone());
    let saved = world.plugin(&format!("recipes {} -o yaml", world.namespace)).succeeds().replace(&image(), "absent");
    let file = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", saved.replace('\n', "\r\n"))).unwrap();
    let in_file = format!("{} --image {}", file.path().display(), image());
    let word = r#"$(HOME) $$ `id` "; id"#;
    for (how, recipe) in [("run", &world.namespace), ("run --local", &in_file), ("exec --allow-skipped", &in_file)] {
        let ended =
            world.plugin_with(&format!("{how} -l app=web -o json --recipe {recipe} --set"), &[&format!("WORD={word}")]);
        assert!(ended.err.contains("enters only pods with !closed"), "{how}: {ended:#?}");
        assert!(ended.out.contains("the recipe allows 2 pods, so 1 more could not be asked"), "{how}: {ended:#?}");
        assert_eq!(answers(ended), [(); 2].map(|()| format!("{word} $$")), "{how}");
    }
    world.plugin(&format!("exec -l app=web --recipe {in_file}")).fails(1, "1 more could not be asked");
    std::fs::write(&file, saved.replace("$$$$", "$(TARGET_ROOT)")).unwrap();
    world.plugin(&format!("exec -l app=web --recipe {in_file}")).fails(2, "only the kubelet fills in $(TARGET_ROOT)");
    assert!(!world.entered_pods().contains(&"closed".into()));
}
