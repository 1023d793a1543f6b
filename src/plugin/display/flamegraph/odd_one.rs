//! `--diff`: finds the pod that is least like the others, and what it does more of.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::drawing::{Picture, Weight};
use crate::plugin::display::{
    caveats::counted,
    stacks::{Drawn, Profile, Profiles},
    terminal::one_line,
};

/// Pods are compared by the function in which each sample was taken, together with its caller. Whole stacks are mostly too rare to compare.
struct Functions<'a> {
    names: IndexSet<&'a str>,
    /// For each stack, the place of its last two frames among the names.
    of_stack: Vec<usize>,
}

impl<'a> Functions<'a> {
    fn new(profiles: &'a Profiles) -> Functions<'a> {
        let mut names = IndexSet::new();
        let of_stack = profiles.stacks().map(|stack| names.insert_full(last_two(stack)).0).collect();
        Functions { names, of_stack }
    }

    fn add(&self, profile: &Profile, sums: &mut [f64]) {
        for (stack, count) in &profile.counts {
            sums[self.of_stack[*stack]] += *count as f64;
        }
    }
}

fn last_two(stack: &str) -> &str {
    stack.rmatch_indices(';').nth(1).map_or(stack, |(place, _)| &stack[place + 1..])
}

/// `excess` is how many more samples the pod has there than the others.
fn remark(pod: &str, frames: &str, excess: f64) -> String {
    let function = match frames.split_once(';') {
        Some((caller, function)) => format!("{}, called by {}", one_line(function, 200), one_line(caller, 200)),
        None => one_line(frames, 200),
    };
    let way = if excess < 0.0 { "fewer" } else { "more" };
    match excess.abs().round() {
        0.0 => format!("all pods are alike, and {pod} is shown"),
        1.0 => format!("{pod} is least like the others, most of all in {function}: 1 sample {way}"),
        count => format!("{pod} is least like the others, most of all in {function}: {count} samples {way}"),
    }
}

pub fn picture(profiles: &Profiles, answers: &[Drawn]) -> Result<Picture, String> {
    // With `--all-containers`, a sidecar is compared with the other pods' sidecars.
    let mut by_container = BTreeMap::<_, Vec<_>>::new();
    for answer @ (record, _) in answers.iter().filter(|(_, profile)| !profile.is_cut) {
        by_container.entry(&record.part).or_default().push(*answer);
    }
    let functions = Functions::new(profiles);
    let pictures = by_container.into_values().filter_map(|mut alike| {
        // An idle pod would pull the mean down, and make all that the others do look odd.
        if alike.iter().filter(|(_, profile)| profile.samples > 0).count() > 1 {
            alike.retain(|(_, profile)| profile.samples > 0);
        }
        compare(profiles, &functions, &alike)
    });
    let (_, picture) = pictures
        .max_by_key(|(distance, _)| *distance)
        .ok_or("--diff needs whole answers from two pods or more, so nothing was drawn")?;
    Ok(picture)
}

/// Draws the answer that is least like the others, and says by how many samples it differs in all.
fn compare(profiles: &Profiles, functions: &Functions, whole: &[Drawn]) -> Option<(u64, Picture)> {
    if whole.len() < 2 {
        return None;
    }
    let others = (whole.len() - 1) as f64;
    let mut totals = vec![0.0; functions.names.len()];
    whole.iter().for_each(|(_, profile)| functions.add(profile, &mut totals));
    // For each function, how many more samples the pod has than the mean of the others.
    let excess = |profile: &Profile| {
        let mut own = vec![0.0; totals.len()];
        functions.add(profile, &mut own);
        own.into_iter().zip(&totals).map(|(own, total)| own - (total - own) / others)
    };
    // Two pods are equally far from each other. Then the one with more samples is taken.
    let by_distance = whole
        .iter()
        .filter(|(_, profile)| profile.samples > 0)
        .map(|it| ((excess(it.1).map(f64::abs).sum::<f64>().round() as u64, it.1.samples), *it));
    let ((distance, _), (record, odd)) = by_distance.max_by_key(|(distance, _)| *distance)?;
    let rest = || whole.iter().filter(|(other, _)| !std::ptr::eq(*other, record));
    let mean_samples = rest().map(|(_, profile)| profile.samples as f64).sum::<f64>() / others;

    // What the pod does more of is the likelier cause, and is in the picture.
    let weight = |excess: f64| if excess < 0.0 { -excess / 2.0 } else { excess };
    let (place, most) = excess(odd).enumerate().max_by(|a, b| weight(a.1).total_cmp(&weight(b.1))).unwrap_or_default();
    let (own, usual) = (profiles.sums([odd].into_iter()), profiles.sums(rest().map(|(_, profile)| *profile)));
    let weights = own
        .into_iter()
        .zip(usual)
        .map(|(own, usual)| Weight::Compared { usual: (usual as f64 / others).round() as u64, own });
    let stacks =
        profiles.stacks().zip(weights).filter(|(_, weight)| !matches!(weight, Weight::Compared { own: 0, .. }));
    let picture = Picture {
        title: format!(
            "{} against {}: {} samples, against a mean of {mean_samples:.0}",
            record.name(),
            counted(rest().map(|it| it.0)),
            odd.samples
        ),
        remarks: vec![remark(&record.name(), functions.names[place], most)],
        stacks: stacks.map(|(stack, weight)| (stack.into(), weight)).collect(),
    };
    Some((distance, picture))
}
