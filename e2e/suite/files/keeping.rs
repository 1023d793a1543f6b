//! From a command's folder to the user's, through the operator's own volume and through S3.

use std::fs;

use serde_json::json;

use super::{
    Installation, await_no_keeper,
    bucket::{Bucket, Gate, SECRET_KEY},
    names, read, saved, sha256,
};
use crate::world::{World, chart, eventually, items, name, plugin::json, setting, shell, text};

#[test]
fn files_outlive_their_pods_and_go_with_their_job() {
    let world = World::without_operator();
    let installation = Installation::serving(&world, json!({}));
    let locked = json!({"runAsUser": 1000, "readOnlyRootFilesystem": true});
    let app = json!({"image": setting("EJOB_E2E_NO_SHELL_IMAGE"), "command": null, "securityContext": locked});
    world.create_pod("locked", json!({"spec": {"containers": [app]}}));
    world.create_pod("shared", json!({"spec": {"shareProcessNamespace": true}}));
    world.running_pods(2);
    let script =
        r#"cd "$EJOB_FILES"; mkdir 'a b'; hostname >'a b/-é*'; : >.empty; seq 300000 >big; [ "$(hostname)" = locked ]"#;
    world.ask("-l app=web --name job --files --inherit SecurityContext", script).fails(1, "1 failed");
    let job = world.job("job");
    assert_eq!([job.outcome("locked"), job.outcome("shared")], ["Succeeded/Completed", "Failed/Error"]);
    await_no_keeper(&world);
    world.kubectl(&["delete", "pods", "--all", "--now"], "").unwrap();

    let folder = tempfile::tempdir().unwrap();
    let download = format!("files job --output-dir {}", folder.path().display());
    assert!(world.plugin(&format!("{download} --pods locked")).succeeds().starts_with("Saved 3 files"));
    world.plugin(&download).fails(1, "from the pods that failed: shared (Error)");
    let listed = json(&world.plugin("files job -o json").out);
    assert_eq!((items(&listed["files"]).len(), saved(folder.path()).len()), (6, 6));
    for file in items(&listed["files"]) {
        let content = read(folder.path(), &format!("{}/{}", text(&file["pod"]), text(&file["name"])));
        assert_eq!((&file["bytes"], &file["sha256"]), (&json!(content.len()), &json!(sha256(content))));
    }
    assert_eq!(read(folder.path(), "shared/a b/-é*"), "shared\n");
    assert_eq!(read(folder.path(), "locked/big"), (1..=300_000).map(|it| format!("{it}\n")).collect::<String>());

    let pod = name(&installation.pod()).to_owned();
    let metrics = world.api.text(&format!("{}:8080/proxy/metrics", installation.home.pod_path(&pod))).unwrap();
    assert!(metrics.contains("ejob_files_collected_total 6\n"), "{metrics}");
    assert!(metrics.contains("ejob_files_downloads_total{code=\"200\"} 6\n"), "{metrics}");
    world.api.delete(&job.path);
    eventually("the files are removed", || installation.log().contains("removed the files of a deleted job"));
    assert!(!installation.log().contains("WARN"));
}

#[test]
fn what_is_past_a_limit_or_is_no_file_fails_the_pod_by_name_and_the_rest_is_kept() {
    let world = World::without_operator();
    let _installation = Installation::serving(&world, json!({"files": {"maxBytesPerJob": "1500Ki"}}));
    let pods = ["0-large", "1-many", "2-odd", "3-late", "4-fits", "5-past-the-job"];
    pods.into_iter().for_each(|pod| _ = world.create_pod(pod, json!({})));
    world.running_pods(pods.len());
    let script = r#"cd "$EJOB_FILES"; echo ok >0-ok; case $(hostname) in
        *large) head -c 1100000 /dev/zero >large ;;
        *many) seq 10000 | xargs touch ;;
        *odd) mkfifo fifo; ln -s /dev/zero endless; ln -s / root; ln -s /proc/self/status proc; touch "$(printf 'a\nb')" ;;
        *late) sleep 600 ;;
        *) head -c 1000000 /dev/zero >zeros ;;
        esac"#;
    let spec = json!({"files": {"maxBytes": "1Mi"}, "podTimeoutSeconds": 8, "parallelism": 6});
    let job = world.run(spec, shell(script));
    job.ends(json!({"succeeded": 1, "failed": 5}));
    for (pod, kept, causes) in [
        ("0-large", 1, &["large (1.0 MiB would take the pod past files.maxBytes, which is 1Mi)"][..]),
        ("1-many", 100, &["too many entries"]),
        ("2-odd", 1, &["no control character", "endless (it is not a regular file", "more"]),
    ] {
        let result = job.result(pod);
        assert_eq!((&*job.outcome(pod), names(&result).len()), ("Failed/FilesNotCollected", kept), "{result}");
        assert!(causes.iter().all(|cause| text(&result["message"]).contains(cause)), "{result}");
    }
    assert_eq!((&*job.outcome("3-late"), names(&job.result("3-late"))), ("Failed/PodTimeout", vec!["0-ok"]));
    let messages = [job.result(pods[4]), job.result(pods[5])].map(|it| text(&it["message"]).to_owned()).concat();
    assert_eq!(messages.matches("past the operator's limit, which is 1500Ki").count(), 1, "{messages}");
    await_no_keeper(&world);
}

#[test]
fn a_download_from_s3_carries_on_where_it_broke_and_an_altered_file_is_not_saved() {
    let world = World::without_operator();
    let bucket = Bucket::new(&world);
    let env = bucket.variables().map(|(name, value)| json!({"name": name, "value": value}));
    let values = json!({"files": {"store": format!("s3://{}/dumps", bucket.name)}, "extraEnv": env});
    let installation = Installation::serving(&world, values);
    world.running_pod("web", json!({}));
    let script = r#"cd "$EJOB_FILES"; head -c 6000000 /dev/urandom >dump; echo true >small; sha256sum dump"#;
    let job = world.run(json!({"files": {}, "captureLogs": {}}), shell(script));
    job.ends(json!({"succeeded": 1}));

    bucket.set(Gate::Brittle);
    let key = bucket.keys().into_iter().find(|key| key.ends_with(&sha256("small"))).unwrap();
    bucket.put(&key, b"fake\n".into()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let download = world.plugin(&format!("files job --output-dir {}", folder.path().display()));
    download.fails(1, "web/small: what the store has is not what was collected");
    bucket.await_harm();
    assert_eq!(saved(folder.path()), ["web/dump"]);
    let sum = sha256(fs::read(folder.path().join("web/dump")).unwrap());
    assert_eq!(job.result("web")["containers"][0]["log"], format!("{sum}  dump\n"));
    assert!(!installation.log().contains(SECRET_KEY));
}

#[test]
fn with_no_store_the_job_fails_by_name_before_any_pod_is_entered() {
    let world = World::new();
    world.running_pod("web", json!({}));
    let end = world.run(json!({"files": {}}), json!({})).ends(json!({"reason": "InvalidSpec"}));
    assert!(text(&end["message"]).contains("files.enabled") && world.entered_pods().is_empty(), "{end}");
    assert!(!world.api.may(chart::ACCOUNT, &world.namespace, "create", "pods/exec"));
}
