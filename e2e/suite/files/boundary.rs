//! Who gets a job's files, with users who have only the rights that are given here.

use serde_json::{Value, json};

use super::{Installation, read, saved, sha256};
use crate::world::{World, chart, eventually, image, kubectl, merge, shell, text};

const DUMP: &str = "the-apps-password";

/// `user` may read and create jobs here, and use this recipe.
fn trust(world: &World, user: &str, recipe: &str) {
    let rules = json!([
        {"apiGroups": ["ejob.dev"], "resources": ["ephemeraljobs", "ephemeraljobresults"], "verbs": ["get", "list", "watch", "create"]},
        {"apiGroups": ["ejob.dev"], "resources": ["ephemeraljobrecipes"], "resourceNames": [recipe], "verbs": ["use"]},
    ]);
    world
        .api
        .create(&world.path("rbac.authorization.k8s.io/v1/roles"), json!({"metadata": {"name": user}, "rules": rules}));
    world.kubectl(&["create", "rolebinding", user, "--role", user, "--user", user], "").unwrap();
    eventually("the role is in force", || world.api.may(user, &world.namespace, "get", "ephemeraljobs.ejob.dev"));
}

#[test]
fn only_who_could_run_a_job_gets_its_files() {
    let world = World::without_operator();
    let (installation, elsewhere, recipe) =
        (Installation::serving(&world, json!({})), world.beside(), &world.namespace);
    let pod = world.running_pod("web", json!({}));
    let container =
        merge(json!({"name": "dump", "image": image()}), shell(&format!(r#"echo {DUMP} >"$EJOB_FILES/dump""#)));
    world.create_recipe(json!({"job": {"files": {}, "template": {"ephemeralContainers": [container]}}}));
    for (place, user, recipe) in
        [(&world, "dev", &**recipe), (&world, "other", "find-file"), (&elsewhere, "stranger", recipe)]
    {
        trust(place, user, recipe);
    }
    world.grant("stranger", "get", "ephemeraljobs.ejob.dev");
    world.grant("stranger", "list", "ephemeraljobresults.ejob.dev");
    world.create_as_dev(&world.recipe_job("job", json!({}))).unwrap();
    let job = world.job("job");
    job.ends(json!({"succeeded": 1}));

    let folder = tempfile::tempdir().unwrap();
    let download =
        |user: &str| world.plugin(&format!("files job --as {user} --output-dir {}/{user}", folder.path().display()));
    download("dev").succeeds();
    assert_eq!(read(folder.path(), "dev/web/dump"), format!("{DUMP}\n"));
    eventually("an event says who did", || {
        world.events().iter().any(|(reason, note)| reason == "FileDownloaded" && note.starts_with("dev downloads"))
    });
    let without_use = json!([{"op": "remove", "path": "/rules/1"}]).to_string();
    world.kubectl(&["patch", "role", "dev", "--type=json", "--patch", &without_use], "").unwrap();
    eventually("the right has gone", || {
        world
            .create_as_dev(&world.recipe_job("again", json!({"paused": true})))
            .is_err_and(|it| it.contains("to use recipe"))
    });
    std::fs::remove_file(folder.path().join("dev/web/dump")).unwrap();
    for user in ["other", "stranger", "dev"] {
        download(user).fails(2, &format!("you need the right to use recipe {recipe}"));
    }
    assert!(saved(folder.path()).is_empty());

    // From here on the requests are made by hand, and a pod presents them at the operator's port.
    let ask_for = |user: &str, name: &str, change: Value| {
        let spec = json!({
            "namespace": world.namespace, "job": "job", "jobUid": job.uid, "recipe": recipe, "user": user, "secretSha256": sha256("secret"),
        });
        let metadata = json!({"name": format!("{recipe}-{name}")});
        let object = json!({"apiVersion": "ejob.dev/v1alpha1", "kind": "EphemeralJobDownload", "metadata": metadata, "spec": merge(spec, change)});
        kubectl(&["--as", user, "create", "-f", "-"], &object.to_string())
    };
    let (address, uid) = (text(&installation.pod()["status"]["podIP"]).to_owned(), text(&pod["metadata"]["uid"]));
    let fetch = |name: &str, pod: &str, secret: &str| {
        let url = format!("http://{address}:8081/downloads/{recipe}-{name}/{pod}/{}", sha256("dump"));
        let header = format!("x-ejob-secret: {secret}");
        world
            .kubectl(&["exec", "web", "-c", "app", "--", "wget", "-qO-", "--header", &header, &url], "")
            .unwrap_or_else(|it| it)
    };
    trust(&world, "allowed", recipe);
    ask_for("allowed", "true", json!({})).unwrap();
    assert_eq!(fetch("true", uid, "secret"), format!("{DUMP}\n"));
    ask_for("other", "by-another-recipe", json!({"recipe": "find-file"})).unwrap();
    ask_for("stranger", "by-another-namespace", json!({"namespace": elsewhere.namespace})).unwrap();
    for (name, pod, secret, code) in [
        ("true", uid, "guess", "403"),
        ("true", uid, &sha256("secret"), "403"),
        ("true", &format!("..%2F{}%2F{uid}", job.uid), "secret", "403"),
        ("unknown", uid, "secret", "403"),
        ("by-another-recipe", uid, "secret", "403"),
        // This operator may not read jobs there.
        ("by-another-namespace", uid, "secret", "503"),
    ] {
        let answer = fetch(name, pod, secret);
        assert!(answer.contains(code) && !answer.contains(DUMP), "{name} {pod} {secret}: {answer}");
    }
    for (user, change, cause) in [
        ("allowed", json!({"user": "dev"}), "can only be the creator's user name"),
        ("allowed", json!({"recipe": ""}), "you need the rights to patch pods/ephemeralcontainers"),
        ("allowed", json!({"namespace": ""}), "in all namespaces"),
    ] {
        let answer = ask_for(user, "refused", change);
        assert!(answer.as_ref().is_err_and(|error| error.contains(cause)), "{answer:?}");
    }

    // Every such request gets as far as the policy, which the first shows.
    let as_operator = |container: &str| {
        world.kubectl(&["--as", &installation.account(), "exec", "web", "-c", container, "--", "true"], "").unwrap_err()
    };
    assert!(as_operator("app").contains("may exec only in containers named ejob-files-"), "{}", as_operator("app"));
    assert!(!installation.log().contains(DUMP) && !installation.log().contains("secret"));
}

#[test]
fn files_of_a_command_of_ones_own_take_the_right_to_read_logs() {
    let world = World::without_operator();
    world.grant("dev", "create", "ephemeraljobs.ejob.dev");
    world.grant("dev", "patch", "pods/ephemeralcontainers");
    let refusal = world.create_as_dev(&world.manifest("job", json!({"files": {}}), json!({}))).unwrap_err();
    assert!(refusal.contains("you need the right to get pods/log"), "{refusal}");
}

#[test]
fn with_require_author_a_job_that_names_none_is_refused() {
    let world = World::with_process();
    let values = json!({"apiGroup": "ejob.dev", "admissionPolicy": {"requireAuthor": true}});
    let rendered = chart::render(&world.namespace, &values, &["author-policy"]);
    let [policy, binding]: [Value; 2] = serde_saphyr::from_multiple(&rendered).unwrap().try_into().unwrap();
    // Other tests share the cluster.
    let here = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": world.namespace}},
        "resourceRules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"], "scope": "Namespaced"}],
    });
    let binding = merge(binding, json!({"spec": {"policyName": world.namespace, "matchResources": here}}));
    world.create_global("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies", policy);
    world.create_global("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings", binding);
    world.running_pod("web", json!({}));
    let (path, job) = (format!("{}?dryRun=All", world.jobs_path()), world.manifest("job", json!({}), json!({})));
    eventually("a job with no author is refused", || {
        world
            .api
            .try_call("POST", &path, &job)
            .is_err_and(|error| error.contains("needs the annotation ejob.dev/author"))
    });
    world.ask("-l app=web", "true").succeeds();
}
