//! `-o flamegraph`: one picture of all the answers, which are folded stacks.

mod drawing;
mod odd_one;
#[cfg(test)]
mod tests;

use std::io::{self, Write};

use self::drawing::{Picture, Weight};
use super::{
    caveats::{counted, names},
    report::Report,
    stacks::{Drawn, Profiles},
    terminal::one_line,
};
use crate::api::page::{Outcome, Record};

/// The stacks of an answer that lacks its start stand on this frame, apart from the others.
const CUT_FRAME: &str = "[cut: only the end of the answer]";

pub struct Graph {
    picture: Picture,
    /// What the reader must know besides. The picture has the first of these too.
    pub notes: Vec<String>,
}

impl Graph {
    /// The error says why there is nothing to draw.
    pub fn new(report: &Report, diff: bool) -> Result<Graph, String> {
        let of_logs;
        let profiles = match &report.profiles {
            Some(profiles) => profiles,
            None => {
                of_logs = Profiles::of_logs(report.answers());
                &of_logs
            }
        };
        let succeeded = report.answers().iter().filter(|record| record.outcome == Outcome::Succeeded);
        let answers = Vec::from_iter(succeeded.filter_map(|record| Some((record, profiles.of(record)?))));
        let gaps = gaps(report, &answers, diff);
        let mut notes = Vec::from_iter(gaps.iter().cloned().chain(other_lines(&answers)));
        notes.extend(
            profiles
                .is_full()
                .then(|| "there were too many different stacks, so the later ones are drawn as one frame".into()),
        );
        if answers.iter().all(|(_, profile)| profile.samples == 0) {
            let nothing =
                "no answer has a folded stack, such as \"main;serve;parse 42\", so nothing was drawn".to_owned();
            return Err(notes.iter().fold(nothing, |all, note| format!("{all}; {note}")));
        }
        let mut picture = if diff { odd_one::picture(profiles, &answers)? } else { together(profiles, &answers) };
        let idle =
            Vec::from_iter(answers.iter().filter(|(_, it)| it.samples == 0 && !it.is_cut).map(|(record, _)| *record));
        picture.remarks.extend((!idle.is_empty()).then(|| format!("no samples from {}", names(&idle))));
        notes.splice(..0, picture.remarks.clone());
        picture.remarks.extend(gaps.iter().cloned());
        if !gaps.is_empty() {
            picture.title += " (not every pod's whole answer)";
        }
        Ok(Graph { picture, notes })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(&self.picture.to_svg()?)
    }
}

fn together(profiles: &Profiles, answers: &[Drawn]) -> Picture {
    let mut stacks = Vec::new();
    for is_cut in [false, true] {
        let sums = profiles.sums(answers.iter().map(|(_, profile)| *profile).filter(|it| it.is_cut == is_cut));
        let root = if is_cut { format!("{CUT_FRAME};") } else { String::new() };
        let drawn = profiles.stacks().zip(sums).filter(|(_, sum)| *sum > 0);
        stacks.extend(drawn.map(|(stack, sum)| (format!("{root}{stack}"), Weight::Samples(sum))));
    }
    let samples: u64 = answers.iter().map(|(_, profile)| profile.samples).sum();
    let title = format!("{}, {samples} samples", counted(answers.iter().map(|(record, _)| *record)));
    Picture { title, remarks: Vec::new(), stacks }
}

/// Names the pods of which the picture has nothing, or less than all.
fn gaps(report: &Report, answers: &[Drawn], diff: bool) -> Vec<String> {
    let those = |test: &dyn Fn(&Record) -> bool| Vec::from_iter(report.answers().iter().filter(|record| test(record)));
    let cut = Vec::from_iter(answers.iter().filter(|(_, profile)| profile.is_cut).map(|(record, _)| *record));
    let lists = [
        ("failed", those(&|record| record.outcome == Outcome::Failed)),
        ("skipped", those(&Record::is_of_a_live_pod_that_was_skipped)),
        (if diff { "cut, and left out" } else { "cut" }, cut),
    ];
    let named = lists
        .into_iter()
        .filter(|(_, records)| !records.is_empty())
        .map(|(what, records)| format!("{what}: {}", names(&records)));
    let unanswered = report.summary.matched.saturating_sub(report.summary.answered).saturating_add(report.missing);
    let unreachable = report.unreachable.iter().map(|it| format!("not asked: context {}", it.context));
    named.chain((unanswered > 0).then(|| format!("no result from {unanswered} more"))).chain(unreachable).collect()
}

fn other_lines(answers: &[Drawn]) -> Option<String> {
    let (record, example) =
        answers.iter().find_map(|(record, profile)| Some((record, profile.first_other_line.as_ref()?)))?;
    let count: u64 = answers.iter().map(|(_, profile)| profile.other_lines).sum();
    Some(format!(
        "lines that are not folded stacks were left out: {count}, such as \"{}\" from {}",
        one_line(example, 80),
        record.name()
    ))
}
