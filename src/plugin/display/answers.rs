//! What each pod said, and which pods said the same.

use std::{borrow::Cow, cmp::Reverse, collections::HashMap};

use crate::api::{
    notes,
    page::{ContainerRecord, Outcome, ROTATED, Record},
};

pub struct Group<'a> {
    /// It is never empty, and the first record stands for all of them.
    pub records: Vec<&'a Record>,
}

impl<'a> Group<'a> {
    pub fn sample(&self) -> &'a Record {
        self.records[0]
    }
}

/// Successes come first, then failures, then skipped pods. Within each the commonest is first, so that the odd ones end
/// up next to the prompt.
pub fn groups(records: &[Record]) -> Vec<Group<'_>> {
    let (mut groups, mut places) = (Vec::<Group>::new(), HashMap::new());
    for record in records {
        let said: Vec<_> = record
            .containers
            .iter()
            .map(|it| {
                (
                    it.exit_code,
                    parts(it),
                    it.log_truncated,
                    it.log.is_some(),
                    it.log_error.is_empty(),
                    it.log_error == ROTATED,
                    &it.streams,
                )
            })
            .collect();
        let notes: Vec<_> = notes::about_the_answer(&record.message).collect();
        let key = (record.outcome as u8, &record.reason, record.cause_detail(), record.stopped, said, notes);
        let place = *places.entry(key).or_insert(groups.len());
        match groups.get_mut(place) {
            Some(group) => group.records.push(record),
            None => groups.push(Group { records: vec![record] }),
        }
    }
    groups.sort_by_key(|group| (group.sample().outcome as u8, Reverse(group.records.len())));
    groups
}

pub fn commonest<'a, 'b>(groups: &'b [Group<'a>]) -> Option<&'b Group<'a>> {
    let answered = groups.iter().filter(|group| has_answer(group.sample()));
    answered.min_by_key(|group| (Reverse(group.records.len()), group.sample().outcome != Outcome::Succeeded))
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
