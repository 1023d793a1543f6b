//! Health, metrics and logs.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::world::{World, chart, eventually, name, run, shell};

#[test]
fn the_leader_counts_what_happens_and_the_standby_is_ready() {
    let world = World::new();
    world.running_pod("web", json!({}));
    world.run(json!({"ttlSecondsAfterFinished": 600}), shell("exit 1")).ends(json!({"failed": 1}));
    let expiring =
        world.create_job(world.manifest("other", json!({"replicas": 0, "ttlSecondsAfterFinished": 0}), json!({})));
    eventually("the other job has expired", || world.api.is_gone(&expiring.path));

    let (leader, pods) = (chart::leader(&world.api), chart::pods(&world.api));
    assert_eq!(pods.len(), 2);
    for pod in pods.iter().map(name) {
        let fetch = |page| chart::fetch(&world.api, pod, page).unwrap();
        assert_eq!((fetch("healthz"), fetch("readyz")), ("ok\n".into(), "ok\n".into()));
        assert!(fetch("metrics").contains(&format!("\nejob_leader {}\n", u8::from(pod == leader))));
    }
    for series in [
        r#"ejob_jobs{phase="Failed"}"#,
        r#"ejob_pods_total{outcome="Failed",reason="Error"}"#,
        "ejob_injection_duration_seconds_count",
        "ejob_api_requests_total",
        r#"ejob_ttl_lateness_seconds_count{kind="ephemeraljobs.apps.kruise.io"}"#,
    ] {
        eventually(&format!("{series} is above 0"), || {
            let metrics = chart::fetch(&world.api, &leader, "metrics")?;
            assert!(!metrics.contains(&world.namespace) && !metrics.contains("\"web"), "{metrics}");
            let value = metrics.lines().find_map(|line| line.strip_prefix(series)?.trim().parse::<u64>().ok());
            value.filter(|value| *value > 0).ok_or(metrics)
        });
    }
}

#[test]
fn json_logs_are_one_object_a_line() {
    let mut world = World::without_operator();
    world.operator.flags.push("--log-format=json".into());
    world.operator.start();
    world.run(json!({"replicas": 0}), json!({})).ends(json!({"phase": "Succeeded"}));
    assert!(world.operator.terminate().success());
    let lines: Vec<Value> = world.operator.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let end = lines.iter().find(|line| line["reason"] == "Completed").unwrap();
    assert_eq!((&end["level"], &end["job"]), (&json!("INFO"), &json!(format!("{}/job", world.namespace))));
    assert!(end["message"].is_string() && end["timestamp"].is_string());
}

#[test]
fn a_port_that_is_taken_is_named_and_is_fatal_only_if_it_was_asked_for() {
    let mut world = World::without_operator();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let output = run(crate::world::operator::command().args(["--listen", &address]), "");
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(&address) && said.contains("--listen"), "{said}");

    // If this fails, the port is taken all the same.
    let _default = TcpListener::bind("127.0.0.1:9781");
    world.operator.flags.retain(|flag| !flag.starts_with("--listen"));
    world.operator.may_warn("cannot serve health and metrics");
    world.operator.start();
    assert!(world.operator.log().contains("cannot serve health and metrics on 127.0.0.1:9781"));
}
