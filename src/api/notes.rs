//! What a result's `message` says besides its cause: the target container, and warnings about the answer.
//!
//! They are text in `message`, and no fields of their own, so that every release's definitions store them, its operator
//! keeps them and its plugin shows them.

const SEPARATOR: &str = "; ";
const WARNING: &str = "warning: ";
const TARGET: &str = "target container: ";
const ABOUT: &str = "in container ";

/// In a warning of `volumesOnly`. The answer is then less than all that the app has.
pub const HIDDEN_VOLUMES: &str = "these mounts could not be seen";

/// A warning. A job's container leaves it as its termination message.
pub const NO_INTERPRETER: &str = "the container lacks the shell of the script's first line, so it ran under sh";

/// The same, for a command that mentions `TARGET_ROOT`. To a test such as `[ -e FILE ]`, all of the app's files are absent then.
pub const ROOT_IS_SHUT: &str = "the container was not let into TARGET_ROOT, so the app's files may have seemed absent. Add --inherit \
                                SecurityContext, or else --profile general";

/// The same, for a container that keeps files.
pub const LEFT_RUNNING: &str = "the command left a process running, which was ended, so a file may be unfinished";

/// `text` must not hold the separator.
pub fn warning(text: &str) -> String {
    format!("{WARNING}{text}")
}

/// A warning that concerns one of the pod's containers. `text` must not hold the separator.
pub fn warning_about(container: &str, text: &str) -> String {
    warning(&format!("{ABOUT}{container}, {text}"))
}

/// Whether the text of a warning concerns this container, or the whole pod.
pub fn concerns(warning: &str, container: &str) -> bool {
    warning.strip_prefix(ABOUT).and_then(|rest| rest.split_once(", ")).is_none_or(|(name, _)| name == container)
}

pub fn target(container: &str) -> String {
    format!("{TARGET}{container}")
}

pub fn target_in(message: &str) -> Option<&str> {
    message.split(SEPARATOR).find_map(|part| part.strip_prefix(TARGET))
}

/// The target and the warnings, as they stand in the message.
pub fn about_the_answer(message: &str) -> impl Iterator<Item = &str> {
    message.split(SEPARATOR).filter(|part| part.starts_with(WARNING) || part.starts_with(TARGET))
}

/// The message less those.
pub fn cause(message: &str) -> String {
    let is_note = |part: &&str| about_the_answer(part).next().is_some();
    message.split(SEPARATOR).filter(|part| !is_note(part)).collect::<Vec<_>>().join(SEPARATOR)
}

pub fn join(message: &str, note: &str) -> String {
    if message.is_empty() { note.into() } else { format!("{message}{SEPARATOR}{note}") }
}

pub fn warnings(message: &str) -> impl Iterator<Item = &str> {
    message.split(SEPARATOR).filter_map(|part| part.strip_prefix(WARNING))
}

pub fn without_warnings(message: &str) -> String {
    message.split(SEPARATOR).filter(|part| !part.starts_with(WARNING)).collect::<Vec<_>>().join(SEPARATOR)
}
