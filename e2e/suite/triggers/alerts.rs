//! A real Alertmanager, and requests that are not its.

use std::{
    fs,
    net::TcpListener,
    process::{Command, Stdio},
};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::world_with_a_recipe;
use crate::world::{Process, World, eventually, merge, run};

const TOKEN: &str = "the-token-for-alerts";

fn free_address() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

/// The status of the answer, or 0 if none comes.
fn post(world: &World, url: &str, token: &str, body: String) -> u16 {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(url).bearer_auth(token).header("content-type", "application/json").body(body);
    world.api.runtime.block_on(async { request.send().await }).map_or(0, |answer| answer.status().as_u16())
}

fn answered_200(world: &World, metrics: &str) -> u32 {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let text = world
        .api
        .runtime
        .block_on(async { client.get(format!("http://{metrics}/metrics")).send().await?.text().await });
    let text = text.unwrap();
    let count = text.lines().find_map(|line| line.strip_prefix(r#"ejob_alert_requests_total{code="200"} "#));
    count.map_or(0, |count| count.parse().unwrap())
}

#[test]
fn alertmanager_fires_a_trigger_once_and_nothing_else_does() {
    let (mut world, folder) = (world_with_a_recipe(), tempfile::tempdir().unwrap());
    let ([webhook, metrics, manager], token_file) = ([(); 3].map(|()| free_address()), folder.path().join("token"));
    fs::write(&token_file, format!("{TOKEN}\n")).unwrap();
    world.operator.flags.retain(|flag| flag != "--listen=off");
    world.operator.flags.extend([
        format!("--alerts-token-file={}", token_file.display()),
        format!("--alerts-listen={webhook}"),
        format!("--listen={metrics}"),
    ]);
    world.operator.start();
    world.create_patients(&["web-0", "web-1"]);
    world.running_pod("db", json!({"metadata": {"labels": {"app": "db"}}}));
    world.create_trigger(json!({"when": {"alert": {"name": "Slow"}}}));
    world.trigger_is("Watching");

    let url = format!("http://{webhook}/alerts");
    let receiver = json!({"url": url, "http_config": {"authorization": {"credentials_file": token_file}}});
    let config = json!({
        "route": {"receiver": "ejob", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"},
        "receivers": [{"name": "ejob", "webhook_configs": [receiver]}],
    });
    fs::write(folder.path().join("alertmanager.yml"), config.to_string()).unwrap();
    let tool = concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/tool");
    let program = run(Command::new(tool).args(["prometheus-alertmanager", "deb:prometheus-alertmanager"]), "").stdout;
    // Debian's reads its templates from /usr/share. In a mount namespace of its own, it finds its package's there.
    let with_its_templates = r#"mount --bind "${0%/bin/*}/share" /usr/share && exec "$0" "$@""#;
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        with_its_templates,
        String::from_utf8(program).unwrap().trim(),
    ]);
    command.current_dir(&folder).args([
        "--config.file=alertmanager.yml",
        "--storage.path=.",
        "--cluster.listen-address=",
    ]);
    let _alertmanager =
        Process(command.arg(format!("--web.listen-address={manager}")).stderr(Stdio::inherit()).spawn().unwrap());

    let alert = |pod: &str, change: Value| {
        let labels = json!({"alertname": "Slow", "namespace": world.namespace, "pod": pod, "container": "$(id)"});
        merge(json!({"status": "firing", "labels": labels, "startsAt": Timestamp::now()}), change)
    };
    let tell = |alert: &Value| post(&world, &format!("http://{manager}/api/v2/alerts"), "", json!([alert]).to_string());
    let firing = alert("web-0", json!({}));
    eventually("Alertmanager takes the alert", || tell(&firing) == 200);
    world.trigger_counts(1, 0).ends(json!({"succeeded": 1}));
    eventually("it has repeated the alert", || answered_200(&world, &metrics) >= 3);

    let send = |token: &str, alert: Value| post(&world, &url, token, json!({"alerts": [alert]}).to_string());
    for (token, alert, code) in [
        ("guess", alert("web-1", json!({})), 401),
        (TOKEN, alert("web-1", json!({"status": "resolved"})), 200),
        (TOKEN, alert("web-1", json!({"labels": {"namespace": "other"}})), 200),
        (TOKEN, alert("web-1", json!({"labels": {"alertname": "Other"}})), 200),
        (TOKEN, alert("db", json!({})), 200),
        (TOKEN, alert("web-1", json!({"startsAt": "soon"})), 400),
        (TOKEN, alert("web-1", json!({"annotations": {"text": "x".repeat(1 << 20)}})), 413),
    ] {
        assert_eq!(send(token, alert), code);
    }
    // An answer comes only once the status has what the alert has caused.
    world.trigger_counts(1, 0);
    assert_eq!(send(TOKEN, alert("web-1", json!({}))), 200);
    assert_eq!(world.trigger_status()["fired"], 2);
    assert!(!world.operator.log().contains(TOKEN) && !json!(world.pods()).to_string().contains("$(id)"));
}
