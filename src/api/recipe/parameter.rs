//! A recipe's parameters, and which values they take.

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::{JOB_ID_ENV, TARGET_PID, TARGET_ROOT, container::Container, recipe_call::MOST_VALUE_BYTES};

const NAME: &str = "^[A-Z][A-Z0-9_]*$";

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Parameter {
    /// The name of the environment variable that brings the value: capitals, digits and underscores.
    #[schemars(length(max = 63), regex(pattern = NAME))]
    pub name: String,
    /// What it is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// A regular expression in RE2's syntax that must match the whole value. Whatever it says, a value has 1024 bytes at
    /// most, no control character, and no dash at its start.
    #[schemars(length(max = 1024))]
    pub pattern: String,
    /// The value if a job gives none. Without it the parameter is required.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
}

impl Parameter {
    /// The error never quotes the value, which may be a secret.
    pub fn admit(&self, value: &str) -> Result<(), String> {
        if value.len() > MOST_VALUE_BYTES {
            Err(format!("is longer than {MOST_VALUE_BYTES} bytes"))
        } else if value.contains(char::is_control) {
            Err("has a line break or another control character".into())
        } else if value.starts_with('-') {
            Err("begins with a dash, so a command could take it for a flag".into())
        } else if !self.whole_pattern()?.is_match(value) {
            Err(format!("does not match {}", self.pattern))
        } else {
            Ok(())
        }
    }

    /// The pattern is compiled alone first, since one such as `a)|(b` would escape the anchors.
    fn whole_pattern(&self) -> Result<Regex, String> {
        let whole = Regex::new(&self.pattern).and_then(|_| Regex::new(&format!(r"\A(?:{})\z", self.pattern)));
        whole.map_err(|error| {
            format!("is not a regular expression ({})", error.to_string().lines().last().unwrap_or_default())
        })
    }

    /// The field at fault and why.
    pub(super) fn check(&self, containers: &[Container]) -> Result<(), String> {
        let name = &*self.name;
        if !Regex::new(NAME).is_ok_and(|it| it.is_match(name)) {
            return Err("name: must have only capitals, digits and underscores".into());
        }
        if [JOB_ID_ENV, TARGET_PID, TARGET_ROOT].contains(&name) || name.starts_with("EJOB_") {
            return Err(format!("name: {name} is ejob's own"));
        }
        if containers.iter().any(|container| container.sets(name)) {
            return Err(format!("name: a container has {name} in its env"));
        }
        // In a script, the value would become code.
        if containers.iter().flat_map(Container::texts).any(|text| text.contains(&format!("$({name})"))) {
            return Err(format!("name: the kubelet would paste the value in place of $({name}); write \"${name}\""));
        }
        self.whole_pattern().map_err(|problem| format!("pattern: {problem}"))?;
        self.default.as_ref().map_or(Ok(()), |value| self.admit(value)).map_err(|problem| format!("default: {problem}"))
    }
}
