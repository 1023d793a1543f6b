//! The shell scripts that run in a pod, and the text that starts them. Nothing here does I/O, so the tests can run all of
//! it under any shell, with no cluster.
//!
//! The URL of an exec holds only [`Scripts::arguments`]. The scripts follow on standard input, as [`Scripts::opening`]:
//! first `start.sh`, and then `wrapper.sh` with its parts. Once the wrapper has greeted, it gets [`Scripts::go_ahead`].

mod audit;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use bytes::Bytes;

use crate::{
    plugin::flags::invocation::Invocation,
    text::{bare_script, quote, quote_bytes},
};

/// It is short, since a proxy such as nginx refuses a URL of over 8 KiB.
const LAUNCH: &str = r#"read -r ejob_start && eval "$ejob_start""#;
const START: &str = include_str!("start.sh");
const START_OURS: &str = r#"exec sh -s "$0""#;
const CHECK_ROOT: &str = r#"[ -d "$TARGET_ROOT/." ] || ejob_notes=' shut-out'"#;
const ENTER_TOOLBOX: &str = include_str!("enter-toolbox.sh");
const WRAPPER: &str = include_str!("wrapper.sh");
const PRELUDE: &str = include_str!("prelude.sh");
const SIGNS: &str = include_str!("signs.sh");
const TRAILER: &str = include_str!("trailer.sh");
const PATIENCE: &str = include_str!("patience.sh");
const STOP: &str = include_str!("stop.sh");

/// It has a held shell end its answer, if it has not yet. `prelude.sh` says why it is sent again after a stop.
pub const FINISH: &str = "ejob_finish_\n";

pub const AGAIN: &str = "again\n";

pub enum Task {
    Command {
        invocation: Invocation,
        input: Bytes,
    },
    /// A command that gets no input, and runs once more for each [`AGAIN`].
    Repeated(Invocation),
    Shell,
}

/// What the scripts must know of the container that they run in.
#[derive(Clone, Default)]
pub struct Setting {
    pub is_toolbox: bool,
    pub memory: MemoryLimit,
    /// Whether to warn if `TARGET_ROOT` cannot be entered.
    pub checks_root: bool,
    /// Whether the task is a script of ours, which takes any environment and checks the length of its own input.
    pub is_ours: bool,
    /// A script that sets `TARGET_PID` and `TARGET_ROOT`, or nothing.
    pub find_target: String,
    /// The names and values of `--env`.
    pub variables: Vec<(String, String)>,
    /// The limit on file locks by which the command's processes are known. It is the same in all pods, so that answers
    /// that show it are still equal.
    pub lock_limit: u64,
}

/// The limit that a command's memory counts against. It decides which of the kernel's counts of OOM kills is read.
#[derive(Clone, Copy, Default)]
pub enum MemoryLimit {
    /// The command can use up the memory of the pod's other containers.
    OfPod,
    OfContainer,
    #[default]
    None,
}

/// What becomes of the shells around a command that is stopped.
#[derive(Clone, Copy)]
pub enum Shells {
    /// Their output is still being read.
    Keep,
    End,
}

/// The scripts of one exec.
#[derive(Clone)]
pub struct Scripts {
    /// Our shells have it in their arguments.
    id: String,
    /// It ends each answer, and the command cannot know it.
    pub mark: String,
    pub setting: Setting,
}

/// A number that no container has as its limit on file locks, and that no answer holds by chance.
pub fn new_lock_limit() -> u64 {
    fastrand::u64(10u64.pow(14)..10u64.pow(15))
}

impl Scripts {
    pub fn new(setting: Setting) -> Scripts {
        let [id, mark] = [(); 2].map(|()| format!("{:032x}", fastrand::u128(..)));
        Scripts { id, mark, setting }
    }

    /// The command of the exec itself. The user's command is among its arguments for the audit log's sake.
    pub fn arguments(&self, task: &Task) -> Vec<String> {
        let mut arguments = Vec::from(["sh", "-c", LAUNCH, &format!("ejob-exec-{}", self.id)].map(String::from));
        if let Task::Command { invocation, .. } | Task::Repeated(invocation) = task {
            arguments.extend(audit::record_of(&invocation.words));
        }
        arguments
    }

    /// What the exec is sent at once.
    pub fn opening(&self, task: &Task) -> String {
        // LAUNCH reads one line. A new shell's IFS is a space, a tab and a newline.
        let start = if self.setting.is_ours { START_OURS } else { START };
        let start = quote(&bare_script(start)).replace('\n', r#"'"${IFS#??}"'"#);
        let (input, repeats) = match task {
            Task::Command { input, .. } => (input.len().to_string(), "ejob_repeats=false".into()),
            Task::Repeated(invocation) => ("0".into(), format!("ejob_repeats=true\n{}", invocation.keep_script())),
            Task::Shell => ("shell".into(), String::new()),
        };
        let (words, choose_interpreter) = match task {
            Task::Command { invocation, .. } | Task::Repeated(invocation) => {
                let words = Vec::from_iter(invocation.words.iter().map(|word| quote(word))).join(" ");
                let choose = invocation.choose_interpreter(r#"ejob_notes="$ejob_notes interpreter""#);
                (words, choose.unwrap_or_default())
            }
            Task::Shell => (format!("ejob-held-{}", self.id), String::new()),
        };
        let Setting { is_toolbox, is_ours, find_target, variables, lock_limit, .. } = &self.setting;
        let variables = Vec::from_iter(variables.iter().map(|(name, value)| quote(&format!("{name}={value}"))));
        let parts = [
            format!("set +aefuvxC\nejob_input={input} ejob_limit={lock_limit} ejob_is_ours={is_ours} ejob_notes="),
            format!("ejob_variables={}", quote(&variables.join(" "))),
            repeats,
            find_target.clone(),
            bare_script(if *is_toolbox { ENTER_TOOLBOX } else { "" }),
            if self.setting.checks_root { CHECK_ROOT } else { "" }.into(),
            format!("set -- {words}"),
            choose_interpreter,
            self.trailer_script(),
            bare_script(PATIENCE),
            format!("ejob_abandon() {{\nset -- {} {lock_limit} end\n{}\n}}", self.id, bare_script(STOP)),
            bare_script(WRAPPER),
        ];
        // In braces, the shell reads all of it before it runs any, and so takes none of the command's input for more.
        format!("eval {start}\n{{\n{}\n}}\n", parts.join("\n"))
    }

    /// What lets the work begin.
    pub fn go_ahead(&self, task: &Task) -> [Bytes; 2] {
        let input = match task {
            Task::Command { input, .. } => input.clone(),
            Task::Repeated(_) => Bytes::new(),
            Task::Shell => format!("{}\n{}\n", self.trailer_script(), bare_script(PRELUDE)).into(),
        };
        [format!("{}\n", self.mark).into(), input]
    }

    /// What has a held shell run a line of the user's.
    pub fn line(&self, line: &[u8]) -> Vec<u8> {
        let (first, second) = self.mark.split_at(self.mark.len() / 2);
        let run = r#"\command \eval "$ejob_text" </dev/null 7>&- 8>&-; { ejob_pause "$?" "$-"; } 2>/dev/null"#;
        [format!("ejob_take {first} {second} ").into(), quote_bytes(line), format!("; {run}\n{FINISH}").into()].concat()
    }

    /// The command of a second exec, which stops this one's.
    pub fn stop(&self, shells: Shells) -> Vec<String> {
        let fate = match shells {
            Shells::Keep => "keep",
            Shells::End => "end",
        };
        let (script, limit) = (bare_script(&[PATIENCE, STOP].concat()), self.setting.lock_limit.to_string());
        ["sh", "-c", &script, "ejob-stop", &self.id, &limit, fate].map(String::from).into()
    }

    fn trailer_script(&self) -> String {
        let place = if self.setting.is_toolbox { "toolbox" } else { "app" };
        let memory = match self.setting.memory {
            MemoryLimit::OfPod => "pod",
            MemoryLimit::OfContainer => "container",
            MemoryLimit::None => "none",
        };
        format!("ejob_place={place} ejob_memory={memory}\n{}", bare_script(&[SIGNS, TRAILER].concat()))
    }
}
