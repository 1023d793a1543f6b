//! The rules that every stored status must keep. The e2e suite and the simulation hold each one they see to them.

use serde_json::Value;

pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a Value {
    status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

/// `before` is the status that `status` replaced. The error is the rule that is broken.
pub fn check(before: &Value, status: &Value) -> Result<(), String> {
    // Only the operator writes this field.
    if status["observedGeneration"].is_null() {
        return Ok(());
    }
    let rule = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(format!("{rule}: {status}, after {before}")) };
    let counts = ["match", "waiting", "running", "succeeded", "failed", "skipped"].map(|it| status[it].as_u64());
    let [Some(matched), Some(waiting), Some(running), Some(succeeded), Some(failed), Some(_)] = counts else {
        return rule(false, "every count is written");
    };
    let holds = |kind| condition(status, kind)["status"] == "True";
    let (phase, finished) = (status["phase"].as_str().unwrap_or_default(), !status["completionTime"].is_null());
    let causes = status["failures"].as_array().map_or(&[][..], Vec::as_slice);
    let explained: u64 = causes.iter().filter_map(|cause| cause["count"].as_u64()).sum();

    rule(["Waiting", "Running", "Paused", "Succeeded", "Failed"].contains(&phase), "the phase is one of five")?;
    rule(waiting + running + succeeded + failed <= matched, "every counted pod is in match")?;
    rule(holds("Initialized") && !status["startTime"].is_null(), "a job that is reported on has started")?;
    rule(holds("Finished") == finished, "Finished comes with completionTime")?;
    rule(holds("Reconciling") != finished, "Reconciling is the opposite of Finished")?;
    rule(holds("JobSucceeded") == (phase == "Succeeded"), "JobSucceeded agrees with the phase")?;
    rule(holds("JobFailed") == (phase == "Failed"), "JobFailed agrees with the phase")?;
    rule(!finished || holds("Stalled") == (phase == "Failed"), "at the end, Stalled is a failure")?;
    rule(!holds("Stalled") || condition(status, "Stalled")["message"] != "", "Stalled has its cause")?;
    rule(condition(status, "Finished")["reason"].as_str().is_some_and(|it| !it.is_empty()), "it says why")?;
    rule(!holds("MatchedEmpty") || matched == 0, "MatchedEmpty means no match")?;
    rule(!finished || ["Succeeded", "Failed"].contains(&phase), "a finished job has an end phase")?;
    rule(!finished || waiting + running == 0, "a finished job has nothing in flight")?;
    rule(phase != "Succeeded" || finished && failed == 0 && succeeded == matched, "success leaves no pod out")?;
    rule(phase != "Waiting" || running + succeeded == 0, "Waiting means that nothing has started")?;
    rule(causes.len() <= 10 && explained <= failed, "failures has ten causes at most")?;
    rule(causes.len() == 10 || explained == failed, "failures explains every failed pod")?;
    rule(status.to_string().len() < 16 << 10, "the status is under 16 KiB")?;

    if before["observedGeneration"].is_null() {
        return Ok(());
    }
    let kept = |count| before[count].as_u64() <= status[count].as_u64();
    rule(kept("succeeded") && kept("failed"), "results are never taken back")?;
    rule(before["startTime"] == status["startTime"], "startTime never changes")?;
    rule(before["phase"] != "Failed" || phase == "Failed", "Failed is never taken back")?;
    rule(before["completionTime"].is_null() || before == status, "a finished job stays as it is")
}
