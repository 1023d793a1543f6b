//! A job with its results, and whether they are the whole answer.

use std::{collections::HashMap, sync::Arc};

use regex::Regex;
use serde::Serialize;

use super::{
    answers::{self, Group},
    reading::Reading,
    terminal::one_line,
    traits::TraitsByPod,
};
use crate::{
    api::{
        job::{Job, JobId},
        notes,
        page::{ContainerRecord, EndReason, Outcome, Record},
        pod::Pod,
        spec::Spec,
        status::{FINISHED, Phase, Status},
    },
    planner::{SkipReason, target},
    plugin::failure::{Result, failed},
    text::pods,
};

pub struct Report {
    pub id: Arc<JobId>,
    pub(super) status: Status,
    /// They are sorted by context, namespace and name.
    pub results: Vec<Record>,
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
}

/// One of several clusters, whose pods could not be listed.
#[derive(Clone, Serialize)]
pub struct Unreachable {
    pub context: String,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A job in the cluster.
    Stored,
    /// A job that ran with `--local`.
    Local,
    /// `exec` or `cp`, which make no job.
    Exec,
    /// One line of `shell`.
    Shell,
}

impl Report {
    /// The results must have been read after the job: each is stored before it is counted.
    pub fn new(job: &Job, mut results: Vec<Record>, is_local: bool) -> Report {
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
        results.iter_mut().for_each(lift_warning);
        let injected = results.iter().filter(|record| !record.containers.is_empty()).count() as u32;
        let Status { succeeded, failed, skipped, .. } = job.status;
        // Skipped pods get their results at the end.
        let skipped = if job.status.is_finished() { skipped } else { 0 };
        let lacking = |(outcome, counted): (Outcome, u32)| {
            counted.saturating_sub(results.iter().filter(|it| it.outcome == outcome).count() as u32)
        };
        let counts = [(Outcome::Succeeded, succeeded), (Outcome::Failed, failed), (Outcome::Skipped, skipped)];
        let missing = counts.map(lacking).into_iter().fold(0, u32::saturating_add);
        Report {
            results,
            missing,
            injected,
            origin: if is_local { Origin::Local } else { Origin::Stored },
            ..Report::without_results(job)
        }
    }

    pub fn without_results(job: &Job) -> Report {
        Report {
            id: job.id.clone(),
            reading: Reading::default(),
            traits: TraitsByPod::new(),
            unreachable: Vec::new(),
            status: job.status.clone(),
            results: Vec::new(),
            missing: 0,
            // A job goes on to the pods that take their place.
            allows_skipped: true,
            injected: 0,
            requires_all: job.spec.as_ref().is_ok_and(|spec| spec.requires_all()),
            has_recipe: job.spec.as_ref().is_ok_and(|spec| spec.recipe.is_some()),
            origin: Origin::Stored,
        }
    }

    /// As other commands take it.
    pub fn name(&self) -> String {
        if self.id.scope().is_some() { self.id.name.clone() } else { self.id.as_arguments() }
    }

    /// In the order in which they are shown.
    pub fn groups(&self) -> Vec<Group<'_>> {
        answers::groups(&self.results, &self.reading, &self.traits)
    }

    /// Whether any answer has something that looks like an IP address.
    pub fn may_hold_addresses(&self) -> bool {
        let address = Regex::new(r"\d\.\d+\.\d+\.\d|::|(:[0-9a-f]+){7}").expect("it is a regular expression");
        self.results.iter().any(|record| address.is_match(&answers::answer(record)))
    }

    /// Why the pods cannot be said to have given one answer, unless they can.
    pub(super) fn why_not_same(&self) -> Option<String> {
        let is_partial = self.status.phase != Phase::Succeeded || self.missing > 0;
        let is_unasked = |it: &&Record| it.outcome == Outcome::Skipped && it.reason != SkipReason::Finished.name();
        let unasked = if self.allows_skipped { 0 } else { self.results.iter().filter(is_unasked).count() as u32 };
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

    /// The reason and message of its end, or of what it waits for.
    pub(super) fn cause(&self) -> (&str, &str) {
        self.status.condition(FINISHED).map_or(("", ""), |it| (&it.reason, &it.message))
    }

    pub fn summary(&self) -> String {
        let (status, (reason, message)) = (&self.status, self.cause());
        let name = if self.origin == Origin::Stored { self.name() } else { self.id.name.clone() };
        let stall = status.stall().map(|it| format!("; it is stalled ({}): {}", it.reason, it.message));
        let summary = if matches!(self.origin, Origin::Exec | Origin::Shell) {
            message.to_owned()
        } else if status.phase == Phase::Succeeded {
            format!("job {name} succeeded: {message}")
        } else if status.is_finished() {
            format!("job {name} failed ({reason}): {message}")
        } else {
            format!(
                "job {name} has not finished: {} of {} pods have answered{}",
                status.succeeded + status.failed,
                status.matched,
                stall.unwrap_or_default()
            )
        };
        let left = self.what_is_left().map(|it| format!("; {it}")).unwrap_or_default();
        one_line(&summary, 2000) + &left
    }

    /// Kubernetes never takes an ephemeral container out of a pod's spec.
    pub fn what_is_left(&self) -> Option<String> {
        (self.injected > 0).then(|| format!("a new container stays in the spec of {}", pods(self.injected)))
    }

    pub fn has_ended_as(&self, reason: EndReason) -> bool {
        self.cause().0 == reason.name()
    }

    /// Pods that matched and have no result, because the job ended first.
    pub fn not_reached(&self) -> u32 {
        if self.status.is_finished() { self.status.unanswered() } else { 0 }
    }

    pub fn what_is_missing(&self) -> Option<String> {
        let (missing, all) = (self.missing, self.results.len() as u64 + u64::from(self.missing));
        let verb = if missing == 1 { "is" } else { "are" };
        (missing > 0).then(|| format!("{missing} of its {all} results {verb} missing: no EphemeralJobResult has them"))
    }

    /// The error is that the job has failed, or that this is less than its answer.
    pub fn verdict(&self) -> Result<()> {
        let has_failed = self.status.is_finished() && self.status.phase != Phase::Succeeded;
        let unmet = |what: &str, test: fn(&Record) -> bool| {
            let count = self.results.iter().filter(|record| test(record)).count() as u32;
            (self.requires_all && !has_failed && count > 0)
                .then(|| format!("all is required, and {what} {}", pods(count)))
        };
        let skipped = unmet("it skipped", Record::is_of_a_live_pod_that_was_skipped);
        let cut = unmet("output is cut or missing in", |it| it.containers.iter().any(ContainerRecord::lacks_output));
        let drift = (self.reading.expect_same && !has_failed).then(|| self.why_not_same()).flatten();
        let drift = drift.map(|why| format!("one answer is expected, and {why}"));
        let buts: String =
            [self.what_is_missing(), skipped, cut, drift].iter().flatten().map(|it| format!("; but {it}")).collect();
        if has_failed || !buts.is_empty() { Err(failed(format!("{}{buts}", self.summary()))) } else { Ok(()) }
    }
}

/// A job's container can say that a script's interpreter is missing only in its termination message.
fn lift_warning(record: &mut Record) {
    for container in &mut record.containers {
        if let Some(rest) = container.termination_message.strip_prefix(notes::NO_INTERPRETER) {
            container.termination_message = rest.trim_start_matches('\n').into();
            record.message = notes::join(&record.message, &notes::warning(notes::NO_INTERPRETER));
        }
    }
}
