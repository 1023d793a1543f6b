//! `--repeat`: runs a command in one container again and again, over one stream, and boils the samples down as they come.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::{
    outcome::{Answer, EXIT_CODE_ERROR, INTERRUPTED},
    output::Outputs,
    question,
    remote::Remote,
    scripts::Task,
    underway::Halt,
    visit::Visit,
};
use crate::{
    api::{
        notes,
        page::{ContainerRecord, Outcome},
    },
    plugin::display::samples::{Sample, Series, SeriesByAnswer},
};

/// What all pods' samples share.
pub struct Sampling<'a> {
    pub task: Task,
    pub count: u32,
    pub every: Duration,
    /// Each sample goes through this whole.
    pub whole: &'a Outputs,
    /// This keeps what is to be shown.
    pub shown: Outputs,
    /// Whether every sample is to be printed at the end.
    pub keeps_samples: bool,
    pub series: RefCell<SeriesByAnswer>,
}

/// One container's samples so far.
struct Run<'a> {
    visit: &'a Visit<'a>,
    sampling: &'a Sampling<'a>,
    series: Series,
    /// The sample whose exit code and standard error stand for all: the first that failed, or else the latest.
    example: Option<ContainerRecord>,
    warnings: BTreeSet<String>,
}

impl Sampling<'_> {
    pub async fn take(&self, visit: &Visit<'_>) -> Answer {
        let mut remote = match question::enter(visit, &self.task).await {
            Ok(remote) => remote,
            Err(answer) => return *answer,
        };
        let (series, (example, warnings)) = (Series::new(self.count), Default::default());
        let mut run = Run { visit, sampling: self, series, example, warnings };
        let cut_short = run.take_all(&mut remote).await.err();
        remote.close().await;
        visit.witness.look(None).await;
        if visit.witness.ends().has(&visit.target) {
            run.series.trend.app_has_restarted();
        }
        let answer = run.answer(cut_short.map(|it| *it));
        self.series.borrow_mut().insert(visit.answer_key(), run.series);
        answer
    }
}

impl Run<'_> {
    /// The error says why no more samples could be taken.
    async fn take_all(&mut self, remote: &mut Remote) -> Result<(), Box<Answer>> {
        let (visit, began) = (self.visit, Instant::now());
        let ended = |reason, why: &str| Answer::failed(&visit.pod, reason, why).after_stop(Ok(())).into();
        let mut due = began;
        for number in 1..=self.sampling.count {
            // The first sample has started with the stream.
            if number > 1 {
                tokio::select! {
                    biased;
                    Halt(reason, why) = visit.aborted() => return Err(ended(reason, &why)),
                    () = sleep_until(due) => {}
                }
                if visit.witness.suspects_an_end() {
                    self.series.trend.app_has_restarted();
                    return Err(ended(INTERRUPTED, "the app has ended, so later samples would be of another process"));
                }
                remote.run_again();
            }
            let started = Instant::now();
            self.take_one(remote, number, started - began).await?;
            // After a sample that was late, the next ones do not hurry to catch up.
            due = (due + self.sampling.every).max(Instant::now());
        }
        Ok(())
    }

    async fn take_one(&mut self, remote: &mut Remote, number: u32, offset: Duration) -> Result<(), Box<Answer>> {
        let (Run { visit, sampling, .. }, time, started) = (&*self, Timestamp::now(), Instant::now());
        let digits = sampling.count.to_string().len();
        let stem = |folder: std::path::PathBuf| {
            folder.join(format!("{number:0digits$}-{}", time.strftime("%Y%m%dT%H%M%S%.3fZ")))
        };
        let open = async { sampling.whole.open(&visit.name(), stem(visit.path()?)).await };
        let output =
            question::unless_stuck(visit.aborted(), open).await.map_err(|error| question::not_saved(visit, &error))?;
        let (mut answer, _) = question::answer(visit, remote, output).await;
        let took = started.elapsed();
        self.warnings.extend(notes::warnings(&answer.record.message).map(String::from));
        let has_ended_by_itself =
            answer.record.outcome == Outcome::Succeeded || answer.record.reason == EXIT_CODE_ERROR;
        match answer.record.containers.pop() {
            Some(container) if has_ended_by_itself => self.add(container, time, offset, took),
            unfinished => {
                self.example = self.example.take().or(unfinished);
                return Err(answer.into());
            }
        }
        Ok(())
    }

    fn add(&mut self, container: ContainerRecord, time: Timestamp, offset: Duration, took: Duration) {
        let (Sampling { shown, every, keeps_samples, .. }, series) = (self.sampling, &mut self.series);
        let streams = container.streams.clone().unwrap_or_default();
        let (has_failed, is_late) = (container.exit_code != Some(0), took > *every);
        series.taken += 1;
        if container.log_truncated {
            self.warnings.insert("a sample of over 16 MiB was left out of the comparison".into());
        } else if !has_failed {
            series.common.add(&streams.stdout);
            series.trend.add(series.taken, offset..offset + took, &streams.stdout, is_late);
        }
        if self.example.as_ref().and_then(|it| it.streams.as_ref()).is_some_and(|it| it.stderr != streams.stderr) {
            self.warnings
                .insert("the samples differ on standard error, which is not compared, and shown for one only".into());
        }
        if is_late {
            self.warnings.insert("a sample took longer than --every, which put the later ones back".into());
        }
        if *keeps_samples {
            let kept = shown.keep_text(&streams.stdout, &streams.stderr);
            let (exit_code, is_cut) = (container.exit_code, kept.is_cut || container.log_truncated);
            series.samples.push(Sample { time, took, exit_code, streams: kept.streams, is_cut });
        }
        if series.failed == 0 {
            let started_at = self.example.take().and_then(|it| it.started_at).or(container.started_at.clone());
            self.example = Some(ContainerRecord { started_at, ..container });
        }
        series.failed += u32::from(has_failed);
        self.visit.count_sample();
    }

    fn answer(&mut self, cut_short: Option<Answer>) -> Answer {
        let (Series { taken, failed, common, .. }, pod) = (&self.series, &self.visit.pod);
        let example = self.example.take().unwrap_or_default();
        let failures = format!(
            "{failed} of {taken} samples failed, the first with exit code {}",
            example.exit_code.unwrap_or_default()
        );
        let mut answer = match cut_short {
            Some(mut answer) => {
                answer.record.message = notes::cause(&answer.record.message);
                if *failed > 0 { answer.noting(&failures) } else { answer }
            }
            None if *failed > 0 => Answer::failed(pod, EXIT_CODE_ERROR, &failures),
            None => Answer::succeeded(pod, ""),
        };
        answer = self.visit.with_notes(answer);
        for what in &self.warnings {
            answer = answer.warning_once(what);
        }
        let Some(said) = example.streams.clone() else { return answer };
        // With no good sample, what a bad one printed is the only clue.
        let kept = self.sampling.shown.keep_text(&common.text().unwrap_or(said.stdout.clone()), &said.stderr);
        answer.with(ContainerRecord { streams: Some(kept.streams), log_truncated: kept.is_cut, ..example })
    }
}
