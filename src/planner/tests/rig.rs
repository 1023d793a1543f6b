//! Plays executor and API server for one planner. Pages, status and reads are answered at once; each patch waits until
//! the test answers it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{
        container::Container,
        error::ApiError,
        job::{Job, JobId},
        page::{Page, Record},
        pod::{AppContainer, ContainerState, Detail, Ephemeral, Exit, Pod, PodPhase},
        raw::RawObject,
        recipe::Recipe,
        spec::Spec,
        status::{FINISHED, Status},
    },
    planner::{
        Action, Answer, History, LogTail, Past, Planner, Policy, RecipeAndPolicy, Settings, Step,
        scheduling::slots::Ticket,
    },
    time::after,
};

const JOB_UID: &str = "job-uid";

pub fn pod(name: &str) -> Pod {
    Pod {
        name: name.into(),
        uid: format!("uid-{name}").into(),
        labels: [("app", "web")].into_iter().collect(),
        node: "node".into(),
        phase: PodPhase::Running,
        containers: [AppContainer { name: "app".into(), running: true, ..AppContainer::default() }].into(),
        ..Pod::default()
    }
}

pub fn pods(count: usize) -> Vec<Pod> {
    (0..count).map(|number| pod(&format!("p{number:04}"))).collect()
}

pub fn probe(job: &str, state: ContainerState) -> Box<[Ephemeral]> {
    [Ephemeral { name: "probe".into(), job: Some(job.into()), stop: None, target: None, state }].into()
}

pub fn running() -> ContainerState {
    ContainerState::Running { started: None, id: format!("containerd://{}", "a".repeat(64)).into() }
}

pub fn waiting(reason: &str) -> ContainerState {
    ContainerState::Waiting { reason: reason.into(), message: "says the kubelet".into() }
}

pub fn exited(code: i32) -> ContainerState {
    ContainerState::Exited(Exit { code, ..Exit::default() })
}

pub fn error(code: u16) -> ApiError {
    ApiError { code: Some(code), message: format!("the server said {code}"), ..ApiError::default() }
}

pub fn settings(writer: &str) -> Settings {
    Settings { writer: writer.into(), lends_rights: true, ..Settings::default() }
}

pub fn forbidden() -> ApiError {
    ApiError { message: r#"pods "a" is forbidden: User "ejob" cannot patch resource"#.into(), ..error(403) }
}

fn read(spec: &Value) -> Result<Arc<Spec>, String> {
    let object = json!({"metadata": {"namespace": "ns"}, "spec": spec}).to_string();
    Job::from(serde_json::from_str::<RawObject>(&object).unwrap()).spec
}

pub struct Rig {
    pub planner: Planner,
    pub now: Timestamp,
    pub job: Job,
    spec: Value,
    /// What the server has, by name.
    pub pods: BTreeMap<String, Pod>,
    pub pages: Vec<Page>,
    pub page_error: Option<ApiError>,
    pub read_error: Option<ApiError>,
    pub finalizer_error: Option<ApiError>,
    pub status_error: Option<ApiError>,
    /// A page write is answered this much later.
    pub page_takes: Duration,
    late_answer: Option<(Timestamp, Answer)>,
    /// Every patch that was sent, by pod name.
    pub patched: Vec<String>,
    /// The images in those patches.
    pub images: Vec<String>,
    /// The containers in the last of them.
    pub last_patch: Vec<Container>,
    pub pod_reads: usize,
    unanswered: BTreeMap<String, Ticket>,
    pub page_writes: usize,
    pub status_writes: usize,
    wake: Option<Timestamp>,
    pub contested: bool,
    /// What a read of any pod shows.
    pub detail: Detail,
    /// Stoppers are accepted at once.
    pub stoppers: Vec<(String, Container)>,
    /// Requests for logs that have not been answered.
    pub logs: Vec<Ticket>,
    /// The time of every log's first line, and the time that the last request for a log expected.
    pub first_line: Option<Timestamp>,
    pub expected_first_line: Option<Timestamp>,
    pub first_line_reads: usize,
    /// The spec of the cluster's one recipe, if it has one.
    pub recipe: Option<Value>,
    pub policy: Option<Policy>,
    pub recipe_error: Option<ApiError>,
}

impl Rig {
    pub fn new(change: Value, pods: impl IntoIterator<Item = Pod>) -> Rig {
        let mut rig = Rig::unlisted(change, pods);
        rig.list();
        rig
    }

    pub fn unlisted(change: Value, pods: impl IntoIterator<Item = Pod>) -> Rig {
        let mut spec = json!({
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"ephemeralContainers": [{"name": "probe", "image": "i", "targetContainerName": "app"}]},
        });
        spec.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        let template = spec["template"].clone();
        spec.as_object_mut().unwrap().retain(|field, _| field != "template" || change["recipe"].is_null());
        let now = Timestamp::from_second(1_000_000).unwrap();
        let job = Job {
            id: Arc::new(JobId { namespace: "ns".into(), created: now, name: "job".into(), uid: JOB_UID.into() }),
            version: String::new(),
            generation: 1,
            deleted: None,
            finalizers: Vec::new(),
            evidence: None,
            author: None,
            spec: read(&spec),
            status: Status::default(),
        };
        Rig {
            planner: Planner::start(job.clone(), settings("first"), now),
            now,
            job,
            spec,
            pods: pods.into_iter().map(|pod| (pod.name.to_string(), pod)).collect(),
            pages: Vec::new(),
            page_error: None,
            read_error: None,
            finalizer_error: None,
            status_error: None,
            page_takes: Duration::ZERO,
            late_answer: None,
            patched: Vec::new(),
            images: Vec::new(),
            last_patch: Vec::new(),
            pod_reads: 0,
            unanswered: BTreeMap::new(),
            page_writes: 0,
            status_writes: 0,
            wake: None,
            contested: false,
            detail: serde_json::from_value(json!({"spec": template})).unwrap(),
            stoppers: Vec::new(),
            logs: Vec::new(),
            first_line: None,
            expected_first_line: None,
            first_line_reads: 0,
            recipe: None,
            policy: Some(Policy { since: now, checks_recipes: true }),
            recipe_error: None,
        }
    }

    pub fn list(&mut self) {
        for pod in self.pods.values() {
            self.planner.pod_changed(&Arc::new(pod.abridge().unwrap_or_else(|| pod.clone())), self.now);
        }
        self.planner.pods_listed();
        self.run();
    }

    /// Replaces the planner without warning, as after `kill -9`.
    pub fn restart(&mut self) {
        self.restart_with(settings("next"));
    }

    pub fn restart_with(&mut self, settings: Settings) {
        self.planner = Planner::resume(self.job.clone(), settings, Past::none(self.now));
        self.unanswered.clear();
        self.late_answer = None;
        self.list();
    }

    pub fn run(&mut self) {
        loop {
            let contested = self.contested;
            match self.planner.next(self.now, &|_, _| contested) {
                Step::Act(action) => self.act(action),
                Step::Wait(wake) => return self.wake = wake,
                Step::Done => return self.wake = None,
                Step::Superseded(..) => panic!("superseded"),
            }
        }
    }

    fn act(&mut self, action: Action) {
        let answer = match action {
            Action::Patch { pod, containers } if containers[0].name.contains("-stop") => {
                self.stoppers.extend(containers.into_iter().map(|stopper| (pod.name.clone(), stopper)));
                Answer::Patched(pod.ticket, Ok(()))
            }
            Action::ReadLog { pod, first_line, .. } => {
                self.expected_first_line = first_line;
                return self.logs.push(pod.ticket);
            }
            Action::ReadFirstLine { pod, .. } => {
                self.first_line_reads += 1;
                Answer::FirstLine(pod.ticket, Ok(self.first_line))
            }
            Action::WriteFinalizers { .. } if let Some(error) = self.finalizer_error.clone() => Answer::Job(Err(error)),
            Action::WriteFinalizers { finalizers, .. } => {
                self.job.finalizers = finalizers;
                Answer::Job(Ok(Box::new(self.job.clone())))
            }
            Action::Patch { pod, containers } => {
                self.last_patch.clone_from(&containers);
                self.images.extend(containers.into_iter().map(|container| container.image));
                self.patched.push(pod.name.clone());
                self.unanswered.insert(pod.name, pod.ticket);
                return;
            }
            Action::ReadPod { pod } => {
                self.pod_reads += 1;
                let found = self.pods.get(&pod.name).map(|pod| (Arc::new(pod.clone()), Box::new(self.detail.clone())));
                Answer::PodRead(pod.ticket, self.read_error.clone().map_or(found.ok_or(error(404)), Err))
            }
            Action::ReadRecipeAndPolicy { .. } if let Some(error) = self.recipe_error.clone() => {
                Answer::RecipeAndPolicy(Err(error))
            }
            Action::ReadRecipeAndPolicy { recipe: None, requires_policy: false } if self.recipe.is_none() => {
                Answer::RecipeAndPolicy(Ok(RecipeAndPolicy::NoRecipes))
            }
            Action::ReadRecipeAndPolicy { recipe, .. } => {
                let read = |name| {
                    let spec = self.recipe.as_ref().ok_or(format!("there is no recipe {name}"))?;
                    let object = json!({"metadata": {"name": name}, "spec": spec}).to_string();
                    Recipe::parse(&serde_json::from_str(&object).unwrap())
                };
                Answer::RecipeAndPolicy(Ok(RecipeAndPolicy::Recipes {
                    named: recipe.map(read).map(Box::new),
                    policy: self.policy,
                }))
            }
            Action::ReadPages => {
                let mut history = Box::<History>::default();
                self.pages.iter().for_each(|page| history.replay(page.clone(), String::new()));
                Answer::Pages(Ok(history))
            }
            Action::WritePage { .. } if let Some(error) = self.page_error.clone() => Answer::PageWritten(Err(error)),
            Action::WritePage { page, .. } => {
                self.page_writes += 1;
                self.pages.retain(|stored| stored.page < page.page);
                self.pages.push(serde_json::from_value(json!(page)).unwrap());
                let answer = Answer::PageWritten(Ok(String::new()));
                if !self.page_takes.is_zero() {
                    return self.late_answer = Some((after(self.now, self.page_takes), answer));
                }
                answer
            }
            Action::ReadJob => Answer::Job(Ok(Box::new(self.job.clone()))),
            Action::WriteStatus { .. } if let Some(error) = self.status_error.clone() => Answer::Job(Err(error)),
            Action::WriteStatus { status, .. } => {
                self.status_writes += 1;
                self.job.status = *status;
                Answer::Job(Ok(Box::new(self.job.clone())))
            }
            other => panic!("unexpected {other:?}"),
        };
        self.planner.answered(answer, self.now);
    }

    /// Wakes the planner only when it has asked to be.
    pub fn pass(&mut self, seconds: u64) {
        let until = after(self.now, Duration::from_secs(seconds));
        let next = |rig: &Rig| rig.wake.into_iter().chain(rig.late_answer.as_ref().map(|(time, _)| *time)).min();
        while let Some(wake) = next(self).filter(|wake| *wake <= until) {
            self.now = wake;
            if let Some((_, answer)) = self.late_answer.take_if(|(time, _)| *time == wake) {
                self.planner.answered(answer, wake);
            }
            self.run();
        }
        self.now = until;
    }

    pub fn edit(&mut self, field: &str, value: Value) {
        self.spec[field] = value;
        self.job.spec = read(&self.spec);
        self.job.generation += 1;
        self.planner.job_changed(self.job.clone());
        self.run();
    }

    pub fn add(&mut self, pod: Pod) {
        let name = pod.name.to_string();
        self.pods.insert(name.clone(), pod);
        self.change(&name, |_| ());
    }

    /// Changes a pod, and the watch says so.
    pub fn change(&mut self, name: &str, change: impl FnOnce(&mut Pod)) {
        let pod = self.pods.get_mut(name).unwrap();
        change(pod);
        self.planner.pod_changed(&Arc::new(pod.clone()), self.now);
        self.run();
    }

    pub fn delete(&mut self, name: &str) {
        self.planner.pod_deleted(&Arc::new(self.pods.remove(name).unwrap()), self.now);
        self.run();
    }

    pub fn answer(&mut self, name: &str, answer: Result<(), ApiError>) {
        let ticket = self.unanswered.remove(name).unwrap_or_else(|| panic!("no patch is out for {name}"));
        self.planner.answered(Answer::Patched(ticket, answer), self.now);
        self.run();
    }

    /// The job's container gets to this state, and the watch does not say so.
    pub fn unseen(&mut self, name: &str, state: ContainerState) {
        let pod = self.pods.get_mut(name).unwrap();
        let mut ours = probe(JOB_UID, state);
        if !self.spec["recipe"].is_null() {
            ours[0].name = "probe-jobuid".into();
        }
        pod.ephemeral = ours.into_iter().chain(pod.ephemeral.iter().skip(1).cloned()).collect();
    }

    /// The last stopper that was sent shows in its pod, in this state.
    pub fn report_stopper(&mut self, state: ContainerState) {
        let (pod, stopper) = self.stoppers.last().unwrap().clone();
        let stopper = Ephemeral {
            name: stopper.name.into(),
            job: None,
            stop: stopper.env[0].value.as_deref().map(Box::from),
            target: None,
            state,
        };
        self.change(&pod, |pod| pod.ephemeral = pod.ephemeral.iter().cloned().chain([stopper]).collect());
    }

    pub fn answer_log(&mut self, log: Result<&[u8], ApiError>) {
        let log = log.map(|bytes| LogTail { bytes: bytes.into(), ..LogTail::default() });
        self.planner.answered(Answer::Log(self.logs.remove(0), log), self.now);
        self.run();
    }

    /// Accepts the pod's patch if it is still out, and reports this state.
    pub fn report(&mut self, name: &str, state: ContainerState) {
        assert!(self.patched.iter().any(|it| it == name), "{name} was not patched");
        if self.unanswered.contains_key(name) {
            self.answer(name, Ok(()));
        }
        self.unseen(name, state);
        self.change(name, |_| ());
    }

    /// Gives every pod that is patched from here on this state, at once.
    pub fn finish_all(&mut self, state: impl Fn(&str) -> ContainerState) {
        while let Some(name) = self.unanswered.keys().next().cloned() {
            self.report(&name, state(&name));
        }
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> {
        self.pages.iter().flat_map(|page| &page.results)
    }

    /// `Outcome/Reason` as stored, or nothing.
    pub fn outcome(&self, name: &str) -> String {
        let record = self.records().find(|record| record.pod == name);
        record.map(|it| format!("{:?}/{}", it.outcome, it.reason)).unwrap_or_default()
    }

    pub fn record(&self, name: &str) -> &Record {
        self.records().find(|record| record.pod == name).unwrap_or_else(|| panic!("{name} has no result"))
    }

    /// The reason of the job's stall, or an empty string.
    pub fn stall(&self) -> &str {
        self.job.status.stall().map_or("", |it| &it.reason)
    }

    /// `Phase/Reason` as stored, with a full stop once the job has finished.
    pub fn state(&self) -> String {
        let status = &self.job.status;
        let reason = status.condition(FINISHED).map_or("", |it| &it.reason);
        format!("{:?}/{reason}{}", status.phase, if status.is_finished() { "." } else { "" })
    }
}
