//! Reads answers as folded stacks. Each distinct stack is kept once, however many pods have it.

use std::collections::HashMap;

use indexmap::IndexSet;

use crate::{
    api::page::{Outcome, Record},
    plugin::display::samples::AnswerKey,
};

/// The text of all distinct stacks together may take this much memory.
const MOST_STACK_BYTES: usize = 64 << 20;
const TOO_MANY: &str = "[too many different stacks]";
/// No profiler counts this far, and sums of such numbers cannot overflow.
const MOST_SAMPLES: u64 = 1 << 48;

#[derive(Default)]
pub struct Profiles {
    stacks: IndexSet<Box<str>>,
    stack_bytes: usize,
    answers: HashMap<AnswerKey, Profile>,
}

/// One answer.
#[derive(Default)]
pub struct Profile {
    /// Each stack's place among all the stacks, and its samples.
    pub counts: Vec<(usize, u64)>,
    pub samples: u64,
    pub is_cut: bool,
    pub other_lines: u64,
    pub first_other_line: Option<String>,
}

/// An answer that has succeeded, with its stacks.
pub type Drawn<'a> = (&'a Record, &'a Profile);

impl Profiles {
    /// For a job, whose results have the logs.
    pub fn of_logs(records: &[Record]) -> Profiles {
        let mut profiles = Profiles::default();
        for record in records.iter().filter(|record| record.outcome == Outcome::Succeeded) {
            for container in &record.containers {
                let is_cut = container.lacks_output() || container.log.is_none();
                profiles.add(
                    (record.uid.clone(), record.part.clone()),
                    container.log.as_deref().unwrap_or_default(),
                    is_cut,
                );
            }
        }
        profiles
    }

    pub fn add(&mut self, key: AnswerKey, text: &str, is_cut: bool) {
        let mut profile = self.answers.remove(&key).unwrap_or_default();
        profile.is_cut |= is_cut;
        for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
            // The end of a line that was too long to keep begins with an ellipsis, and is not a whole stack.
            match folded(line)
                .filter(|(_, count)| *count <= MOST_SAMPLES - profile.samples && !(is_cut && line.starts_with('…')))
            {
                Some((stack, count)) => {
                    profile.counts.push((self.place_of(stack), count));
                    profile.samples += count;
                }
                None => {
                    profile.other_lines += 1;
                    profile.first_other_line.get_or_insert_with(|| line[..line.floor_char_boundary(400)].into());
                }
            }
        }
        profile.counts.shrink_to_fit();
        self.answers.insert(key, profile);
    }

    fn place_of(&mut self, stack: &str) -> usize {
        if let Some(place) = self.stacks.get_index_of(stack) {
            return place;
        }
        self.stack_bytes += stack.len() + size_of::<(Box<str>, [usize; 4])>();
        self.stacks.insert_full(if self.is_full() { TOO_MANY } else { stack }.into()).0
    }

    pub fn is_full(&self) -> bool {
        self.stack_bytes > MOST_STACK_BYTES
    }

    pub fn of(&self, record: &Record) -> Option<&Profile> {
        self.answers.get(&(record.uid.clone(), record.part.clone()))
    }

    pub fn stacks(&self) -> impl Iterator<Item = &str> {
        self.stacks.iter().map(|stack| &**stack)
    }

    /// For each of the stacks, its samples in these answers together.
    pub fn sums<'a>(&self, profiles: impl Iterator<Item = &'a Profile>) -> Vec<u64> {
        let mut sums = vec![0u64; self.stacks.len()];
        for (place, count) in profiles.flat_map(|profile| &profile.counts) {
            sums[*place] = sums[*place].saturating_add(*count);
        }
        sums
    }
}

/// The stack and the count of a line such as `main;serve;parse 42`.
fn folded(line: &str) -> Option<(&str, u64)> {
    let (stack, count) = line.rsplit_once([' ', '\t'])?;
    Some((stack.trim_end(), count.parse().ok()?))
}
