//! Holds a trigger to its promises. It goes by the jobs that the server has stored, and by the server's clock.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{
    NAME,
    pods::{Cause, NOT_READY_SECONDS, Truth},
};
use crate::{
    server::{Kind, Server},
    world::{items, text},
};

/// A limit may hold a cause back for this much longer, where an operator cannot know when a job was created.
const DOUBT: i64 = 45;
/// A cause that is held back is stored within this long, if nothing fails.
const STORED_WITHIN: i64 = 6;

#[derive(Clone, Copy)]
pub struct Limits {
    pub cooldown: i64,
    pub per_pod: usize,
    pub per_hour: usize,
}

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

/// Returns what has come about. `has_caught_up` if the operators have had the time to see how the pods were left.
pub fn check(
    server: &Server,
    truth: &Truth,
    limits: Limits,
    is_calm: bool,
    has_caught_up: bool,
) -> Result<Vec<String>, String> {
    let created = server.history.iter().filter(|it| it.kind == Kind::FiredJob && it.old.is_none());
    let jobs = Vec::from_iter(created.map(|it| (it.at, &it.new.value)));
    let mut reached = check_jobs(&jobs, truth, limits)?;
    reached.extend(check_firings(server, &jobs)?);
    if is_calm {
        check_holds(server, &jobs, limits)?;
    }

    let status = &server.get(Kind::Trigger, NAME).unwrap()["status"];
    let judged = ["fired", "held"].map(|count| status[count].as_u64().unwrap_or_default() as usize).iter().sum();
    let lasted = |cause: &Cause, time: i64| cause.hidden.is_none_or(|hidden| hidden > cause.began + seconds(time));
    let was_plain = |cause: &&Cause| match cause.kind {
        "NotReady" if is_calm => lasted(cause, NOT_READY_SECONDS + 1),
        _ if is_calm => lasted(cause, 1),
        "LivenessFailing" => false,
        _ => cause.hidden.is_none() && has_caught_up,
    };
    let (least, most) = (truth.causes.iter().filter(was_plain).count(), truth.causes.len());
    require((least..=most).contains(&judged), || {
        format!("the status accounts for {judged} causes, of {least} to {most}")
    })?;
    reached.extend(items(&status["heldBack"]).iter().map(|it| text(&it["reason"]).into()));
    Ok(reached)
}

fn check_jobs(jobs: &[(Timestamp, &Value)], truth: &Truth, limits: Limits) -> Result<Vec<String>, String> {
    let (mut fired, mut asked, mut kinds) = (BTreeSet::new(), BTreeMap::<_, usize>::new(), Vec::new());
    for (index, (time, job)) in jobs.iter().enumerate() {
        let (name, pods) = (text(&job["metadata"]["name"]), items(&job["spec"]["podUids"]));
        let [kind, message] =
            ["ejob.dev/cause", "ejob.dev/cause-message"].map(|key| text(&job["metadata"]["annotations"][key]));
        let is_its = |it: &&Cause| it.kind == kind && pods[0] == it.pod_uid && message.contains(&it.container);
        let cause = truth.causes.iter().find(is_its).ok_or(format!("{name} has no cause: {message}"))?;
        require(fired.insert(&cause.container), || format!("{name} fires again for {}", cause.container))?;
        kinds.push(kind.into());

        for pod in pods {
            let count = asked.entry(text(pod)).or_default();
            *count += 1;
            require(*count <= limits.per_pod, || format!("{name} passes perPod in {pod}"))?;
        }
        let within = |span| jobs[..index].iter().filter(move |(earlier, _)| *earlier + seconds(span) > *time);
        let is_cooling = within(limits.cooldown).any(|(_, earlier)| earlier["spec"]["podUids"][0] == pods[0]);
        require(!is_cooling, || format!("{name} passes the cooldown"))?;
        require(within(3600).count() < limits.per_hour, || format!("{name} passes perHour"))?;
    }
    Ok(kinds)
}

/// Each firing ends up saying whether it has a job, and no job lacks its firing.
fn check_firings(server: &Server, jobs: &[(Timestamp, &Value)]) -> Result<Vec<String>, String> {
    let versions = server.history.iter().filter(|it| it.kind == Kind::Trigger);
    let firings = versions.flat_map(|it| items(&it.new.value["status"]["firings"]));
    let outcomes = BTreeMap::from_iter(firings.map(|it| (text(&it["job"]), text(&it["outcome"]))));
    let names = BTreeSet::from_iter(jobs.iter().map(|(_, job)| text(&job["metadata"]["name"])));
    require(names.iter().all(|name| outcomes.contains_key(name)), || "a job has no firing".into())?;
    for (job, outcome) in &outcomes {
        let is_true = match *outcome {
            "Created" => names.contains(job),
            "Refused" => !names.contains(job),
            "Lost" => server.get(Kind::FiredJob, job).is_none(),
            _ => false,
        };
        require(is_true, || format!("the firing of {job} is left as {outcome}"))?;
    }
    Ok(outcomes.into_values().map(String::from).collect())
}

/// A cause is held back only by a limit that has been reached.
fn check_holds(server: &Server, jobs: &[(Timestamp, &Value)], limits: Limits) -> Result<(), String> {
    for change in server.history.iter().filter(|it| it.kind == Kind::Trigger) {
        let old = change.old.as_ref().map_or(&[][..], |old| items(&old.value["status"]["heldBack"]));
        for held in items(&change.new.value["status"]["heldBack"]).iter().filter(|held| !old.contains(held)) {
            // The jobs of the same write come a moment later.
            let within = |span| {
                let times = change.at - seconds(span + STORED_WITHIN + DOUBT)..change.at + seconds(1);
                jobs.iter()
                    .filter(move |(time, _)| times.contains(time))
                    .map(|(_, job)| items(&job["spec"]["podNames"]))
            };
            let is_reached = match text(&held["reason"]) {
                "PerHour" => within(3600).count() >= limits.per_hour,
                "PerPod" => within(1_000_000).filter(|pods| pods.contains(&held["lastPod"])).count() >= limits.per_pod,
                "Cooldown" => within(limits.cooldown).any(|pods| pods[0] == held["lastPod"]),
                reason => ["Suspended", "PodGone"].contains(&reason),
            };
            require(is_reached, || format!("nothing justifies {held}"))?;
        }
    }
    Ok(())
}
