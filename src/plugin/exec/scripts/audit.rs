//! What the URL of an exec, and so the cluster's audit log, holds of the user's command.

use ring::digest::{SHA256, digest};

use crate::text;

/// With the rest of the URL this stays below 8,000 bytes, whatever the names of the pod and its namespace.
const MOST_BYTES: usize = 6500;
/// A longer word is cut, where not all fit.
const LONGEST_WORD: usize = 1000;
const SEPARATOR: &str = "&command=";

/// The words themselves, if they fit. Otherwise a long word, such as a script, is its beginning and its checksum. If they
/// still do not fit, the last word counts those that are left out.
pub fn record_of(words: &[String]) -> Vec<String> {
    if words.iter().map(|word| size_in_url(word)).sum::<usize>() <= MOST_BYTES {
        return words.into();
    }
    let (mut record, mut size) = (Vec::new(), 0);
    for (place, word) in words.iter().enumerate() {
        let word = match word.len() > LONGEST_WORD {
            true => format!("{}... {}", &word[..word.floor_char_boundary(LONGEST_WORD)], identify(word)),
            false => word.clone(),
        };
        size += size_in_url(&word);
        if size > MOST_BYTES {
            let rest = &words[place..];
            record.push(format!("... {} more words {}", rest.len(), identify(&rest.join("\n"))));
            break;
        }
        record.push(word);
    }
    record
}

fn identify(text: &str) -> String {
    format!("({} bytes, sha256 {})", text.len(), text::hex(digest(&SHA256, text.as_bytes()).as_ref()))
}

fn size_in_url(word: &str) -> usize {
    SEPARATOR.len() + form_urlencoded::byte_serialize(word.as_bytes()).map(str::len).sum::<usize>()
}

#[cfg(test)]
mod tests {
    use super::{
        super::{Scripts, Setting, Shells, Task, new_lock_limit},
        *,
    };
    use crate::plugin::flags::invocation::Invocation;

    #[test]
    fn a_long_script_is_named_by_its_checksum_and_its_arguments_stay() {
        let words = |script: String| ["sh", "-c", &script, "sh", "--force"].map(String::from);
        assert_eq!(record_of(&words("a".repeat(6000))), words("a".repeat(6000)));
        // As sha256sum has it.
        let sum = "27dd1f61b867b6a0f6e9d8a41c43231de52107e53ae424de8f847b821db4b711";
        let cut = format!("{}... (10000 bytes, sha256 {sum})", "a".repeat(1000));
        assert_eq!(record_of(&words("a".repeat(10_000))), words(cut));
    }

    #[test]
    fn no_url_passes_8000_bytes() {
        let scripts = Scripts::new(Setting { lock_limit: new_lock_limit(), ..Setting::default() });
        let longest_path = "/k8s/clusters/c-m-12345678/api/v1/namespaces//pods//exec".len() + 63 + 253;
        let longest_options = "?&stdin=true&stdout=true&stderr=true&container=".len() + 63;
        let size = |words: Vec<String>| words.iter().map(|it| size_in_url(it)).sum::<usize>();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let longest = [3, 300, 3000, 20_000][rng.usize(..4)];
            let mut word = || String::from_iter((0..rng.usize(..longest)).map(|_| ['a', '$', 'é'][rng.usize(..3)]));
            let words = (0..1 + 30_000 / longest).map(|_| word()).collect();
            let task = Task::Command { invocation: Invocation::plain(words), input: Default::default() };
            assert!(longest_path + longest_options + size(scripts.arguments(&task)) < 8000);
        }
        assert!(longest_path + longest_options + size(scripts.stop(Shells::End)) < 8000);
    }
}
