//! The TTL controller under faults: pods, batch Jobs and a custom kind finish, run again, are relabelled and replaced.

mod referee;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use clap::Parser;
use ejob::operator::Options;
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use self::referee::{FAILED, FINISHED, Record};
use crate::{
    network::Faults,
    operators::{Deployment, Operators},
    server::{Kind, Server},
    world::{World, millis},
};

/// Longer than the longest backoff.
const AFTERMATH: Duration = Duration::from_secs(340);
const KINDS: [Kind; 3] = [Kind::Pod, Kind::BatchJob, Kind::Run];

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

/// How many objects the operator deleted, or the first thing that it did wrong; and the trace.
pub fn play(seed: u64, trace: bool) -> (Result<usize, String>, Vec<String>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let rng = &mut Rng::with_seed(seed);
        let (call_percent, watch_percent) = rng.choice([(0, 0), (0, 30), (10, 10), (30, 30)]).unwrap();
        let crash = Arc::default();
        let world = World::new(
            seed,
            Faults { call_percent, watch_percent, crash: Arc::clone(&crash), ..Faults::default() },
            trace,
        );
        let mut record = Record {
            is_calm: call_percent + watch_percent == 0,
            is_dry_run: rng.u32(..20) == 0,
            by_others: BTreeSet::new(),
        };
        let flags = "operator --ttl-kind=pods --ttl-kind=jobs.batch \
            --ttl-kind=runs.example.com:succeeded=Complete,failed=Failed";
        let options = Flags::parse_from(flags.split(' ').chain(record.is_dry_run.then_some("--ttl-dry-run"))).options;
        world.look().server.page_size = Some(2);
        let namespace = json!({"metadata": {"name": "ns", "labels": labels(rng)}});
        world.step(|it| it.server.create(Kind::Namespace, namespace)).unwrap();

        let mut operators = Operators::deploy(&world, options, Deployment::default());
        for _ in 0..rng.u32(10..50) {
            let crashed = timeout(millis(rng.choice([10, 300, 1500, 3000]).unwrap()), crash.notified()).await.is_ok();
            let deposed = !record.is_calm && rng.u32(..40) == 0;
            if crashed || deposed {
                let old = operators.replace_leader(100);
                if crashed {
                    old.kill();
                }
            }
            world.step(|it| {
                let before = it.server.history.len();
                happen(&mut it.server, rng);
                record.by_others.extend(before..it.server.history.len());
            });
        }
        world.step(|it| (it.faults.call_percent, it.faults.watch_percent) = (0, 0));
        sleep(if record.is_calm { Duration::from_secs(15) } else { AFTERMATH }).await;
        world.step(|it| {
            let verdict = it.referee.complaint().map_or_else(|| record.check(&it.server), Err);
            (verdict, it.trace.take().unwrap_or_default())
        })
    })
}

fn labels(rng: &mut Rng) -> Value {
    let mut label =
        |absent| (rng.u32(..4) >= absent).then(|| rng.choice(["0", "1", "2s", "3", "8", "1h", "never", "soon"]));
    let labels = [(FINISHED, label(2)), (FAILED, label(3))];
    labels.into_iter().filter_map(|(key, value)| Some((key.to_owned(), json!(value??)))).collect()
}

fn status(kind: Kind, now: String, rng: &mut Rng) -> Value {
    let (failed, time) = (rng.bool(), (rng.u32(..10) > 0).then_some(now));
    match (kind, rng.u32(..4) == 0) {
        (Kind::Pod, true) => json!({"phase": "Running", "startTime": time}),
        (Kind::Pod, false) => json!({"phase": if failed { "Failed" } else { "Succeeded" }, "startTime": time}),
        (_, running) => json!({"conditions": [{
            "type": if failed { "Failed" } else { "Complete" },
            "status": if running { "False" } else { "True" },
            "lastTransitionTime": time,
        }]}),
    }
}

fn happen(server: &mut Server, rng: &mut Rng) {
    let (kind, name) = (rng.choice(KINDS).unwrap(), rng.choice(["a", "b"]).unwrap());
    let (labels, status) = (labels(rng), status(kind, server.second(), rng));
    let set = |server: &mut Server, kind, name, field, value: Value| {
        _ = server.update(kind, name, |object| {
            *object.pointer_mut(field).unwrap() = value;
            Ok(())
        });
    };
    match (server.get(kind, name).cloned(), rng.u32(..10)) {
        (_, 0) => set(server, Kind::Namespace, "ns", "/metadata/labels", labels),
        (None, _) | (_, 1) => {
            _ = server.delete(kind, name, &Value::Null);
            let (version, owner) = rng
                .choice([
                    ("batch/v1", "Job"),
                    ("batch/v1", "Job"),
                    ("apps/v1", "ReplicaSet"),
                    ("example.com/v1", "Run"),
                ])
                .unwrap();
            let live = server.get(if owner == "Run" { Kind::Run } else { Kind::BatchJob }, "a");
            let uid = live.map_or(json!("gone"), |live| live["metadata"]["uid"].clone());
            let owners = json!([{
                "apiVersion": version, "kind": owner, "name": "a", "uid": uid, "controller": rng.u32(..3) > 0,
            }]);
            let finalizers = Vec::from_iter((rng.u32(..10) == 0).then_some("example.com/hold"));
            let metadata = json!({"name": name, "labels": labels, "ownerReferences": owners, "finalizers": finalizers});
            let spec = json!({"ttlSecondsAfterFinished": (rng.u32(..4) == 0).then(|| rng.u32(..10))});
            _ = server.create(kind, json!({"metadata": metadata, "spec": spec, "status": status}));
        }
        (_, 2..=5) => set(server, kind, name, "/metadata/labels", labels),
        // A Job that has finished never runs again.
        (Some(job), _) if kind == Kind::BatchJob && referee::finish(kind, &job).is_some() => {}
        _ => set(server, kind, name, "/status", status),
    }
}
