//! A trigger under faults: its pods go bad, come back, are relabelled and replaced, and its jobs are deleted.

mod pods;
mod referee;

use std::{sync::Arc, time::Duration};

use clap::Parser;
use ejob::operator::{Options, TriggerFlags, Triggers};
use fastrand::Rng;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use self::{pods::Truth, referee::Limits};
use crate::{
    network::Faults,
    operators::{Deployment, Operators},
    server::{Kind, Server},
    world::{World, millis, text},
};

const NAME: &str = "trigger";
/// Longer than a watch can hang, and than a job is looked for.
const AFTERMATH: Duration = Duration::from_secs(4000);

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    triggers: TriggerFlags,
}

fn flags() -> Flags {
    Flags::parse_from(["operator", "--api-group=ejob.dev", "--trigger-min-cooldown=0"])
}

pub async fn start() -> Option<Triggers> {
    flags().triggers.start().await.unwrap()
}

/// What came about, or the first thing that the operators did wrong; and the trace.
pub fn play(seed: u64, trace: bool) -> (Result<Vec<String>, String>, Vec<String>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let rng = &mut Rng::with_seed(seed);
        let (call_percent, watch_percent) = rng.choice([(0, 0), (0, 30), (10, 10), (30, 0), (30, 30)]).unwrap();
        let (crash, is_calm) = (Arc::default(), call_percent + watch_percent == 0);
        let faults = Faults { call_percent, watch_percent, crash: Arc::clone(&crash), ..Faults::default() };
        let (world, mut truth) = (World::new(seed, faults, trace), Truth::default());
        let limits = Limits {
            cooldown: rng.choice([0, 5, 30, 600]).unwrap(),
            per_pod: rng.usize(1..6),
            per_hour: rng.choice([1, 2, 4, 50]).unwrap(),
        };
        world.step(|it| {
            it.server.page_size = Some(2);
            install(&mut it.server, limits, rng.u32(..3));
            pods::NAMES.iter().for_each(|name| pods::create(&mut it.server, name, true));
        });

        // An election's renewals would be most of a long run's requests.
        let elects = rng.u32(..5) == 0;
        let skews = rng.choice([vec![], vec![1000, -1000], vec![0, 2000], vec![-2000, 0]]).unwrap();
        let mut operators =
            Operators::deploy(&world, flags().options, Deployment { elects, skews, only_triggers: true });
        sleep(Duration::from_secs(2)).await;
        for _ in 0..rng.u32(10..60) {
            let longest = if elects || rng.u32(..3) > 0 { 30_000 } else { 1_190_000 };
            let pause = millis(rng.choice([10, 60, 300, 2_500, 2_500, 4_900, 9_000, longest]).unwrap());
            let crashed = timeout(pause, crash.notified()).await.is_ok();
            if crashed || !is_calm && rng.u32(..10) == 0 {
                // For a while, two operators take themselves for the leader.
                let (old, overlap) = (operators.replace_leader(100), if crashed { 0 } else { rng.u64(..120_000) });
                tokio::spawn(async move {
                    sleep(millis(overlap)).await;
                    old.kill();
                });
            }
            world.step(|it| happen(&mut it.server, &mut truth, is_calm, rng));
        }
        world.step(|it| (it.faults.call_percent, it.faults.watch_percent) = (0, 0));
        sleep(if watch_percent > 0 && !elects { AFTERMATH } else { Duration::from_secs(200) }).await;
        world.step(|it| {
            let has_caught_up = watch_percent == 0 || !elects;
            let check = || referee::check(&it.server, &truth, limits, is_calm, has_caught_up);
            (it.referee.complaint().map_or_else(check, Err), it.trace.take().unwrap_or_default())
        })
    })
}

fn install(server: &mut Server, limits: Limits, healthy_pods: u32) {
    let mut create = |kind, name: &str, spec: Value| {
        let metadata = json!({"name": name, "annotations": {"ejob.dev/author": "admin"}});
        server.create(kind, json!({"metadata": metadata, "spec": spec})).unwrap();
    };
    for name in ["ephemeraljobs.ejob.dev", "ephemeraljobtriggers.ejob.dev"] {
        create(Kind::Policy, name, json!({"variables": [{"name": "recipe", "expression": ""}]}));
        create(Kind::Binding, name, json!({"policyName": name, "validationActions": ["Deny"]}));
    }
    create(
        Kind::Recipe,
        "look",
        json!({"job": {"template": {"ephemeralContainers": [{"name": "look", "image": "i"}]}}}),
    );
    let spec = json!({
        "selector": {"matchLabels": {"app": "web"}},
        "when": {"notReady": {"forSeconds": pods::NOT_READY_SECONDS}, "livenessFailing": {}, "restarted": {}},
        "recipe": {"name": "look"},
        "healthyPods": healthy_pods,
        "limits": {"cooldownSeconds": limits.cooldown, "perPod": limits.per_pod, "perHour": limits.per_hour},
    });
    create(Kind::Trigger, NAME, spec);
}

fn happen(server: &mut Server, truth: &mut Truth, is_calm: bool, rng: &mut Rng) {
    match rng.u32(..20) {
        0..=2 => {
            let jobs =
                Vec::from_iter(server.all(Kind::FiredJob).map(|job| text(&job.value["metadata"]["name"]).to_owned()));
            jobs.iter().for_each(|job| _ = server.delete(Kind::FiredJob, job, &Value::Null));
        }
        3 => {
            let suspend = rng.u32(..4) == 0;
            _ = server.update(Kind::Trigger, NAME, |trigger| {
                trigger["spec"]["suspend"] = suspend.into();
                Ok(())
            });
        }
        _ => truth.change_a_pod(server, is_calm, rng),
    }
}
