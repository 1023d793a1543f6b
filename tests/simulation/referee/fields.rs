//! An invariant for each field that chooses pods, paces them or shapes their container.

use serde_json::Value;

use super::{PodTruth, Referee, require, time};
use crate::world::{items, text};

impl Referee {
    /// A patch is leaving.
    pub(super) fn check_fields(&self, operator: usize, uid: &str) -> Result<(), String> {
        let (spec, knowledge) = (&self.job()["spec"], &self.operators[&operator]);
        let percent = spec["maxFailures"].as_str().map(|it| it.trim_end_matches('%').parse::<usize>().unwrap());
        let budget =
            spec["maxFailures"].as_u64().map(|it| it as usize).or(percent.map(|it| self.pods.len() * it / 100));
        let spent = knowledge.last_failure < self.now && budget.is_some_and(|budget| knowledge.failures.len() > budget);
        require(!spent, || format!("maxFailures: {uid} is patched after {:?} were seen to fail", knowledge.failures))?;

        let successes = self.pods.values().filter(|pod| pod.state()["terminated"]["exitCode"] == 0).count();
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
            (rank, text(&meta["name"]).to_owned())
        };
        let is_waiting = |other: &&PodTruth| {
            other.undisturbed && self.selects(other) && !other.ever_patched() && other.result.is_none()
        };
        let passed_over = self.pods.values().filter(is_waiting).filter(|other| rank(other) < rank(pod)).count();
        require((passed_over as u64) < spec["parallelism"].as_u64().unwrap(), || format!("order: {uid} goes too early"))
    }

    fn selects(&self, pod: &PodTruth) -> bool {
        let names = &self.job()["spec"]["podNames"];
        pod.ever_matched && (names.is_null() || items(names).contains(&pod.pod.value["metadata"]["name"]))
    }

    /// A patch has been applied.
    pub(super) fn check_container(&self, uid: &str) -> Result<(), String> {
        let (spec, pod) = (&self.job()["spec"], &self.pods[uid]);
        let container = pod.container().unwrap();
        require(self.selects(pod), || format!("podNames: {uid} is injected"))?;
        let suffixed = container["name"] != "probe";
        require(suffixed == (spec["uniqueNames"] == true), || format!("uniqueNames: {container}"))?;
        let user = if spec["inherit"].is_null() {
            &Value::Null
        } else {
            &pod.pod.value["spec"]["containers"][0]["securityContext"]
        };
        require(container["securityContext"] == *user, || format!("inherit: {uid} has {container}"))
    }

    pub(super) fn check_log(&self, record: &Value) -> Result<(), String> {
        let container = &record["containers"][0];
        let wanted = !self.job()["spec"]["captureLogs"].is_null() && !container["exitCode"].is_null();
        let excused = container["logError"].is_string() && (!self.is_calm || self.pods[text(&record["uid"])].deleted);
        let right = if container["log"].is_null() { !wanted || excused } else { container["log"] == record["uid"] };
        require(right, || format!("captureLogs: {record}"))
    }
}
