//! A plan as a job's spec: what only a job has beside its plan, and the way to JSON and back.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Plan,
    limits::GivenLimits,
    pods::PodChoice,
    reach::GivenReach,
    work::{Containers, Work},
};
use crate::{
    api::{
        limits::{Count, Seconds, StopPolicy},
        recipe_call::RecipeCall,
        spec::Spec,
    },
    text,
};

#[derive(Clone, Serialize)]
pub struct JobSpec {
    #[serde(flatten)]
    pub plan: Plan,
    #[serde(flatten)]
    pub options: JobOptions,
}

/// Each field means what it does in a [`Spec`].
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobOptions {
    pub unique_names: Option<bool>,
    pub paused: Option<bool>,
    pub start_timeout_seconds: Option<Seconds>,
    pub stop_policy: Option<StopPolicy>,
    pub capture_logs: Option<LogCapture>,
    pub ttl_seconds_after_finished: Option<Count>,
    pub ttl_seconds_after_failed: Option<Count>,
    pub keep: Option<bool>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LogCapture {
    pub tail_bytes: Option<u32>,
}

impl JobSpec {
    /// Reads the spec of a manifest or of a stored job, less its `cancel`. The error names the field.
    pub fn read(spec: &Value) -> Result<JobSpec, String> {
        #[derive(Deserialize)]
        struct Fields {
            #[serde(flatten)]
            pods: PodChoice,
            #[serde(flatten)]
            containers: Containers,
            recipe: Option<RecipeCall>,
            #[serde(flatten)]
            reach: GivenReach,
            #[serde(flatten)]
            limits: GivenLimits,
            #[serde(flatten)]
            options: JobOptions,
        }
        let spec = without_nulls(spec.clone());
        // `inherit` needs a target container, which a flag may yet name.
        let mut with_target = spec.clone();
        if let Some(fields) = with_target.as_object_mut().filter(|fields| !fields.contains_key("recipe")) {
            fields.insert("defaultTarget".into(), true.into());
        }
        parse(&with_target)?;
        let Fields { pods, containers, recipe, reach, limits, options } =
            serde_json::from_value(spec).map_err(|error| format!("spec: {error}"))?;
        let work = recipe.map_or(Work::Containers(containers), |recipe| Work::Recipe { recipe });
        Ok(JobSpec { plan: Plan { pods, work, reach, limits }, options })
    }

    /// The spec as the planner has it, with its defaults. The error names the field that the server would refuse.
    pub fn parse(&self) -> Result<Spec, String> {
        parse(&without_nulls(json!(self)))
    }
}

fn parse(spec: &Value) -> Result<Spec, String> {
    Spec::parse(&spec.to_string()).map_err(|it| text::without_line_number(&it).into())
}

/// The API server reads a field with no value, such as `replicas:`, as a field that is absent.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key, without_nulls(it))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::planner::Limits;

    /// It has every field but `recipe` and `cancel`, and none at its default.
    fn full() -> Value {
        json!({
            "namespaceSelector": {"matchLabels": {"team": "a"}}, "allNamespaces": true, "allPods": true,
            "selector": {"matchLabels": {"app": "web"}}, "podNames": ["a"], "podUids": ["c"], "nodeNames": ["b"],
            "owners": [{"apiGroup": "apps", "kind": "Deployment", "name": "web"}],
            "template": {"ephemeralContainers": [{"name": "a", "image": "i", "command": ["ls"]}]},
            "defaultTarget": true, "inherit": ["Env"], "allContainers": true, "volumesOnly": true,
            "files": {"maxBytes": "16Mi"},
            "maxUnavailable": 13, "readyTimeoutSeconds": 14, "minReadySeconds": 15,
            "order": "Newest", "replicas": 3, "parallelism": 4, "maxPerNode": 5, "slowStart": true, "maxFailures": "6%",
            "activeDeadlineSeconds": 7, "podTimeoutSeconds": 8, "requireAll": true,
            "uniqueNames": true, "paused": true, "startTimeoutSeconds": 9, "stopPolicy": "Leave", "keep": true,
            "captureLogs": {"tailBytes": 10}, "ttlSecondsAfterFinished": 11, "ttlSecondsAfterFailed": 12,
        })
    }

    #[test]
    fn every_field_of_a_spec_has_its_place_in_a_plan() {
        let schema = json!(schemars::schema_for!(Spec));
        let names = |object: &Value| BTreeSet::from_iter(object.as_object().unwrap().keys().cloned());
        let left_out = Vec::from_iter(&names(&schema["properties"]) - &names(&full()));
        assert_eq!(left_out, ["cancel", "recipe"], "add the new field to full()");
        assert_eq!(without_nulls(json!(JobSpec::read(&full()).unwrap())), full());
    }

    #[test]
    fn exec_schedules_by_the_limits_that_the_job_would_have() {
        let spec = JobSpec::read(&full()).unwrap();
        assert_eq!(spec.plan.limits.for_scheduler(), Limits::from(&spec.parse().unwrap()));
    }

    #[test]
    fn only_what_was_given_is_written() {
        let given = json!({"allPods": true, "recipe": {"name": "disk"}, "parallelism": 1, "replicas": null});
        assert_eq!(without_nulls(json!(JobSpec::read(&given).unwrap())), without_nulls(given));
    }
}
