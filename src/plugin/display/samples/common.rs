//! What all of a pod's samples have in common, and what came and went.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::text::MOST_NAMED;

/// For `--diff`, at most this many of the pieces that came and went are kept, and this much of their text.
const MOST_LISTED: usize = 100;
const MOST_LISTED_BYTES: usize = 64 << 10;

/// A *piece* is a paragraph, or a line.
#[derive(Default)]
pub struct Common {
    samples: u32,
    /// The first sample that has any text decides this.
    by_paragraph: Option<bool>,
    /// The first sample's pieces that each later one has had too, as many times over.
    kept: Vec<String>,
    /// How many pieces all the samples have had together.
    pieces: u64,
    /// The first pieces that came or went, each with the number of samples that had it.
    listed: Vec<(String, u32)>,
    listed_bytes: usize,
    has_unlisted: bool,
}

impl Common {
    pub fn add(&mut self, sample: &str) {
        if self.by_paragraph.is_none() && !sample.trim().is_empty() {
            self.by_paragraph = Some(sample.trim_start().lines().any(is_blank));
        }
        let pieces = split(sample, self.by_paragraph == Some(true));
        self.pieces += pieces.len() as u64;
        self.samples += 1;
        if self.samples == 1 {
            self.kept = pieces;
            return;
        }
        let mut unmatched = HashMap::<&str, u32>::new();
        pieces.iter().for_each(|piece| *unmatched.entry(piece).or_default() += 1);
        let mut take =
            |piece: &str| unmatched.get_mut(piece).filter(|count| **count > 0).map(|count| *count -= 1).is_some();
        let went = Vec::from_iter(self.kept.extract_if(.., |piece| !take(piece)));
        for (piece, samples) in &mut self.listed {
            *samples += u32::from(take(piece));
        }
        went.iter().for_each(|piece| self.list(piece, self.samples - 1));
        pieces.iter().filter(|piece| take(piece)).for_each(|piece| self.list(piece, 1));
    }

    fn list(&mut self, piece: &str, samples: u32) {
        self.has_unlisted |= self.listed.len() == MOST_LISTED || self.listed_bytes + piece.len() > MOST_LISTED_BYTES;
        if !self.has_unlisted {
            self.listed_bytes += piece.len();
            self.listed.push((piece.into(), samples));
        }
    }

    /// There is none before the first sample.
    pub fn text(&self) -> Option<String> {
        let text = if self.by_paragraph == Some(true) { fold(&self.kept).join("\n\n") } else { self.kept.join("\n") };
        (self.samples > 0).then(|| text + if self.kept.is_empty() { "" } else { "\n" })
    }

    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// How many pieces the samples have had besides the common ones, all counted together.
    pub fn passing(&self) -> u64 {
        self.pieces - self.kept.len() as u64 * u64::from(self.samples)
    }

    pub fn unit(&self) -> &'static str {
        if self.by_paragraph == Some(true) { "paragraph" } else { "line" }
    }

    /// The pieces that came and went, each with the number of samples that had it, and whether there were more.
    pub fn came_and_went(&self) -> (&[(String, u32)], bool) {
        (&self.listed, self.has_unlisted)
    }
}

/// Shows many paragraphs that differ only in their first line as one, and before the others, so that a pool of idle threads
/// does not bury a stuck one.
fn fold(paragraphs: &[String]) -> Vec<String> {
    let mut first_lines = IndexMap::<_, Vec<_>>::new();
    for (first_line, rest) in paragraphs.iter().filter_map(|it| it.split_once('\n')) {
        first_lines.entry(rest).or_default().push(first_line);
    }
    first_lines.retain(|_, lines| lines.len() > MOST_NAMED);
    let folded = first_lines.iter().map(|(rest, lines)| {
        format!("{}\n(each of these {} lines is followed by this:)\n{rest}", lines.join("\n"), lines.len())
    });
    let is_folded =
        |paragraph: &str| paragraph.split_once('\n').is_some_and(|(_, rest)| first_lines.contains_key(rest));
    folded.chain(paragraphs.iter().filter(|it| !is_folded(it)).cloned()).collect()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

fn split(sample: &str, by_paragraph: bool) -> Vec<String> {
    let lines = Vec::from_iter(sample.lines());
    match by_paragraph {
        true => lines.split(|line| is_blank(line)).filter(|it| !it.is_empty()).map(|it| it.join("\n")).collect(),
        false => lines.into_iter().filter(|line| !is_blank(line)).map(String::from).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(samples: &[&str]) -> Common {
        let mut common = Common::default();
        samples.iter().for_each(|sample| common.add(sample));
        common
    }

    #[test]
    fn lines_are_compared_whatever_their_order_and_as_often_as_each_is_there() {
        let common = of(&["a\nb\nb\nc\n", "b\nc\nb\na\nd\n", "d\nb\na\n"]);
        assert_eq!((common.text().unwrap().as_str(), common.passing()), ("a\nb\n", 6));
        let listed = [("d", 2), ("b", 2), ("c", 2)].map(|(piece, samples)| (piece.to_owned(), samples));
        assert_eq!(common.came_and_went(), (&listed[..], false));
    }

    #[test]
    fn a_paragraph_is_common_only_as_a_whole() {
        let common = of(&["stuck\n at a\n\nbusy\n at b\n", "busy\r\n at c\r\n \r\nstuck\r\n at a\r\n"]);
        assert_eq!((common.text().unwrap().as_str(), common.unit()), ("stuck\n at a\n", "paragraph"));
    }

    #[test]
    fn one_paragraph_that_ends_with_a_blank_line_is_not_taken_for_lines() {
        assert_eq!(of(&["busy 1\n at a\n\n", "busy 2\n at a\n\n"]).text().unwrap(), "");
    }

    #[test]
    fn many_paragraphs_that_differ_in_their_first_line_are_compared_one_by_one_and_shown_as_one() {
        let pool =
            |size| String::from_iter((0..size).map(|number| format!("http-{number}\n at wait\n\n"))) + "odd\n at b\n";
        let expected = "http-0\nhttp-1\nhttp-2\nhttp-3\nhttp-4\nhttp-5\n(each of these 6 lines is followed by this:)\n at wait\n\nodd\n at b\n";
        assert_eq!(of(&[&pool(6), &pool(8)]).text().unwrap(), expected);
    }

    #[test]
    fn what_is_kept_does_not_grow_with_the_samples() {
        let mut common = Common::default();
        (0..5000).for_each(|number| common.add(&format!("same\n{number}\n")));
        let (listed, has_more) = common.came_and_went();
        assert_eq!(
            (common.text().unwrap().as_str(), listed.len(), has_more, common.passing()),
            ("same\n", 100, true, 5000)
        );
    }
}
