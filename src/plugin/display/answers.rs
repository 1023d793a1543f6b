//! What each pod said, and which pods said the same.

use std::{borrow::Cow, cmp::Reverse, collections::HashMap, hash::Hash};

use super::{
    reading::{Reading, without_own_words},
    traits::TraitsByPod,
};
use crate::api::{
    notes,
    page::{ContainerRecord, Outcome, ROTATED, Record},
};

pub struct Group<'a> {
    /// It is never empty.
    pub records: Vec<&'a Record>,
    /// It stands for all of them, with the masks applied.
    pub sample: Cow<'a, Record>,
}

/// Successes come first, then failures, then skipped pods. Within each the commonest is first, so that the odd ones end
/// up next to the prompt.
pub fn groups<'a>(records: &'a [Record], reading: &Reading, traits: &TraitsByPod) -> Vec<Group<'a>> {
    let equal = places(records.iter().map(key));
    let mut groups = gather(records.iter().map(|it| Group { records: vec![it], sample: Cow::Borrowed(it) }), equal);
    if reading.has_masks() {
        groups.iter_mut().for_each(|group| group.sample = Cow::Owned(masked(&group.records, reading, traits)));
        let equal = places(groups.iter().map(|group| key(&group.sample)));
        groups = gather(groups, equal);
        // This is their order in `records`.
        groups.iter_mut().for_each(|group| group.records.sort_by_key(|record| std::ptr::from_ref(*record)));
    }
    groups.sort_by_key(|group| (group.sample.outcome as u8, Reverse(group.records.len())));
    groups
}

/// For each key, the number of the first that is equal to it, counting only distinct ones.
fn places<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<usize> {
    let mut known = HashMap::new();
    let place = |key| {
        let next = known.len();
        *known.entry(key).or_insert(next)
    };
    keys.map(place).collect()
}

fn gather<'a>(parts: impl IntoIterator<Item = Group<'a>>, places: Vec<usize>) -> Vec<Group<'a>> {
    let mut groups = Vec::<Group>::new();
    for (part, place) in parts.into_iter().zip(places) {
        match groups.get_mut(place) {
            Some(group) => group.records.extend(part.records),
            None => groups.push(part),
        }
    }
    groups
}

/// The target container's name is no part of it: pods that differ only in that have given the same answer.
fn key(record: &Record) -> impl Hash + Eq {
    let flaws = |it: &ContainerRecord| (it.log.is_some(), it.log_error.is_empty(), it.log_error == ROTATED);
    let flaws: Vec<_> = record.containers.iter().map(flaws).collect();
    let warnings: Vec<_> = notes::warnings(&record.message).collect();
    let cause = (record.outcome as u8, &record.reason, notes::cause(&record.cause_detail()), record.stopped);
    (cause, said(record), flaws, warnings)
}

fn said(record: &Record) -> impl Hash + Eq {
    Vec::from_iter(record.containers.iter().map(|it| (it.exit_code, parts(it), it.log_truncated, &it.streams)))
}

/// A mask never parts equal answers, as it would where every pod lists the names of all.
fn masked(equal: &[&Record], reading: &Reading, traits: &TraitsByPod) -> Record {
    let (text, own) = (answer(equal[0]), reading.own_words(equal[0], traits));
    let first = without_own_words(&text, &own);
    let suits_all = equal[1..].iter().all(|it| without_own_words(&text, &reading.own_words(it, traits)) == first);
    reading.masked(equal[0], &if suits_all { own } else { Vec::new() })
}

/// Its place among the groups.
pub fn commonest(groups: &[Group]) -> Option<usize> {
    let answered = (0..groups.len()).filter(|it| has_answer(&groups[*it].sample));
    answered.min_by_key(|it| (Reverse(groups[*it].records.len()), groups[*it].sample.outcome != Outcome::Succeeded))
}

/// Why the pods that succeeded cannot be said to have given one answer, unless they can.
pub fn why_not_same(groups: &[Group]) -> Option<String> {
    let samples = || groups.iter().map(|group| &*group.sample).filter(|it| it.outcome == Outcome::Succeeded);
    let is_inexact = |it: &ContainerRecord| {
        it.streams.is_none() && (it.lacks_output() || parts(it).concat().contains(char::REPLACEMENT_CHARACTER))
    };
    let records = groups.iter().flat_map(|group| &group.records).filter(|it| it.outcome == Outcome::Succeeded);
    if places(records.map(|it| &it.files)).into_iter().max() > Some(0) {
        return Some("the pods left different files".into());
    }
    match places(samples().map(said)).into_iter().max() {
        None => Some("no pod has answered".into()),
        Some(last @ 1..) => Some(format!("the pods gave {} answers", last + 1)),
        Some(0) => samples()
            .any(|it| !has_answer(it) || it.containers.iter().any(is_inexact))
            .then(|| "output is cut, altered or missing, so the pods may differ; exec compares all of it".into()),
    }
}

/// A log that was not kept is not an empty one.
pub fn has_answer(record: &Record) -> bool {
    record.containers.iter().any(|it| it.log.is_some() || it.streams.is_some() || !it.termination_message.is_empty())
}

/// The log and the termination message, less their last newline. The message may be the log's end over again.
/// For a command that was run through `pods/exec`, they are standard output and standard error.
fn parts(container: &ContainerRecord) -> [&str; 2] {
    if let Some(streams) = &container.streams {
        let stdout = if streams.is_delivered { "" } else { &streams.stdout };
        return [stdout, &streams.stderr].map(|it| it.strip_suffix('\n').unwrap_or(it));
    }
    let [log, message] = [container.log.as_deref().unwrap_or_default(), &container.termination_message]
        .map(|it| it.strip_suffix('\n').unwrap_or(it));
    [log, if log.ends_with(message) { "" } else { message }]
}

/// What the pod said, with its control characters not yet escaped.
pub fn answer(record: &Record) -> Cow<'_, str> {
    let mut pieces: Vec<Cow<str>> = Vec::new();
    for container in &record.containers {
        if record.containers.len() > 1 {
            pieces.push(format!("[{}]", container.name).into());
        }
        if let Some(streams) = container.streams.as_ref().filter(|it| it.is_delivered && it.bytes > 0) {
            pieces.push(format!("({} bytes, sha256 {})", streams.bytes, &streams.sha256[..12]).into());
        }
        pieces.extend(parts(container).into_iter().filter(|it| !it.is_empty()).map(Cow::from));
    }
    if pieces.len() == 1 { pieces.remove(0) } else { pieces.join("\n").into() }
}
