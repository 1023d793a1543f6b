//! An invariant for each field that chooses pods, paces them or shapes their container.

use serde_json::{Value, json};

use super::{
    job::JobReferee,
    pod::{PodTruth, containers_of},
    require, time,
};
use crate::{
    kubelet,
    world::{items, text},
};

impl JobReferee {
    /// A patch is leaving.
    pub fn check_fields(&self, operator: usize, uid: &str) -> Result<(), String> {
        let (spec, knowledge) = (&self.job()["spec"], &self.operators[&operator]);
        let percent = spec["maxFailures"].as_str().map(|it| it.trim_end_matches('%').parse::<usize>().unwrap());
        let budget =
            spec["maxFailures"].as_u64().map(|it| it as usize).or(percent.map(|it| self.pods.len() * it / 100));
        let spent = knowledge.last_failure < self.now && budget.is_some_and(|budget| knowledge.failures.len() > budget);
        require(!spent, || format!("maxFailures: {uid} is patched after {:?} were seen to fail", knowledge.failures))?;

        let successes = self.pods.values().filter(|pod| pod.has_succeeded()).count();
        let rushed = spec["slowStart"] == true && self.in_flight().count() > successes + 1;
        require(!rushed, || format!("slowStart: {uid} is one too many after {successes} successes"))?;
        self.check_order(uid)
    }

    /// Pods that hold a slot are patched in any order, and a full node or an edit changes it.
    fn check_order(&self, uid: &str) -> Result<(), String> {
        let spec = &self.job()["spec"];
        let Some(pod) = self.pods.get(uid).filter(|_| self.generations.len() == 1 && spec["maxPerNode"].is_null())
        else {
            return Ok(());
        };
        let rank = |pod: &PodTruth| {
            let meta = &pod.pod.value["metadata"];
            let (age, ordinal) =
                (time(&meta["creationTimestamp"]).unwrap().as_second(), text(&meta["name"])[4..].parse().unwrap());
            let rank: i64 = match text(&spec["order"]) {
                "Newest" => -age,
                "Ordinal" => ordinal,
                "ReverseOrdinal" => -ordinal,
                _ => age,
            };
            (rank, ["namespace", "name"].map(|field| text(&meta[field]).to_owned()))
        };
        let is_waiting = |other: &&PodTruth| {
            other.undisturbed && self.selects(other) && !other.ever_patched() && other.result.is_none()
        };
        let passed_over = self.pods.values().filter(is_waiting).filter(|other| rank(other) < rank(pod)).count();
        require((passed_over as u64) < spec["parallelism"].as_u64().unwrap(), || format!("order: {uid} goes too early"))
    }

    pub fn selects(&self, pod: &PodTruth) -> bool {
        let (spec, meta) = (&self.job()["spec"], &pod.pod.value["metadata"]);
        let is_in_reach = match self.is_cluster_job() {
            true => spec["allNamespaces"] == true || self.labelled.contains(text(&meta["namespace"])),
            false => meta["namespace"] == self.job()["metadata"]["namespace"],
        };
        let names = &spec["podNames"];
        is_in_reach && pod.ever_matched && (names.is_null() || items(names).contains(&meta["name"]))
    }

    /// A patch has been applied.
    pub fn check_containers(&self, uid: &str) -> Result<(), String> {
        let (spec, pod) = (&self.job()["spec"], &self.pods[uid]);
        require(self.selects(pod), || format!("the selectors or podNames: {uid} is injected"))?;
        let user = if spec["inherit"].is_null() {
            &Value::Null
        } else {
            &pod.pod.value["spec"]["containers"][0]["securityContext"]["runAsUser"]
        };
        let template = items(&spec["template"]["ephemeralContainers"]);
        require(pod.names().count() == template.len(), || {
            format!("template: {uid} has too few or too many containers")
        })?;
        for wanted in template {
            let is_wanted = |it: &&Value| text(&it["name"]).starts_with(&self.name_for(wanted));
            let container = containers_of(&self.uid, &pod.pod.value).find(is_wanted).unwrap_or(&Value::Null);
            require(container["image"] == wanted["image"], || format!("template: {uid} has {container} for {wanted}"))?;
            let suffixed = container["name"] != self.name_for(wanted);
            require(suffixed == (spec["uniqueNames"] == true), || format!("uniqueNames: {container}"))?;
            let mut context = json!({"runAsUser": user, "readOnlyRootFilesystem": self.keeps_files().then_some(false)});
            context.as_object_mut().unwrap().retain(|_, it| !it.is_null());
            require(container.get("securityContext").unwrap_or(&json!({})) == &context, || {
                format!("inherit: {uid} has {container}")
            })?;
        }
        Ok(())
    }

    pub fn check_logs(&self, record: &Value) -> Result<(), String> {
        let uid = text(&record["uid"]);
        let is_right = |container: &Value| {
            let wanted = !self.job()["spec"]["captureLogs"].is_null() && !container["exitCode"].is_null();
            let excused = container["logError"].is_string() && (!self.conditions.is_calm || self.pods[uid].deleted);
            match container["log"].as_str() {
                None => !wanted || excused,
                Some(log) => log == kubelet::output(uid, text(&container["name"])),
            }
        };
        require(items(&record["containers"]).iter().all(is_right), || format!("captureLogs: {record}"))
    }
}
