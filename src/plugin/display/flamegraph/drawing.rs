//! Hands stacks to inferno in such a form that every frame's name stays text, and keeps the picture small.

use std::io;

use inferno::flamegraph::{self, Options, TextTruncateDirection};

use crate::plugin::display::terminal::one_line;

const MOST_SVG_BYTES: usize = 4_000_000;
/// Frames that are narrower than this, in percent, are left out. The first is taken that makes the file small enough.
const LEAST_WIDTHS: [f64; 6] = [0.02, 0.1, 0.5, 2.0, 10.0, 100.0];
const LONGEST_NAME: usize = 300;
/// A browser can hardly show more, and a runaway recursion would make the file as large as it is deep.
const MOST_FRAMES: usize = 2000;
const NO_BREAK_SPACE: &str = "\u{a0}";

pub struct Picture {
    pub title: String,
    /// They stand below the title.
    pub remarks: Vec<String>,
    pub stacks: Vec<(String, Weight)>,
}

#[derive(Clone, Copy)]
pub enum Weight {
    Samples(u64),
    /// The width is `own`, and the colour says how that differs from `usual`.
    Compared {
        usual: u64,
        own: u64,
    },
}

impl Picture {
    pub fn to_svg(&self) -> io::Result<Vec<u8>> {
        let mut stacks = Vec::from_iter(&self.stacks);
        // inferno would sort whole lines, and so put "run2" between "run" and "run;step". As a flame chart it keeps the
        // order that it is given, but reversed.
        stacks.sort_unstable_by(|(a, _), (b, _)| in_order_of_frames(b).cmp(in_order_of_frames(a)));
        let lines = Vec::from_iter(stacks.into_iter().map(|(stack, weight)| line(stack, *weight)));
        let mut svg = Vec::new();
        for least_width in LEAST_WIDTHS {
            let narrow = (least_width > LEAST_WIDTHS[0]).then(|| format!("frames under {least_width}% are left out"));
            let remarks = Vec::from_iter(self.remarks.iter().cloned().chain(narrow));
            let mut options = Options::default();
            (options.title, options.subtitle) =
                (text(&self.title, 200), (!remarks.is_empty()).then(|| text(&remarks.join("; "), 2000)));
            (options.flame_chart, options.deterministic, options.min_width) = (true, true, least_width);
            options.text_truncate_direction = TextTruncateDirection::Right;
            svg.clear();
            flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
            if svg.len() <= MOST_SVG_BYTES {
                break;
            }
        }
        Ok(svg)
    }
}

/// The end of a frame comes before any byte of a name.
fn in_order_of_frames(stack: &str) -> impl Iterator<Item = Option<u8>> {
    stack.bytes().map(|byte| (byte != b';').then_some(byte))
}

/// inferno escapes markup, but not the characters that XML cannot hold.
fn text(text: &str, most: usize) -> String {
    one_line(text, most).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn line(stack: &str, weight: Weight) -> String {
    let mut frames =
        stack.split(';').map(|name| if name.trim().is_empty() { "[unnamed]".into() } else { text(name, LONGEST_NAME) });
    let mut stack = Vec::from_iter(frames.by_ref().take(MOST_FRAMES)).join(";");
    if frames.next().is_some() {
        stack += ";[deeper]";
    }
    // inferno would take "worker 7" for a stack and a count, and "# one" for a comment.
    if let Some((start, last)) =
        stack.rsplit_once(' ').filter(|(_, last)| last.chars().all(|it| it.is_ascii_digit() || it == '.'))
    {
        stack = [start, last].join(NO_BREAK_SPACE);
    }
    if let Some(rest) = stack.strip_prefix('#').filter(|rest| rest.is_empty() || rest.starts_with(' ')) {
        stack = format!("[#]{rest}");
    }
    match weight {
        Weight::Samples(count) => format!("{stack} {count}"),
        Weight::Compared { usual, own } => format!("{stack} {usual} {own}"),
    }
}
