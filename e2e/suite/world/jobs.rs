//! Jobs, and what a test asks about them.

use serde_json::{Value, json};

use super::{
    World,
    api::Api,
    eventually, image, items,
    monitor::{JobSeen, Monitor},
    text,
};
use crate::status_rules::condition;

/// As a JSON merge patch would, except that the first elements of two lists are merged and further ones appended.
pub fn merge(base: Value, change: Value) -> Value {
    match (base, change) {
        (Value::Object(mut base), Value::Object(change)) => {
            for (key, value) in change {
                let merged = merge(base.remove(&key).unwrap_or_default(), value);
                base.extend((!merged.is_null()).then_some((key, merged)));
            }
            base.into()
        }
        (Value::Array(base), Value::Array(mut change))
            if base.first().is_some_and(Value::is_object) && !change.is_empty() =>
        {
            change[0] = merge(base[0].clone(), change[0].take());
            change.into()
        }
        (_, change) => change,
    }
}

pub fn shell(script: &str) -> Value {
    json!({"command": ["sh", "-c", script]})
}

pub struct Job {
    api: Api,
    monitor: Monitor,
    pub path: String,
    pages_path: String,
    pub uid: String,
}

impl World {
    /// A job for the `app=web` pods whose container, `probe`, targets `app`; with these changes to each.
    pub fn manifest(&self, name: &str, spec: Value, container: Value) -> Value {
        let probe = json!({"name": "probe", "image": image(), "targetContainerName": "app", "command": ["true"]});
        let base = json!({
            "selector": {"matchLabels": {"app": "web"}},
            "template": {"ephemeralContainers": [merge(probe, container)]},
        });
        json!({
            "apiVersion": format!("{}/v1alpha1", self.group),
            "kind": "EphemeralJob",
            "metadata": {"name": name},
            "spec": merge(base, spec),
        })
    }

    pub fn jobs_path(&self) -> String {
        self.path(&format!("{}/v1alpha1/ephemeraljobs", self.group))
    }

    pub fn run(&self, spec: Value, container: Value) -> Job {
        self.create_job(self.manifest("job", spec, container))
    }

    pub fn create_job(&self, manifest: Value) -> Job {
        self.handle(&self.api.create(&format!("{}?fieldValidation=Strict", self.jobs_path()), manifest))
    }

    pub fn job(&self, name: &str) -> Job {
        self.handle(&self.api.get(&format!("{}/{name}", self.jobs_path())))
    }

    fn handle(&self, job: &Value) -> Job {
        let uid = text(&job["metadata"]["uid"]).to_owned();
        let pages = self.path("ejob.dev/v1alpha1/ephemeraljobresults");
        Job {
            api: self.api.clone(),
            monitor: self.monitor.clone(),
            path: format!("{}/{}", self.jobs_path(), super::name(job)),
            pages_path: format!("{pages}?labelSelector=ejob.dev%2Fjob-uid%3D{uid}"),
            uid,
        }
    }
}

impl Job {
    pub fn get(&self) -> Value {
        self.api.get(&self.path)
    }

    /// The status, with the Finished condition's `reason` and `message` and whether it is `finished` beside the rest,
    /// and why it is `stalled`.
    pub fn status(&self) -> Value {
        let status = self.get()["status"].take();
        let end = condition(&status, "Finished");
        let extra = json!({"reason": end["reason"], "message": end["message"], "finished": end["status"] == "True", "stalled": condition(&status, "Stalled")["reason"]});
        merge(status, extra)
    }

    pub fn shows(&self, expected: &Value) -> Result<Value, String> {
        let status = self.status();
        let agrees = expected.as_object().unwrap().iter().all(|(field, value)| status[field] == *value);
        if agrees { Ok(status) } else { Err(format!("its status is {status}")) }
    }

    #[track_caller]
    pub fn reaches(&self, expected: Value) -> Value {
        eventually(&format!("the job shows {expected}"), || self.shows(&expected))
    }

    /// Also checks that the stored results agree with the counts.
    #[track_caller]
    pub fn ends(&self, expected: Value) -> Value {
        self.reaches(json!({"finished": true}));
        let status = self.shows(&expected).unwrap_or_else(|seen| panic!("expected the end {expected}, but {seen}"));
        let results = self.results();
        for (count, outcome) in [("succeeded", "Succeeded"), ("failed", "Failed"), ("skipped", "Skipped")] {
            assert_eq!(
                status[count],
                results.iter().filter(|it| it["outcome"] == outcome).count(),
                "{outcome} records"
            );
        }
        status
    }

    pub fn edit(&self, spec: Value) {
        self.api.patch(&self.path, json!({"spec": spec}));
    }

    pub fn pages(&self) -> Vec<Value> {
        self.api.list(&self.pages_path)
    }

    pub fn results(&self) -> Vec<Value> {
        self.pages().iter().flat_map(|page| items(&page["results"])).cloned().collect()
    }

    #[track_caller]
    pub fn result(&self, pod: &str) -> Value {
        self.results().into_iter().find(|it| it["pod"] == pod).unwrap_or_else(|| panic!("no result for {pod}"))
    }

    /// `Outcome/Reason`.
    #[track_caller]
    pub fn outcome(&self, pod: &str) -> String {
        let result = self.result(pod);
        format!("{}/{}", text(&result["outcome"]), text(&result["reason"]))
    }

    pub fn seen(&self) -> JobSeen {
        self.monitor.job(&self.uid)
    }
}
