//! What a command's stream shows of harm to the app. The kubelet is waited for only where there is such a sign.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Signs {
    /// The kernel has killed something for memory. It may have been in another pod of the node.
    pub oom_kill: bool,
    /// The shell around the command has lived to read that count.
    pub has_counted: bool,
    /// The target's first process has gone, or the shell around the command was killed.
    pub container_ended: bool,
    /// A held shell has ended by itself, as at `exit`. That is no harm to the app.
    pub shell_ended: bool,
}

impl Signs {
    /// The words are those of `signs.sh` and `wrapper.sh`.
    pub fn parse(words: &str) -> Signs {
        let has = |sign| words.split(' ').any(|word| word == sign);
        Signs {
            oom_kill: has("oom-kill"),
            has_counted: has("counted"),
            container_ended: has("target-gone"),
            shell_ended: has("shell-ended"),
        }
    }

    pub fn show_harm(self) -> bool {
        self.oom_kill || self.container_ended
    }

    /// `other` are the later ones.
    pub fn or(self, other: Signs) -> Signs {
        Signs {
            oom_kill: self.oom_kill || other.oom_kill,
            has_counted: other.has_counted,
            container_ended: self.container_ended || other.container_ended,
            shell_ended: self.shell_ended || other.shell_ended,
        }
    }
}
