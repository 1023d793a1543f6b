//! Makes text from the cluster fit to store: bounded, on one line, and without echoed objects.

/// What a character costs in etcd: Go's JSON encoder writes `<` as six bytes.
fn stored_len(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' => 2,
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' | '\0'..' ' => 6,
        _ => character.len_utf8(),
    }
}

pub fn stored_size(text: &str) -> usize {
    text.chars().map(stored_len).sum()
}

/// One line of at most `limit` stored bytes, with nothing in it that a terminal would act on.
pub fn line(text: &str, limit: usize) -> String {
    let words = text.split(|it: char| it.is_control() || it.is_whitespace()).filter(|word| !word.is_empty());
    let mut line = String::new();
    let mut size = '…'.len_utf8();
    for character in words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1) {
        size += stored_len(character);
        if size > limit {
            line.push('…');
            break;
        }
        line.push(character);
    }
    line
}

/// The server quotes the whole patch when it cannot decode it, and a diff when a container would change. Both can hold
/// env values.
pub fn without_echo(message: &str) -> String {
    let mut kept = String::new();
    let mut rest = message;
    while let Some(start) = ["\"{", "\"map["].iter().filter_map(|opening| rest.find(opening)).min() {
        kept.push_str(&rest[..start]);
        kept.push('…');
        let mut escaped = false;
        let end = rest[start + 1..].find(|character| {
            let closes = character == '"' && !escaped;
            escaped = character == '\\' && !escaped;
            closes
        });
        rest = end.map_or("", |end| &rest[start + end + 2..]);
    }
    kept.push_str(rest);
    let diff = ["\n@@", "\n---", "{"].iter().filter_map(|opening| kept.find(opening)).min();
    kept.truncate(diff.unwrap_or(kept.len()));
    kept
}

/// A tail that was cut may begin in the middle of a character.
pub fn from_tail(bytes: &[u8], cut: bool) -> std::borrow::Cow<'_, str> {
    let partial = bytes.iter().take(if cut { 3 } else { 0 }).take_while(|byte| **byte & 0xc0 == 0x80).count();
    String::from_utf8_lossy(&bytes[partial..])
}

/// As many of the text's last lines as fit both limits, and whether that is less than the whole. The end of a line
/// could pass for a line, as 100 does for 2100, so one is kept only if no line fits, and then after an ellipsis.
pub fn last_lines(text: &str, is_cut: bool, most_bytes: usize, most_stored: usize) -> (String, bool) {
    let start = text.len() - end(text, most_bytes, most_stored).len();
    if start == 0 && !is_cut {
        return (text.into(), false);
    }
    let from_before = &text[text.floor_char_boundary(start.saturating_sub(1))..];
    if let Some((_, lines)) = from_before.split_once('\n').filter(|(_, lines)| !lines.is_empty()) {
        return (lines.into(), true);
    }
    // The ellipsis takes the place of some text, so that the limits hold. A tail that was cut has a byte too many.
    let rest = &text[text.ceil_char_boundary(start.max(1) + '…'.len_utf8())..];
    (if rest.is_empty() { String::new() } else { format!("…{rest}") }, true)
}

/// As much of the text's end as fits both limits.
fn end(text: &str, most_bytes: usize, most_stored: usize) -> &str {
    let mut stored = 0;
    let fitting = text.char_indices().rev().take_while(|(start, character)| {
        stored += stored_len(*character);
        stored <= most_stored && text.len() - start <= most_bytes
    });
    fitting.last().map_or("", |(start, _)| &text[start..])
}

/// A shell script without its comments and indentation, for a place such as a pod's spec, where it stays for good.
pub fn bare_script(script: &str) -> String {
    script.lines().map(str::trim_start).filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n")
}

/// Makes one word of the text, for `sh`.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// The same for a file's name, which need not be UTF-8.
pub fn quote_bytes(bytes: &[u8]) -> Vec<u8> {
    [b"'", &Vec::from_iter(bytes.split(|byte| *byte == b'\'')).join(&br"'\''"[..])[..], b"'"].concat()
}

pub const MOST_NAMED: usize = 5;

/// The first few names, and how many more there are.
pub fn some_of(mut names: impl ExactSizeIterator<Item = String>) -> String {
    let first = Vec::from_iter(names.by_ref().take(MOST_NAMED)).join(", ");
    if names.len() == 0 { first } else { format!("{first} and {} more", names.len()) }
}

/// serde's error for JSON that we have made. Its line number would not be that of the user's file.
pub fn without_line_number(error: &str) -> &str {
    error.rsplit_once(" at line ").map_or(error, |(problem, _)| problem)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, bytes.as_ref()).as_ref())
}

pub fn containers(count: u32) -> String {
    format!("{count} container{}", if count == 1 { "" } else { "s" })
}

pub fn pods(count: u32) -> String {
    if count == 1 { "1 pod".into() } else { format!("{count} pods") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_has_no_control_characters() {
        assert_eq!(line(" a\n\tb\u{1b}[2J\u{9b}c ", 100), "a b [2J c");
    }

    #[test]
    fn a_line_is_bounded_as_the_server_stores_it() {
        assert_eq!(line(&"<".repeat(100), 20), "<<…");
        assert_eq!(line(&"é".repeat(100), 8), "éé…");
    }

    #[test]
    fn what_is_kept_of_a_log_begins_at_a_line() {
        for (text, is_cut, most_bytes, kept) in [
            ("2100\n2200\n", false, 10, ("2100\n2200\n", false)),
            ("2100\n2200\n", false, 9, ("2200\n", true)),
            ("2100\n2200\n", false, 5, ("2200\n", true)),
            ("100\n2200\n", true, 99, ("2200\n", true)),
            ("\n2100\n2200", true, 99, ("2100\n2200", true)),
            ("0123456789\n", true, 99, ("…456789\n", true)),
            ("ééééé", false, 8, ("…éé", true)),
            ("2100\n", false, 3, ("", true)),
        ] {
            let (got, cut) = last_lines(text, is_cut, most_bytes, usize::MAX);
            assert_eq!((got.as_str(), cut), kept, "{text:?} in {most_bytes}");
        }
    }

    #[test]
    fn an_echoed_patch_is_left_out_and_the_cause_kept() {
        for body in [r#"{\"env\":[{\"value\":\"hunter2\\\\\"}]}"#, "map[env:[map[value:hunter2]]]"] {
            let message = format!(r#"patch: Invalid value: "{body}": strict decoding error: unknown field "x""#);
            assert_eq!(without_echo(&message), r#"patch: Invalid value: …: strict decoding error: unknown field "x""#);
        }
    }

    #[test]
    fn a_diff_is_left_out() {
        for diff in ["\n@@ -1 +1 @@\n- \"Value\": \"hunter2\"", "\n  core.EphemeralContainer{\n- Value: \"hunter2\""] {
            let kept = without_echo(&format!("container \"a\" may not be changed{diff}"));
            assert!(kept.starts_with("container \"a\" may not be changed") && !kept.contains("hunter2"), "{kept}");
        }
    }

    #[test]
    fn a_denial_of_several_lines_is_kept() {
        let denial = "webhook \"policy\" denied the request: \n\nno-debug: not in production";
        assert_eq!(without_echo(denial), denial);
    }
}
