//! What a group's pods have in common, where that is unlikely to be chance.

use std::collections::{BTreeMap, HashMap};

use super::{answers::Group, traits::TraitsByPod};
use crate::api::page::Record;

/// If answers have nothing to do with pods, at most this share of reports has any pattern.
const CHANCE: f64 = 0.05;

/// One attribute in which pods differ.
struct Attribute<'a> {
    /// What comes between "all" and the value.
    words: &'static str,
    value: Box<dyn Fn(&'a Record) -> Option<&'a str> + 'a>,
    /// How many pods have each value.
    counts: HashMap<&'a str, usize>,
    /// How many values there are of each of those counts.
    sizes: BTreeMap<usize, usize>,
}

impl<'a> Attribute<'a> {
    /// There is none if all pods are alike in it, or if it is not known of some.
    fn new(
        words: &'static str,
        groups: &[Group<'a>],
        value: impl Fn(&'a Record) -> Option<&'a str> + 'a,
    ) -> Option<Self> {
        let (mut counts, mut sizes) = (HashMap::new(), BTreeMap::new());
        for record in groups.iter().flat_map(|group| &group.records) {
            *counts.entry(value(record)?).or_default() += 1;
        }
        counts.values().for_each(|count| *sizes.entry(*count).or_default() += 1);
        (counts.len() > 1).then(|| Attribute { words, value: Box::new(value), counts, sizes })
    }

    /// The value that all these have, and how many pods have it in all.
    fn shared(&self, records: &[&'a Record]) -> Option<(&'a str, usize)> {
        let value = (self.value)(records[0]).filter(|it| !it.is_empty())?;
        records.iter().all(|it| (self.value)(it) == Some(value)).then(|| (value, self.counts[value]))
    }

    /// The probability that `drawn` of `all` pods, taken at random, share a value that at most `count` pods have.
    fn probability(&self, drawn: usize, count: usize, all: usize) -> f64 {
        let within =
            |size: usize| (0..drawn).map(|taken| (size - taken) as f64 / (all - taken) as f64).product::<f64>();
        self.sizes.range(drawn..=count).map(|(size, values)| *values as f64 * within(*size)).sum()
    }
}

/// For each group, words such as "all on node-7".
pub fn find<'a>(groups: &[Group<'a>], traits: &'a TraitsByPod) -> Vec<Option<String>> {
    // Of two that fit equally well, the earlier is named.
    let attributes = [
        Attribute::new("in context", groups, |it| Some(&it.context)),
        Attribute::new("in namespace", groups, |it| Some(&it.namespace)),
        Attribute::new("named", groups, |it| Some(&it.part)),
        // Only the image of the default container is known.
        Attribute::new("with image", groups, |it| Some(&traits.get(&it.uid).filter(|_| it.part.is_empty())?.image)),
        Attribute::new("of", groups, |it| Some(&traits.get(&it.uid)?.owner)),
        Attribute::new("on", groups, |it| Some(&it.node)),
    ];
    let attributes: Vec<_> = attributes.into_iter().flatten().collect();
    let sizes = || groups.iter().map(|group| group.records.len());
    let (all, largest) = (sizes().sum(), sizes().max().unwrap_or_default());
    // Every look is another chance of a coincidence. The largest group is only what the others leave.
    let looks = attributes.len() * sizes().filter(|size| *size > 1).count().saturating_sub(1).max(1);
    let pattern = |Group { records, .. }: &Group<'a>| {
        let size = Some(records.len()).filter(|size| *size > 1)?;
        let shared = attributes.iter().filter_map(|attribute| Some((attribute, attribute.shared(records)?)));
        let shared = shared.filter(|(_, (_, count))| size < largest || *count == size);
        let unlikely = shared.filter(|(it, (_, count))| it.probability(size, *count, all) * looks as f64 <= CHANCE);
        let (attribute, (value, count)) = unlikely.min_by_key(|(_, (_, count))| *count)?;
        let others = if count > size { format!(", like {} more", count - size) } else { String::new() };
        Some(format!("all {} {value}{others}", attribute.words))
    };
    groups.iter().map(pattern).collect()
}
