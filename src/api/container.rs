//! The container that a job injects.

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, SecurityContext, VolumeDevice, VolumeMount};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{JOB_ID_ENV, TARGET_PID, TARGET_ROOT, rules::at_creation};

const NAME: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules()))]
pub struct Container {
    /// The container's name in each pod. An ephemeral container is never removed, so a pod that already has one of
    /// this name is skipped (NameTaken).
    #[schemars(length(max = 63), regex(pattern = NAME))]
    pub name: String,
    /// The image to run. Its pull counts towards startTimeoutSeconds.
    #[schemars(regex(pattern = r"^\S+$"))]
    pub image: String,
    /// Always, IfNotPresent or Never. The default is Always for the tag latest or no tag, else IfNotPresent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<PullPolicy>,
    /// The program and its first arguments, in place of the image's entrypoint. No shell is involved unless you name
    /// one. Exit code 0 is success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// Arguments that follow the command or the image's entrypoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<Vec<String>>,
    /// The directory to start in, in place of the image's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,
    /// A container or init container of the pod whose processes this one sees. With inherit: [Process] its files are
    /// under $TARGET_ROOT. The job enters a pod only while that container runs, and skips pods that do not have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = NAME))]
    pub target_container_name: Option<String>,
    /// Environment variables, as in any pod's container. The operator adds KRUISE_EJOB_ID, the job's UID.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), transform = without_upstream_text)]
    pub env: Vec<EnvVar>,
    /// ConfigMaps and Secrets whose keys become environment variables.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = without_upstream_text)]
    pub env_from: Option<Vec<EnvFromSource>>,
    /// Volumes of the pod to mount. A pod that lacks one refuses the container. subPath is not allowed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), transform = without_upstream_text)]
    pub volume_mounts: Vec<VolumeMount>,
    /// Block volumes of the pod to attach.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = without_upstream_text)]
    pub volume_devices: Option<Vec<VolumeDevice>>,
    /// The user, capabilities and other privileges. Pod Security admission judges them for each pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(transform = without_upstream_text)]
    pub security_context: Option<SecurityContext>,
    /// The file whose content is kept with the result, up to 4096 bytes. The default is /dev/termination-log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub termination_message_path: Option<String>,
    /// File, or FallbackToLogsOnError to keep the end of the log when the command fails and wrote no message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub termination_message_policy: Option<MessagePolicy>,
    /// Keep standard input open, for kubectl attach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<bool>,
    /// Close standard input when the first attached client leaves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin_once: Option<bool>,
    /// Give the container a terminal.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tty: Option<bool>,

    /// Must be empty: an ephemeral container uses what the pod already has.
    // Go clients always send `{}`. Without the default, their updates would count as a change to the template.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "empty_object", extend("default" = {}))]
    resources: Value,
    /// Not allowed for an ephemeral container.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "any_list")]
    ports: Value,
    /// Not allowed for an ephemeral container.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "any_list")]
    resize_policy: Value,
    /// Not allowed for an ephemeral container.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "empty_object")]
    lifecycle: Value,
    /// Not allowed for an ephemeral container.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "empty_object")]
    liveness_probe: Value,
    /// Not allowed for an ephemeral container.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "empty_object")]
    readiness_probe: Value,
    /// Not allowed for an ephemeral container.
    #[serde(default, skip_serializing)]
    #[schemars(schema_with = "empty_object")]
    startup_probe: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum PullPolicy {
    Always,
    IfNotPresent,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
pub enum MessagePolicy {
    File,
    FallbackToLogsOnError,
}

const NOT_ALLOWED: &str = "not allowed for an ephemeral container";
const RESERVED_ENV: &str = "KRUISE_EJOB_ID is set by the operator";

impl Container {
    pub fn new(name: String, image: String) -> Container {
        Container { name, image, ..Container::default() }
    }

    /// The container as it goes into a pod: marked as this job's.
    pub fn marked(&self, job_uid: &str) -> Container {
        let mut marked = self.clone();
        marked.env.push(variable(JOB_ID_ENV, job_uid));
        marked
    }

    /// Puts these words before the command.
    pub fn run_under(&mut self, words: &[&str]) {
        self.command.get_or_insert_default().splice(..0, words.iter().map(|word| word.to_string()));
    }

    pub fn termination_message_file(&self) -> &str {
        self.termination_message_path.as_deref().unwrap_or("/dev/termination-log")
    }

    pub fn sets(&self, variable: &str) -> bool {
        self.env.iter().any(|it| it.name == variable)
    }

    /// Its command, its arguments and the values of its variables.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let words = self.command.iter().chain(&self.args).flatten();
        words.chain(self.env.iter().filter_map(|it| it.value.as_ref())).map(String::as_str)
    }

    /// Whether it mentions a variable that `inherit: [Process]` sets, and does not set that one itself.
    pub fn uses_target_variables(&self) -> bool {
        uses_target_variables(&Vec::from_iter(self.texts()), |name| self.sets(name))
    }

    /// The field at fault and why. What is left unchecked here, each pod's patch has checked by the server.
    pub(super) fn check(&self) -> Result<(), String> {
        let unusable = [
            ("resources", &self.resources),
            ("ports", &self.ports),
            ("resizePolicy", &self.resize_policy),
            ("lifecycle", &self.lifecycle),
            ("livenessProbe", &self.liveness_probe),
            ("readinessProbe", &self.readiness_probe),
            ("startupProbe", &self.startup_probe),
        ];
        if let Some((field, _)) =
            unusable.iter().find(|(_, value)| ![json!(null), json!({}), json!([])].contains(value))
        {
            return Err(format!("{field}: {NOT_ALLOWED}"));
        }
        if self.sets(JOB_ID_ENV) {
            return Err(format!("env: {RESERVED_ENV}"));
        }
        Ok(())
    }
}

/// Whether these words of a command mention `TARGET_PID` or `TARGET_ROOT`, and neither they nor `is_set` give it a value.
pub fn uses_target_variables(texts: &[&str], is_set: impl Fn(&str) -> bool) -> bool {
    let is_in_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    [TARGET_PID, TARGET_ROOT].into_iter().any(|name| {
        let is_own = is_set(name) || texts.iter().any(|text| assigns(text, name));
        !is_own && texts.iter().any(|text| text.split(|it| !is_in_name(it)).any(|word| word == name))
    })
}

/// Whether a shell statement begins by giving the variable a value that does not come from the variable itself.
fn assigns(script: &str, name: &str) -> bool {
    script.split([';', '\n', '&', '|']).any(|statement| {
        let statement = statement.trim_start().trim_start_matches("export ");
        statement.strip_prefix(name).is_some_and(|rest| rest.starts_with('=') && !rest.contains(name))
    })
}

pub fn variable(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.into(), value: Some(value.into()), value_from: None }
}

/// In a command and in `env`, the kubelet replaces `$(NAME)` with a variable and `$$` with `$`. This text arrives as
/// it is.
pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        escaped.push(character);
        if character == '$' && text[index + 1..].starts_with(['$', '(']) {
            escaped.push('$');
        }
    }
    escaped
}

/// CEL cannot see fields that the schema does not name, so this one has no rule with a message of its own.
fn empty_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "maxProperties": 0})
}

fn any_list(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}})
}

fn rules() -> Vec<Value> {
    let no_sub_path = "!has(self.volumeMounts) || self.volumeMounts.all(it, \
        (!has(it.subPath) || it.subPath == '') && (!has(it.subPathExpr) || it.subPathExpr == ''))";
    vec![
        at_creation(".ports", "!has(self.ports) || size(self.ports) == 0", NOT_ALLOWED),
        at_creation(".resizePolicy", "!has(self.resizePolicy) || size(self.resizePolicy) == 0", NOT_ALLOWED),
        at_creation(".env", &format!("!has(self.env) || self.env.all(it, it.name != '{JOB_ID_ENV}')"), RESERVED_ENV),
        at_creation(".volumeMounts", no_sub_path, &format!("subPath is {NOT_ALLOWED}")),
    ]
}

/// Kubernetes' own descriptions would triple the definition, and `kubectl explain pod` has them for the right version.
fn without_upstream_text(schema: &mut Schema) {
    schemars::transform::transform_subschemas(
        &mut |inner: &mut Schema| {
            inner.remove("description");
            without_upstream_text(inner);
        },
        schema,
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_the_command_sets_itself_is_not_the_targets() {
        for (script, uses) in [
            ("cat $TARGET_ROOT/etc/app.conf", true),
            ("kill ${TARGET_PID}", true),
            ("echo TARGET_PID=$TARGET_PID", true),
            ("TARGET_PID=${TARGET_PID:-1}; kill $TARGET_PID", true),
            ("echo $MY_TARGET_PID $TARGET_ROOTS", false),
            ("cd /; TARGET_PID=$(pidof app) && kill $TARGET_PID", false),
        ] {
            let container = Container { args: Some(vec![script.into()]), ..Container::default() };
            assert_eq!(container.uses_target_variables(), uses, "{script}");
        }
    }
}
