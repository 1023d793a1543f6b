//! The flags that say how answers are compared, and the masks that two of them put over an answer.

use std::{borrow::Cow, num::NonZeroUsize, sync::Arc};

use clap::Args;
use regex::{Captures, Regex, RegexBuilder};

use super::traits::TraitsByPod;
use crate::api::page::{Record, Streams};

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Comparing answers")]
pub struct Reading {
    /// Ignore what this matches when grouping; can be repeated
    #[arg(long, value_name = "REGEX", value_parser = regex, allow_hyphen_values = true)]
    pub mask: Vec<Regex>,
    /// Ignore each pod's own name and address when grouping
    #[arg(long)]
    pub mask_pod: bool,
    /// Exit with 1 unless there is one answer
    #[arg(long)]
    pub expect_same: bool,
    /// Answers are numbers: show the N largest, and how all are spread
    #[arg(long, value_name = "N", conflicts_with_all = ["output", "diff", "mask", "mask_pod"])]
    pub top: Option<NonZeroUsize>,
}

fn regex(text: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(text).multi_line(true).build()
}

/// Words that belong to one pod, each with what is shown in its place.
pub type OwnWords<'a> = Vec<(&'a str, &'static str)>;

impl Reading {
    pub fn has_masks(&self) -> bool {
        self.mask_pod || !self.mask.is_empty()
    }

    pub fn own_words<'a>(&self, record: &'a Record, traits: &'a TraitsByPod) -> OwnWords<'a> {
        let addresses = traits.get(&record.uid).into_iter().flat_map(|it| &it.addresses).map(|it| (&**it, "<address>"));
        // A host's name is the first 63 characters of its pod's.
        let names = [&*record.pod, record.pod.get(..63).unwrap_or_default().trim_end_matches(['-', '.'])];
        let words = names.into_iter().map(|name| (name, "<pod>")).chain(addresses);
        words.filter(|(word, _)| self.mask_pod && !word.is_empty()).collect()
    }

    pub fn masked(&self, record: &Record, own: &OwnWords) -> Record {
        let mask = |text: &str| {
            // A pattern such as `\d*` also matches between any two characters.
            let stand_in = |found: &Captures| if found[0].is_empty() { "" } else { "<masked>" };
            let text = without_own_words(text, own).into_owned();
            self.mask.iter().fold(text, |text, regex| regex.replace_all(&text, stand_in).into_owned())
        };
        let mut record = record.clone();
        for container in &mut record.containers {
            container.log = container.log.as_deref().map(mask);
            container.termination_message = mask(&container.termination_message);
            if let Some(streams) = &mut container.streams {
                let (stdout, stderr) = (mask(&streams.stdout), mask(&streams.stderr));
                // Where the text is not all of the bytes, only the digests can tell whether two answers are equal.
                let is_altered =
                    [&streams.stdout, &streams.stderr].iter().any(|it| it.contains(char::REPLACEMENT_CHARACTER));
                let digests =
                    if container.log_truncated || is_altered { Streams::clone(streams) } else { Streams::default() };
                *streams = Arc::new(Streams { stdout, stderr, verified: streams.verified, ..digests });
            }
        }
        record
    }
}

/// Only whole words are replaced, so web-1 leaves web-10 alone.
pub fn without_own_words<'a>(text: &'a str, own: &OwnWords) -> Cow<'a, str> {
    own.iter().fold(Cow::from(text), |text, (word, stand_in)| {
        let is_whole = |start: &usize| {
            !text[..*start].ends_with(char::is_alphanumeric)
                && !text[start + word.len()..].starts_with(char::is_alphanumeric)
        };
        let (mut masked, mut done) = (String::new(), 0);
        for start in text.match_indices(word).map(|(start, _)| start).filter(is_whole) {
            masked.extend([&text[done..start], stand_in]);
            done = start + word.len();
        }
        if done == 0 { text } else { (masked + &text[done..]).into() }
    })
}
