//! Plays a schedule against the real operator, on a virtual clock.

use std::{sync::Arc, time::Duration};

use ejob::operator::{self, Cluster, Limits, Options};
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    task::AbortHandle,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    kubelet, network,
    referee::End,
    schedule::{Happening, PodPlan, STORM, Schedule},
    server::{Kind, add_containers},
    world::{World, millis},
};

/// After the storm, a job that is still there and has stored no result for this long is stuck.
const PATIENCE: Duration = Duration::from_secs(300);
/// For requests that are still on their way when the job has gone.
const AFTERMATH: Duration = Duration::from_secs(15);

pub struct Played {
    /// The error is the first promise that was broken.
    pub end: Result<End, String>,
    /// For each call, whether it was a write.
    pub calls: Vec<bool>,
    pub trace: Vec<String>,
}

pub fn play(schedule: &Schedule, trace: bool) -> Played {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let faults = network::Faults { crash: Arc::default(), ..schedule.faults.clone() };
        let world = World::new(schedule.seed, faults, trace);
        let mut stage = Stage { world: world.clone(), operators: Vec::new() };
        world.look().referee.is_calm = schedule.is_calm();
        stage.set(schedule);
        stage.perform(schedule).await;
        sleep(AFTERMATH).await;
        let state = &mut *world.look();
        Played {
            end: state.referee.end(),
            calls: state.faults.calls.clone(),
            trace: state.trace.take().unwrap_or_default(),
        }
    })
}

/// Returns how to kill it, and how to terminate it.
pub fn start_operator(world: &World, number: usize, after: u64, options: Options) -> (AbortHandle, Arc<Notify>) {
    let (world, watcher, terminate) = (world.clone(), world.clone(), Arc::new(Notify::new()));
    let terminated = terminate.clone();
    let task = tokio::spawn(async move {
        sleep(millis(after)).await;
        world.step(|it| it.referee.started(number));
        let (dialled, clock) = (world.clone(), world.clone());
        let cluster = Cluster::new(
            move || Ok(network::client(&dialled, number)),
            Arc::new(move || clock.now()),
            Limits::default(),
        );
        operator::run(cluster.unwrap(), options, format!("operator-{number}"), terminated.notified()).await;
    });
    let kill = task.abort_handle();
    tokio::spawn(async move {
        if task.await.is_err_and(|error| error.is_panic()) {
            watcher.look().referee.complain(format!("operator {number} panicked"));
        }
    });
    (kill, terminate)
}

struct Stage {
    world: World,
    operators: Vec<(AbortHandle, Arc<Notify>)>,
}

impl Stage {
    fn set(&mut self, schedule: &Schedule) {
        self.world.look().server.page_size = Some(4 + schedule.pods.len() / 4);
        schedule.pods.iter().for_each(|plan| self.create(plan));
        self.start_operator(0);
    }

    async fn perform(&mut self, schedule: &Schedule) {
        // The job is there before the operator has listed, or comes as an event.
        sleep(millis(schedule.seed % 2 * 100)).await;
        self.world
            .step(|it| it.server.create(Kind::Job, json!({"metadata": {"name": "job"}, "spec": schedule.spec})))
            .unwrap();
        let began = Instant::now();
        for (time, happening) in &schedule.happenings {
            if self.wait_until(began + millis(*time)).await {
                return;
            }
            self.world.note(|| format!("{happening:?}"));
            self.happen(happening.clone());
        }
        if !self.wait_until(began + millis(STORM)).await {
            self.world.step(|it| (it.faults.call_percent, it.faults.watch_percent) = (0, 0));
            self.edit(Kind::Job, "job", |job| {
                (job["spec"]["paused"], job["spec"]["keep"]) = (false.into(), false.into());
                job["spec"]["parallelism"] = job["spec"]["parallelism"].as_u64().max(Some(1)).into();
            });
            self.await_end().await;
        }
    }

    async fn await_end(&mut self) {
        loop {
            let results = self.world.look().referee.results();
            if self.wait_until(Instant::now() + PATIENCE).await {
                return;
            }
            let referee = &mut self.world.look().referee;
            if referee.results() == results {
                return referee.complain("the job never ended and went".into());
            }
        }
    }

    /// Whether the job has gone, or a promise is broken.
    async fn wait_until(&mut self, time: Instant) -> bool {
        let (world, crash) = (self.world.clone(), self.world.look().faults.crash.clone());
        let mut time = std::pin::pin!(sleep_until(time));
        loop {
            let changed = world.changed.notified();
            if world.step(|it| it.server.get(Kind::Job, "job").is_none() || it.referee.has_complaint()) {
                return true;
            }
            tokio::select! {
                biased;
                () = crash.notified() => self.happen(Happening::Crash { down_for: 100 }),
                () = &mut time => return false,
                () = changed => {}
            }
        }
    }

    fn start_operator(&mut self, after: u64) {
        self.operators.push(start_operator(&self.world, self.operators.len(), after, Options::default()));
    }

    fn happen(&mut self, happening: Happening) {
        let (leader, terminate) = self.operators.last().unwrap().clone();
        match happening {
            Happening::Create(plan) => self.create(&plan),
            Happening::Delete(pod) => self.delete(Kind::Pod, &pod),
            Happening::DeleteJob => self.delete(Kind::Job, "job"),
            Happening::Terminate { pod, grace } => {
                let now = self.world.now().to_string();
                self.edit(Kind::Pod, &pod, |pod| pod["metadata"]["deletionTimestamp"] = now.into());
                self.later(grace / 2, &pod, |stage, pod| stage.edit(Kind::Pod, pod, kubelet::kill_containers));
                self.later(grace + 1, &pod, |stage, pod| stage.delete(Kind::Pod, pod));
            }
            Happening::Evict(pod) => self.edit(Kind::Pod, &pod, |pod| {
                pod["status"]["phase"] = "Failed".into();
                kubelet::kill_containers(pod);
            }),
            Happening::Relabel { pod, matches } => {
                self.edit(Kind::Pod, &pod, |pod| pod["metadata"]["labels"]["app"] = kubelet::app(matches).into());
            }
            Happening::RestartApp { pod, down_for } => {
                self.edit(Kind::Pod, &pod, |pod| {
                    kubelet::set_app_running(pod, false);
                    kubelet::kill_containers(pod);
                });
                self.later(down_for, &pod, |stage, pod| {
                    stage.edit(Kind::Pod, pod, |pod| kubelet::set_app_running(pod, true))
                });
            }
            Happening::TakeName(pod) => {
                let theirs = json!({"spec": {"ephemeralContainers": [{"name": "probe", "image": "theirs"}]}});
                _ = self.world.step(|it| it.server.update(Kind::Pod, &pod, |pod| add_containers(pod, &theirs)));
            }
            Happening::Edit(change) => self.edit(Kind::Job, "job", |job| json_patch::merge(&mut job["spec"], &change)),
            Happening::Crash { down_for } => {
                leader.abort();
                self.start_operator(down_for);
            }
            Happening::Terminated { down_for } => {
                terminate.notify_one();
                self.start_operator(down_for);
            }
            Happening::Depose { overlap } => {
                self.start_operator(0);
                tokio::spawn(async move {
                    sleep(millis(overlap)).await;
                    leader.abort();
                });
            }
        }
    }

    fn create(&self, plan: &PodPlan) {
        self.delete(Kind::Pod, &plan.name);
        let created = self.world.step(|it| {
            it.server.now -= Duration::from_secs(plan.age);
            it.server.create(Kind::Pod, kubelet::pod(plan, it.server.history.len()))
        });
        created.unwrap();
    }

    fn delete(&self, kind: Kind, name: &str) {
        _ = self.world.step(|it| it.server.delete(kind, name, &Value::Null));
    }

    fn edit(&self, kind: Kind, name: &str, change: impl FnOnce(&mut Value)) {
        _ = self.world.step(|it| {
            it.server.update(kind, name, |object| {
                change(object);
                Ok(())
            })
        });
    }

    /// Unless the pod has been replaced by then.
    fn later(&self, after: u64, pod: &str, act: fn(&Stage, &str)) {
        let (stage, pod) = (Stage { world: self.world.clone(), operators: Vec::new() }, pod.to_owned());
        let uid = |stage: &Stage, pod: &str| {
            stage.world.look().server.get(Kind::Pod, pod).map(|it| it["metadata"]["uid"].clone())
        };
        let before = uid(self, &pod);
        tokio::spawn(async move {
            sleep(millis(after)).await;
            if uid(&stage, &pod) == before {
                act(&stage, &pod);
            }
        });
    }
}
