//! A run with its results, and whether they are the whole answer.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use regex::Regex;
use serde::Serialize;

use super::{
    answers::{self, Group},
    parts,
    reading::Reading,
    samples::{Series, SeriesByAnswer},
    stacks::Profiles,
    terminal::one_line,
    traits::TraitsByPod,
};
use crate::{
    api::{
        Uid,
        job::{Job, JobId},
        notes,
        page::{ContainerRecord, EndReason, Outcome, Record},
        pod::Pod,
        spec::Spec,
        status::{FINISHED, Phase, Status},
        trigger::Evidence,
    },
    planner::{SkipReason, end::Counts, target},
    plugin::failure::{Result, failed},
    text::{containers, pods},
};

pub struct Report {
    /// That of the job, or of the plugin's command.
    pub name: String,
    /// Empty if the pods may be in several.
    pub namespace: String,
    pub summary: Summary,
    /// They are sorted by context, namespace and name.
    pub results: Vec<Record>,
    /// With `--all-containers`, the same as a record for each container. Otherwise empty.
    pub parts: Vec<Record>,
    /// ejob has chosen which of each pod's containers to ask.
    pub has_picked_target: bool,
    /// How many results the status counts that no page has.
    pub missing: u32,
    /// Anything less than every live pod's whole answer is a failure.
    pub requires_all: bool,
    /// Whether `--expect-same` does without the answers of pods that were on their way out.
    pub allows_skipped: bool,
    /// How many pods have been left with a new ephemeral container.
    pub injected: u32,
    /// The job names a recipe, which says how much of a log is stored.
    pub has_recipe: bool,
    pub origin: Origin,
    pub reading: Reading,
    pub traits: TraitsByPod,
    pub unreachable: Vec<Unreachable>,
    /// With `--repeat`, what is kept of each answer's samples.
    pub series: Option<SeriesByAnswer>,
    /// With `exec -o flamegraph`, the stacks that have been taken out of the answers.
    pub profiles: Option<Profiles>,
    /// Where the files of the results are, or are about to be, on this machine.
    pub files_folder: Option<PathBuf>,
    /// Its command was to leave files.
    pub keeps_files: bool,
    /// Why a trigger has made the job, if one has.
    pub evidence: Option<Box<Evidence>>,
}

/// How far a run has come, or how it has ended.
pub struct Summary {
    pub phase: Phase,
    pub is_finished: bool,
    /// The reason and message of its end, or of what it waits for.
    pub reason: String,
    pub message: String,
    pub answered: u32,
    pub matched: u32,
    pub stall: Option<String>,
}

impl From<&Status> for Summary {
    fn from(status: &Status) -> Summary {
        let (reason, message) =
            status.condition(FINISHED).map(|it| (it.reason.clone(), it.message.clone())).unwrap_or_default();
        Summary {
            phase: if status.phase == Phase::Unknown { Phase::Waiting } else { status.phase },
            is_finished: status.is_finished(),
            reason,
            message,
            answered: status.succeeded.saturating_add(status.failed),
            matched: status.matched,
            stall: status.stall().map(|it| format!("it is stalled ({}): {}", it.reason, it.message)),
        }
    }
}

/// One of several clusters, whose pods could not be listed.
#[derive(Clone, Serialize)]
pub struct Unreachable {
    pub context: String,
    pub message: String,
}

#[derive(PartialEq)]
pub enum Origin {
    /// A job in the cluster.
    Stored(Arc<JobId>),
    /// A job that ran with `--local`.
    Local,
    /// `exec` or `cp`, which make no job.
    Exec,
    /// One line of `shell`.
    Shell,
}

impl Report {
    pub fn new(origin: Origin, name: &str, namespace: &str, summary: Summary, mut results: Vec<Record>) -> Report {
        // This puts web-2 before web-10.
        fn by_name(record: &Record) -> impl Ord {
            let ordinal = record.pod.rsplit_once('-').and_then(|(stem, number)| Some((stem, number.parse().ok()?)));
            let (stem, number): (&str, Option<u32>) = (ordinal.map_or(&record.pod, |it| it.0), ordinal.map(|it| it.1));
            (&record.context, &record.namespace, stem, number, &record.uid)
        }
        results.sort_by(|a, b| by_name(a).cmp(&by_name(b)));
        // A runtime may note the start of a quick command after its end.
        for container in results.iter_mut().flat_map(|record| &mut record.containers) {
            container.finished_at =
                container.finished_at.take().map(|end| container.started_at.clone().unwrap_or(end.clone()).max(end));
        }
        let has_parts = results.iter().any(parts::has_parts);
        let mut parts = if has_parts { results.iter().flat_map(parts::split).collect() } else { Vec::new() };
        results.iter_mut().chain(&mut parts).for_each(lift_warnings);
        Report {
            name: name.into(),
            namespace: namespace.into(),
            summary,
            results,
            parts,
            has_picked_target: false,
            missing: 0,
            requires_all: false,
            // A job goes on to the pods that take the place of those that have gone.
            allows_skipped: true,
            injected: 0,
            has_recipe: false,
            origin,
            reading: Reading::default(),
            traits: TraitsByPod::new(),
            unreachable: Vec::new(),
            series: None,
            profiles: None,
            files_folder: None,
            keeps_files: false,
            evidence: None,
        }
    }

    /// The results must have been read after the job: each is stored before it is counted.
    pub fn of_job(job: &Job, results: Vec<Record>) -> Report {
        let (found, Status { succeeded, failed, skipped, .. }) = (Counts::of(&results), &job.status);
        // Skipped pods get their results at the end.
        let skipped = if job.status.is_finished() { *skipped } else { 0 };
        let lacking = [(*succeeded, found.succeeded), (*failed, found.failed), (skipped, found.skipped)];
        let spec = job.spec.as_ref().ok();
        Report {
            missing: lacking
                .map(|(counted, found)| counted.saturating_sub(found))
                .into_iter()
                .fold(0, u32::saturating_add),
            injected: results.iter().filter(|record| !record.containers.is_empty()).count() as u32,
            requires_all: spec.is_some_and(|spec| spec.requires_all()),
            has_picked_target: spec.is_some_and(|spec| spec.picks_one_target()),
            has_recipe: spec.is_some_and(|spec| spec.recipe.is_some()),
            keeps_files: spec.is_some_and(|spec| spec.files.is_some())
                || job.status.recipe.as_ref().is_some_and(|recipe| recipe.files.is_some()),
            evidence: job.evidence.clone(),
            ..Report::new(
                Origin::Stored(job.id.clone()),
                &job.id.name,
                &job.id.namespace,
                Summary::from(&job.status),
                results,
            )
        }
    }

    pub fn without_results(job: &Job) -> Report {
        Report { missing: 0, ..Report::of_job(job, Vec::new()) }
    }

    /// A stored job's is as other commands take it.
    pub fn full_name(&self) -> String {
        match &self.origin {
            Origin::Stored(id) if id.scope().is_none() => id.as_arguments(),
            Origin::Stored(_) | Origin::Local | Origin::Exec | Origin::Shell => self.name.clone(),
        }
    }

    /// A record for each answer: one for each pod, or with `--all-containers` for each container.
    pub fn answers(&self) -> &[Record] {
        if self.parts.is_empty() { &self.results } else { &self.parts }
    }

    /// `part` is empty, except with `--all-containers`.
    pub fn series_of(&self, uid: &Uid, part: &str) -> Option<&Series> {
        self.series.as_ref()?.get(&(uid.clone(), part.into()))
    }

    /// Whether it is of the pod for which a trigger has made the job.
    pub fn is_sick(&self, record: &Record) -> bool {
        self.evidence.as_ref().is_some_and(|it| it.pod == record.pod)
    }

    pub fn why_it_fired(&self) -> Option<String> {
        let Evidence { trigger, pod, message, .. } = self.evidence.as_deref()?;
        Some(one_line(&format!("trigger {trigger} fired because {pod} {message}"), 1000))
    }

    /// The healthy pods' answers alone must not pass for the evidence.
    fn what_the_sick_pod_lacks(&self) -> Option<String> {
        let pod = one_line(&self.evidence.as_ref()?.pod, 300);
        let has_answered = self.results.iter().any(|it| self.is_sick(it) && it.outcome != Outcome::Skipped);
        let is_judged = self.summary.phase == Phase::Succeeded && !self.results.is_empty();
        (is_judged && !has_answered).then(|| format!("the sick pod, {pod}, could not be asked"))
    }

    /// In the order in which they are shown.
    pub fn groups(&self) -> Vec<Group<'_>> {
        answers::groups(self.answers(), &self.reading, &self.traits)
    }

    /// Whether any answer has something that looks like an IP address.
    pub fn may_hold_addresses(&self) -> bool {
        let address = Regex::new(r"\d\.\d+\.\d+\.\d|::|(:[0-9a-f]+){7}").expect("it is a regular expression");
        self.results.iter().any(|record| address.is_match(&answers::answer(record)))
    }

    /// Why the pods cannot be said to have given one answer, unless they can.
    pub(super) fn why_not_same(&self) -> Option<String> {
        let is_partial = self.summary.phase != Phase::Succeeded || self.missing > 0;
        let is_unasked = |it: &&Record| it.outcome == Outcome::Skipped && it.reason != SkipReason::Finished.name();
        let unasked = if self.allows_skipped { 0 } else { self.answers().iter().filter(is_unasked).count() as u32 };
        answers::why_not_same(&self.groups())
            .or(is_partial.then(|| "not every pod has answered".into()))
            .or((unasked > 0)
                .then(|| format!("{} could not be asked, which only --allow-skipped accepts", pods(unasked))))
    }

    /// Adds the notes about these pods that an operator of the first release does not make.
    pub fn noting(mut self, spec: &Spec, pods: &[Arc<Pod>]) -> Report {
        let pods: HashMap<_, _> = pods.iter().map(|pod| (&pod.uid, pod)).collect();
        for record in self.results.iter_mut().filter(|it| it.containers.iter().any(ContainerRecord::has_started)) {
            for note in pods.get(&record.uid).into_iter().flat_map(|pod| target::notes(spec, pod)) {
                if !record.message.contains(&note) {
                    record.message = notes::join(&record.message, &note);
                }
            }
        }
        self
    }

    pub fn last_line(&self) -> String {
        let (Summary { phase, is_finished, reason, message, answered, matched, stall }, name) =
            (&self.summary, self.full_name());
        let summary = if matches!(self.origin, Origin::Exec | Origin::Shell) {
            message.clone()
        } else if *phase == Phase::Succeeded {
            format!("job {name} succeeded: {message}")
        } else if *is_finished {
            format!("job {name} failed ({reason}): {message}")
        } else {
            let stall = stall.as_ref().map(|it| format!("; {it}")).unwrap_or_default();
            format!("job {name} has not finished: {answered} of {matched} pods have answered{stall}")
        };
        let remarks = [self.what_was_not_asked(), self.what_is_left()].into_iter().flatten();
        remarks.fold(one_line(&summary, 2000), |line, remark| format!("{line}; {remark}"))
    }

    /// "Not found" in a pod's default container says nothing about its other containers.
    pub fn what_was_not_asked(&self) -> Option<String> {
        // Only a pod that has several containers has a note on its target. If it has gone, it had at least one more.
        let with_several = self.results.iter().filter(|it| notes::target_in(&it.message).is_some());
        let count: u32 = with_several.map(|it| self.traits.get(&it.uid).map_or(1, |it| it.other_containers)).sum();
        let verb = if count == 1 { "was" } else { "were" };
        (self.has_picked_target && self.origin != Origin::Shell && count > 0)
            .then(|| format!("{} {verb} not asked: use --all-containers, or -c", containers(count)))
    }

    /// Kubernetes never takes an ephemeral container out of a pod's spec.
    pub fn what_is_left(&self) -> Option<String> {
        (self.injected > 0).then(|| format!("a new container stays in the spec of {}", pods(self.injected)))
    }

    pub fn has_ended_as(&self, reason: EndReason) -> bool {
        self.summary.reason == reason.name()
    }

    /// Pods that matched and have no result, because the job ended first.
    pub fn not_reached(&self) -> u32 {
        if self.summary.is_finished { self.summary.matched.saturating_sub(self.summary.answered) } else { 0 }
    }

    pub fn what_is_missing(&self) -> Option<String> {
        let (missing, all) = (self.missing, self.results.len() as u64 + u64::from(self.missing));
        let verb = if missing == 1 { "is" } else { "are" };
        (missing > 0).then(|| format!("{missing} of its {all} results {verb} missing: no EphemeralJobResult has them"))
    }

    /// The error is that the job has failed, or that this is less than its answer.
    pub fn verdict(&self) -> Result<()> {
        let has_failed = self.summary.is_finished && self.summary.phase != Phase::Succeeded;
        let unmet = |what: &str, test: fn(&Record) -> bool| {
            let count = self.results.iter().filter(|record| test(record)).count() as u32;
            (self.requires_all && !has_failed && count > 0)
                .then(|| format!("all is required, and {what} {}", pods(count)))
        };
        let skipped = unmet("it skipped", Record::is_of_a_live_pod_that_was_skipped);
        let passed_over = unmet("it skipped a container in", |it| it.skipped_containers().next().is_some());
        let hidden = unmet("mounts could not be seen in", |it| it.message.contains(notes::HIDDEN_VOLUMES));
        let cut = unmet("output is cut or missing in", |it| it.containers.iter().any(is_not_all_there));
        let drift = (self.reading.expect_same && !has_failed).then(|| self.why_not_same()).flatten();
        let drift = drift.map(|why| format!("one answer is expected, and {why}"));
        let has_no_file =
            self.files_folder.is_some() && !has_failed && self.results.iter().all(|it| it.files.is_empty());
        let no_file = has_no_file.then(|| "no pod left a file in $EJOB_FILES, so none was saved".into());
        let buts: String =
            [self.what_is_missing(), self.what_the_sick_pod_lacks(), skipped, passed_over, hidden, cut, drift, no_file]
                .iter()
                .flatten()
                .map(|it| format!("; but {it}"))
                .collect();
        if has_failed || !buts.is_empty() { Err(failed(format!("{}{buts}", self.last_line()))) } else { Ok(()) }
    }
}

/// Output that went to files or to the terminal as it came is whole, though only its end is kept here.
pub(super) fn is_not_all_there(container: &ContainerRecord) -> bool {
    container.lacks_output() && container.streams.as_ref().is_none_or(|it| !it.is_delivered)
}

/// A job's container can give a warning only in its termination message.
fn lift_warnings(record: &mut Record) {
    for container in &mut record.containers {
        for warning in [notes::NO_INTERPRETER, notes::ROOT_IS_SHUT, notes::LEFT_RUNNING] {
            if let Some(rest) = container.termination_message.strip_prefix(warning) {
                container.termination_message = rest.trim_start_matches('\n').into();
                record.message = notes::join(&record.message, &notes::warning(warning));
            }
        }
    }
}
