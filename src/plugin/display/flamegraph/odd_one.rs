//! `--diff`: finds the pod that is least like the others, and what it does more of.

use indexmap::IndexSet;

use super::drawing::{Picture, Weight};
use crate::plugin::display::{
    caveats::counted,
    stacks::{Drawn, Profile, Profiles},
    terminal::one_line,
};

/// Pods are compared by the function in which each sample was taken. Whole stacks are mostly too rare to compare.
struct Functions<'a> {
    names: IndexSet<&'a str>,
    /// For each stack, the place of its last frame among the names.
    of_stack: Vec<usize>,
}

impl<'a> Functions<'a> {
    fn new(profiles: &'a Profiles) -> Functions<'a> {
        let mut names = IndexSet::new();
        let of_stack =
            profiles.stacks().map(|stack| names.insert_full(stack.rsplit(';').next().unwrap_or(stack)).0).collect();
        Functions { names, of_stack }
    }

    fn add(&self, profile: &Profile, sums: &mut [f64]) {
        for (stack, count) in &profile.counts {
            sums[self.of_stack[*stack]] += *count as f64;
        }
    }
}

pub fn picture(profiles: &Profiles, answers: &[Drawn]) -> Result<Picture, String> {
    let whole = Vec::from_iter(answers.iter().filter(|(_, profile)| !profile.is_cut));
    if whole.len() < 2 {
        return Err("--diff needs whole answers from two pods or more, so nothing was drawn".into());
    }
    let (functions, others) = (Functions::new(profiles), (whole.len() - 1) as f64);
    let mut totals = vec![0.0; functions.names.len()];
    whole.iter().for_each(|(_, profile)| functions.add(profile, &mut totals));
    // For each function, how many more samples the pod has than the mean of the others.
    let excess = |profile: &Profile| {
        let mut own = vec![0.0; totals.len()];
        functions.add(profile, &mut own);
        own.into_iter().zip(&totals).map(|(own, total)| own - (total - own) / others)
    };
    // Two pods are equally far from each other. Then the one with more samples is taken.
    let by_distance =
        whole.iter().map(|it| ((excess(it.1).map(f64::abs).sum::<f64>().round() as u64, it.1.samples), **it));
    let (_, (record, odd)) = by_distance.max_by_key(|(distance, _)| *distance).expect("there are two or more");
    let rest = || whole.iter().filter(|(other, _)| !std::ptr::eq(*other, record));
    let mean_samples = rest().map(|(_, profile)| profile.samples as f64).sum::<f64>() / others;
    if odd.samples == 0 {
        let name = record.name();
        return Err(format!(
            "the odd one is {name}, which has no samples where the others have {mean_samples:.0} each, so nothing was drawn"
        ));
    }

    let (place, most) = excess(odd).enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
    let (function, way) = (one_line(functions.names[place], 200), if most < 0.0 { "fewer" } else { "more" });
    let (own, usual) = (profiles.sums([odd].into_iter()), profiles.sums(rest().map(|(_, profile)| *profile)));
    let weights = own
        .into_iter()
        .zip(usual)
        .map(|(own, usual)| Weight::Compared { usual: (usual as f64 / others).round() as u64, own });
    let stacks =
        profiles.stacks().zip(weights).filter(|(_, weight)| !matches!(weight, Weight::Compared { own: 0, .. }));
    Ok(Picture {
        title: format!(
            "{} against {}: {} samples, where they have {mean_samples:.0} each",
            record.name(),
            counted(rest().map(|it| it.0)),
            odd.samples
        ),
        remarks: vec![format!(
            "{} is least like the others, most of all in {function}: {:.0} samples {way}",
            record.name(),
            most.abs()
        )],
        stacks: stacks.map(|(stack, weight)| (stack.into(), weight)).collect(),
    })
}
