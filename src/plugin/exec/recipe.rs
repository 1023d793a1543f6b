//! `exec --recipe`: the recipe's container becomes the toolbox, and its command runs in that.

use regex::Regex;

use crate::{
    api::{container::Container, recipe::Approved},
    plugin::{
        failure::{Result, cannot},
        flags::invocation::Invocation,
        plan::work::Containers,
    },
};

/// What becomes of a command's output. A recipe is told, in `EJOB_OUTPUT`.
#[derive(Clone, Copy, Default)]
pub enum OutputUse {
    #[default]
    Shown,
    /// It is kept byte for byte, so it need not be text.
    File,
    /// It is compared with the pod's other samples, by paragraph or by line.
    Samples,
}

impl OutputUse {
    fn variable(self) -> Option<String> {
        match self {
            OutputUse::Shown => None,
            OutputUse::File => Some("EJOB_OUTPUT=file".into()),
            OutputUse::Samples => Some("EJOB_OUTPUT=samples".into()),
        }
    }
}

pub fn toolbox_and_command(recipe: &Approved, output: OutputUse) -> Result<(Containers, Invocation)> {
    let work = recipe.work.clone();
    let container = match &work.template.ephemeral_containers[..] {
        [only] if only.command.as_ref().is_some_and(|command| !command.is_empty()) => only,
        _ => return Err(cannot("exec takes a recipe that has one container, with a command; use run --local")),
    };
    if let Some(reference) = kubelet_reference(container) {
        return Err(cannot(format!(
            "only the kubelet fills in {reference}, so use run --local, or a shell's variable"
        )));
    }
    // The values are no part of the toolbox, which can then serve again with others.
    let values = recipe.values.iter().map(|(name, value)| format!("{name}={value}"));
    let variables = values.chain(output.variable());
    let command = container.command.iter().chain(&container.args).flatten().map(|word| as_the_kubelet_reads(word));
    let words = ["env".into()].into_iter().chain(variables).chain(command).collect();
    let toolbox = Containers {
        template: work.template,
        inherit: work.inherit,
        default_target: work.default_target,
        files: work.files,
    };
    Ok((toolbox, Invocation::plain(words)))
}

/// The kubelet reads `$$` as `$`, except from a `$(` to the next `)`, which it takes for an unknown variable and leaves alone.
fn as_the_kubelet_reads(word: &str) -> String {
    let special = Regex::new(r"\$(\$)|(\$\([^)]*\))").expect("the pattern is valid");
    special.replace_all(word, "$1$2").into()
}

/// The first `$(NAME)` in the command that looks like a variable. A shell would take it for a command, and go on without.
fn kubelet_reference(container: &Container) -> Option<&str> {
    let reference = Regex::new(r"\$\(([\w.-]+)\)").expect("the pattern is valid");
    let unescaped = container.command.iter().chain(&container.args).flatten().flat_map(|word| word.split("$$"));
    let mut found = unescaped.flat_map(|text| reference.captures_iter(text)).map(|it| it.extract());
    found.find(|(_, [name])| container.sets(name) || !name.contains(char::is_lowercase)).map(|(whole, _)| whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_mean_what_they_do_in_a_job() {
        for (written, read) in
            [("$$ $a $$$$", "$ $a $$"), ("$(ls /$$) $$", "$(ls /$$) $"), ("$$(a $$)", "$(a $)"), ("$( $$", "$( $")]
        {
            assert_eq!(as_the_kubelet_reads(written), read);
        }
    }
}
