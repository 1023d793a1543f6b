//! Plays a schedule against the real operator, on a virtual clock.

use std::{sync::Arc, time::Duration};

use ejob::operator::Options;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use crate::{
    kubelet,
    network::{Faults, Sent},
    operators::Operators,
    outage::Begun,
    probes::{self, Sickness},
    referee::{End, Referee},
    schedule::{HOME, Happening, OTHER, PodPlan, STORM, Schedule},
    server::{Change, Kind, add_containers},
    world::{World, millis},
};

/// After the storm, how often the referee looks for a job that is stuck.
const ROUND: Duration = Duration::from_secs(5);
/// For requests that are still on their way when the last job has gone.
const AFTERMATH: Duration = Duration::from_secs(15);

pub struct Played {
    /// How each job ended. The error is the first promise that was broken.
    pub ends: Result<Vec<End>, String>,
    pub calls: Vec<Sent>,
    pub history: Vec<Change>,
    pub trace: Vec<String>,
}

pub fn play(schedule: &Schedule, trace: bool) -> Played {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let world = World::new(schedule.seed, Faults { crash: Arc::default(), ..schedule.faults.clone() }, trace);
        world.look().referee = Referee::new(schedule);
        world.look().server.page_size = Some(4 + schedule.pods.len() / 4);
        for (name, matches) in [(HOME, true), (OTHER, false)] {
            let namespace = json!({"metadata": {"name": name, "labels": {"app": kubelet::app(matches)}}});
            world.step(|it| it.server.create(Kind::Namespace, namespace)).unwrap();
        }
        schedule.pods.iter().for_each(|plan| create(&world, plan));
        let operators = Operators::deploy(&world, Options::default(), schedule.deployment.clone());
        Stage { world: world.clone(), operators }.perform(schedule).await;
        sleep(AFTERMATH).await;
        let state = &mut *world.look();
        Played {
            ends: state.referee.ends(),
            calls: std::mem::take(&mut state.faults.calls),
            history: std::mem::take(&mut state.server.history),
            trace: state.trace.take().unwrap_or_default(),
        }
    })
}

struct Stage {
    world: World,
    operators: Operators,
}

impl Stage {
    /// None if every job has gone, or a promise is broken, as is always the case in the end.
    async fn perform(&mut self, schedule: &Schedule) -> Option<()> {
        for (time, happening) in &schedule.happenings {
            self.wait_until(millis(*time)).await?;
            self.world.note(|| format!("{happening:?}"));
            self.happen(happening.clone());
        }
        self.wait_until(millis(STORM)).await?;
        self.world.step(|it| (it.faults.call_percent, it.faults.watch_percent) = (0, 0));
        for job in schedule.jobs() {
            edit(&self.world, Kind::Job, job, |job| {
                (job["spec"]["paused"], job["spec"]["keep"]) = (false.into(), false.into());
                job["spec"]["parallelism"] = job["spec"]["parallelism"].as_u64().max(Some(1)).into();
            });
        }
        loop {
            self.wait_until(self.world.elapsed() + ROUND).await?;
            self.look_for_stuck_jobs();
        }
    }

    fn look_for_stuck_jobs(&self) {
        let elapsed = self.world.elapsed();
        self.world.step(|it| {
            let (over, lasting): (Vec<_>, Vec<_>) = it.faults.outages.iter().partition(|begun| begun.ends <= elapsed);
            let settled = over.iter().map(|begun| begun.ends).fold(millis(STORM), Duration::max);
            let outages: Vec<_> = lasting.iter().map(|begun| &begun.outage).collect();
            it.referee.check_progress(it.server.now - (elapsed - settled), &outages);
        });
    }

    /// The time counts from the start of the run. None if every job has gone, or a promise is broken.
    async fn wait_until(&mut self, time: Duration) -> Option<()> {
        let (world, crash) = (self.world.clone(), self.world.look().faults.crash.clone());
        while !world.look().referee.is_done() {
            let Some(rest) = time.checked_sub(world.elapsed()).filter(|rest| !rest.is_zero()) else { return Some(()) };
            if timeout(rest.min(ROUND), crash.notified()).await.is_ok() {
                self.happen(Happening::Crash { down_for: 100 });
            }
        }
        None
    }

    fn happen(&mut self, happening: Happening) {
        let world = &self.world;
        match happening {
            Happening::Create(plan) => create(world, &plan),
            Happening::Delete(pod) => delete(world, Kind::Pod, &pod),
            Happening::CreateJob { name, spec } => {
                let namespace =
                    (spec["allNamespaces"].is_null() && spec["namespaceSelector"].is_null()).then_some(HOME);
                let job = json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec});
                world.step(|it| it.server.create(Kind::Job, job)).unwrap();
            }
            Happening::DeleteJob(job) => delete(world, Kind::Job, job),
            Happening::Terminate { pod, grace } => {
                let now = world.now().to_string();
                edit(world, Kind::Pod, &pod, |pod| pod["metadata"]["deletionTimestamp"] = now.into());
                later(world, grace / 2, &pod, |world, pod| edit(world, Kind::Pod, pod, kubelet::kill_containers));
                later(world, grace + 1, &pod, |world, pod| delete(world, Kind::Pod, pod));
            }
            Happening::Evict(pod) => edit(world, Kind::Pod, &pod, |pod| {
                pod["status"]["phase"] = "Failed".into();
                kubelet::kill_containers(pod);
            }),
            Happening::Sicken { pod, lasts } => {
                let uid = world.look().server.get(Kind::Pod, &pod).map(|it| it["metadata"]["uid"].clone());
                tokio::spawn(probes::sicken(world.clone(), pod, uid.unwrap_or_default(), Sickness { after: 0, lasts }));
            }
            Happening::Relabel { pod, matches } => {
                edit(world, Kind::Pod, &pod, |pod| pod["metadata"]["labels"]["app"] = kubelet::app(matches).into());
            }
            Happening::RelabelNamespace { matches } => {
                edit(world, Kind::Namespace, OTHER, |it| {
                    it["metadata"]["labels"]["app"] = kubelet::app(matches).into()
                });
            }
            Happening::RestartApp { pod, down_for, for_memory } => {
                let now = world.look().server.second();
                edit(world, Kind::Pod, &pod, |pod| kubelet::end_app(pod, for_memory, &now));
                later(world, down_for, &pod, |world, pod| edit(world, Kind::Pod, pod, kubelet::restart_app));
            }
            Happening::TakeName(pod) => {
                let theirs = json!({"spec": {"ephemeralContainers": [{"name": "probe", "image": "theirs"}]}});
                _ = world.step(|it| it.server.update(Kind::Pod, &pod, |pod| add_containers(pod, &theirs)));
            }
            Happening::Edit { job, change } => {
                edit(world, Kind::Job, job, |job| json_patch::merge(&mut job["spec"], &change))
            }
            Happening::Outage(outage) => {
                let begun =
                    Begun { leader: self.operators.leader(), ends: world.elapsed() + millis(outage.lasts), outage };
                world.look().faults.outages.push(begun);
            }
            Happening::Crash { down_for } => self.operators.replace_leader(down_for).kill(),
            Happening::Terminated { down_for } => self.operators.replace_leader(down_for).terminate(),
            Happening::Depose { overlap } => {
                let deposed = self.operators.replace_leader(0);
                tokio::spawn(async move {
                    sleep(millis(overlap)).await;
                    deposed.kill();
                });
            }
        }
    }
}

fn create(world: &World, plan: &PodPlan) {
    delete(world, Kind::Pod, &plan.name);
    let created = world.step(|it| {
        it.server.now -= Duration::from_secs(plan.age);
        it.server.create(Kind::Pod, kubelet::pod(plan, it.server.history.len()))
    });
    created.unwrap();
}

fn delete(world: &World, kind: Kind, name: &str) {
    _ = world.step(|it| it.server.delete(kind, name, &Value::Null));
}

fn edit(world: &World, kind: Kind, name: &str, change: impl FnOnce(&mut Value)) {
    _ = world.step(|it| {
        it.server.update(kind, name, |object| {
            change(object);
            if kind == Kind::Pod {
                probes::report(object, world.now());
            }
            Ok(())
        })
    });
}

/// Does nothing if the pod has been replaced by then.
fn later(world: &World, after: u64, pod: &str, act: fn(&World, &str)) {
    let (world, pod) = (world.clone(), pod.to_owned());
    let uid =
        |world: &World, pod: &str| world.look().server.get(Kind::Pod, pod).map(|it| it["metadata"]["uid"].clone());
    let before = uid(&world, &pod);
    tokio::spawn(async move {
        sleep(millis(after)).await;
        if uid(&world, &pod) == before {
            act(&world, &pod);
        }
    });
}
