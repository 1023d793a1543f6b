//! Schedules that once broke a promise or misled the referee, or that few seeds come to. No dice have a say in them.
//!
//! The referee judges them like any other. Each also asserts that its run came to the situation that it is about.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    kubelet::{self, Fate, SECOND_IMAGE, Stopper},
    network::{Fault, Sent},
    outage::{Outage, Purpose, Victim},
    probes::Sickness,
    referee::End,
    run::play,
    schedule::{Happening, JOB, OTHER, PodPlan, Schedule, spec},
    server::{Change, Kind},
    world::{START, items, millis},
};

const QUICK: Fate = runs_for(50);

const fn runs_for(time: u64) -> Fate {
    Fate::Runs { starts_after: 300, runs_for: time, code: 0 }
}

fn outage(purposes: &'static [Purpose], fault: Fault, lasts: u64) -> Happening {
    outage_of(Victim::Everyone, purposes, fault, lasts)
}

fn outage_of(victim: Victim, purposes: &'static [Purpose], fault: Fault, lasts: u64) -> Happening {
    Happening::Outage(Outage { purposes, victim, fault, lasts })
}

/// A run in which every promise was kept. Its times are milliseconds from its start.
struct Kept {
    /// Of the first job.
    end: End,
    calls: Vec<Sent>,
    history: Vec<Change>,
}

impl Kept {
    /// The trace is printed, so it shows when the test fails.
    fn play(schedule: &Schedule) -> Kept {
        let played = play(schedule, true);
        println!("{}", played.trace.join("\n"));
        let mut ends = played.ends.unwrap_or_else(|why| panic!("{why}\n    replay: this test"));
        Kept { end: ends.remove(0), calls: played.calls, history: played.history }
    }

    fn outcomes(&self) -> Vec<&str> {
        self.end.outcomes.iter().map(|(_, outcome)| outcome.as_str()).collect()
    }

    /// When the first request of this kind was sent.
    fn sent(&self, is_meant: impl Fn(&Sent) -> bool) -> u128 {
        self.calls.iter().find(|call| is_meant(call)).expect("no such request was sent").at.as_millis()
    }

    /// The first stored state of this kind, and when it was stored.
    fn stored(&self, kind: Kind, is_meant: impl Fn(&Value) -> bool) -> (u128, &Value) {
        let change = self.history.iter().find(|change| change.kind == kind && is_meant(&change.new.value));
        let change = change.expect("no such state was stored");
        (since_start(change.at), &change.new.value)
    }

    fn finished_at(&self) -> u128 {
        self.stored(Kind::Job, |job| job["status"]["completionTime"].is_string()).0
    }
}

fn since_start(time: Timestamp) -> u128 {
    time.duration_since(START).unsigned_abs().as_millis()
}

#[test]
fn the_log_of_a_successor_of_the_same_name_is_not_kept() {
    // While the request for the log is on its way, the pod is replaced unseen, and gets a container of the same name.
    let run = Kept::play(
        &Schedule::plain(json!({"captureLogs": {}, "replicas": 1}), &[QUICK])
            .at(0, outage(&[Purpose::ReadLog], Fault::Delay(millis(4_000)), 10_000))
            .at(1_500, outage(&[Purpose::WatchPods], Fault::Refuse, 8_000))
            .at(2_000, Happening::Create(PodPlan::plain(0, QUICK)))
            .at(2_100, Happening::TakeName("pod-0".into())),
    );
    assert!(run.sent(|call| call.purpose == Purpose::ReadLog) < 1_500);
    let (at, page) = run.stored(Kind::Page, |page| !items(&page["results"]).is_empty());
    let container = &page["results"][0]["containers"][0];
    assert!(at < 9_500, "the watch showed the deletion first");
    assert!(container["log"].is_null() && container["logError"].is_string(), "{container}");
}

#[test]
fn a_pod_deleted_before_the_first_list_does_not_hold_its_job_open() {
    // The successor could read the pod that it has inherited, and no watch will ever tell it of the deletion.
    let run = Kept::play(
        &Schedule::plain(json!({"parallelism": 2}), &[QUICK, Fate::RunsForEver])
            .at(3_000, outage(&[Purpose::ListPods], Fault::Reject(500), 17_000))
            .at(3_000, Happening::Crash { down_for: 100 })
            .at(10_000, Happening::Delete("pod-1".into())),
    );
    assert!(run.sent(|call| call.operator == 1 && call.purpose == Purpose::ReadPages) < 10_000);
    assert!(run.end.stalls.contains("PodsNotListed"));
    assert_eq!(run.outcomes(), ["Succeeded/Completed", "Failed/Lost"]);
}

#[test]
fn a_job_that_cannot_look_for_recipes_says_so_and_enters_no_pod_until_it_can() {
    let unreadable = outage(&[Purpose::ReadRecipes], Fault::Reject(500), 20_000);
    let run = Kept::play(&Schedule::plain(json!({}), &[QUICK]).at(0, unreadable));
    assert!(run.end.stalls.contains("RecipesNotRead"));
    assert!(run.sent(|call| call.purpose == Purpose::PatchPod) >= 20_000);
    assert_eq!(run.outcomes(), ["Succeeded/Completed"]);
}

#[test]
fn a_deletion_does_not_wait_for_a_container_that_starts_late() {
    // The slow stop in the first pod keeps the job there until the second pod's container has run for a while.
    let late = Fate::Runs { starts_after: 6_000, runs_for: 60_000, code: 0 };
    let mut schedule =
        Schedule::plain(json!({"parallelism": 2}), &[Fate::RunsForEver, late]).at(2_000, Happening::DeleteJob(JOB));
    schedule.pods[0].stopper = Stopper::Works { after: 10_000, code: 143 };
    let run = Kept::play(&schedule);
    let (started, _) = run.stored(Kind::Pod, |pod| {
        pod["metadata"]["name"] == "pod-1" && kubelet::state(pod, "probe")["running"].is_object()
    });
    let gone = since_start(run.history.iter().find(|change| change.kind == Kind::Job && change.deleted).unwrap().at);
    assert!(started + 2_000 < gone, "started at {started}, and the job went at {gone}");
    assert_eq!(run.calls.iter().filter(|call| call.purpose == Purpose::PatchPod && call.name == "pod-1").count(), 1);
}

#[test]
fn a_planner_that_starts_over_keeps_the_deadline_though_the_start_time_is_not_stored_yet() {
    // The first operator's page writes lose to those of a second, which is killed before any status can be written.
    let run = Kept::play(
        &Schedule::plain(json!({"activeDeadlineSeconds": 20}), &[runs_for(2_500); 10])
            .at(0, outage(&[Purpose::WriteStatus], Fault::Reject(500), 10_000))
            .at(2_000, outage_of(Victim::Leader, &[Purpose::WritePage], Fault::Delay(millis(800)), 6_000))
            .at(2_000, Happening::Depose { overlap: 100_000 })
            .at(8_000, Happening::Crash { down_for: 100_000 }),
    );
    let started_over =
        run.sent(|call| call.operator == 0 && call.purpose == Purpose::ReadPages && call.name.is_empty());
    let (stored_at, job) = run.stored(Kind::Job, |job| job["status"]["startTime"].is_string());
    assert!((2_000..stored_at).contains(&started_over), "started over at {started_over}, stored at {stored_at}");
    assert_eq!(job["status"]["startTime"], job["metadata"]["creationTimestamp"]);
    assert_eq!(run.end.reason, "DeadlineExceeded");
}

#[test]
fn a_pod_that_has_a_slot_waits_for_a_failure_to_be_stored_once_parallelism_is_lowered() {
    // The second pod is not patched at first, because it cannot be read for `inherit`.
    let run = Kept::play(
        &Schedule::plain(json!({"parallelism": 2, "inherit": ["User"]}), &[Fate::CannotRun, QUICK])
            .at(0, outage_of(Victim::Object("pod-1".into()), &[Purpose::ReadPod], Fault::Reject(500), 2_500))
            .at(600, outage(&[Purpose::WritePage], Fault::Reject(500), 6_000))
            .at(2_000, Happening::Edit { job: JOB, change: json!({"parallelism": 1}) }),
    );
    let (failed, _) = run.stored(Kind::Pod, |pod| kubelet::state(pod, "probe")["waiting"].is_object());
    assert!(failed < 2_000 && run.sent(|call| call.purpose == Purpose::ReadPod && call.name == "pod-1") < 2_000);
    assert!(run.sent(|call| call.purpose == Purpose::PatchPod && call.name == "pod-1") > 6_600);
    assert_eq!(run.outcomes(), ["Failed/RunContainerError", "Succeeded/Completed"]);
}

#[test]
fn a_job_that_goes_through_72_pods_one_at_a_time_is_not_stuck() {
    let run = Kept::play(&Schedule::plain(json!({}), &[runs_for(9_000); 72]));
    assert!(run.finished_at() > 600_000);
    assert_eq!(run.outcomes(), ["Succeeded/Completed"; 72]);
}

#[test]
fn a_job_finishes_while_a_webhook_takes_11_s_over_each_page() {
    let slow = outage(&[Purpose::WritePage], Fault::Delay(millis(11_000)), 600_000);
    let run = Kept::play(&Schedule::plain(json!({}), &[QUICK; 4]).at(0, slow));
    assert!((22_000..600_000).contains(&run.finished_at()));
    assert_eq!(run.outcomes(), ["Succeeded/Completed"; 4]);
}

#[test]
fn a_job_says_so_while_the_pod_watch_keeps_failing_after_the_first_list() {
    let dead = outage(&[Purpose::WatchPods], Fault::Reject(500), 300_000);
    let run = Kept::play(&Schedule::plain(json!({}), &[runs_for(5_000); 2]).at(2_000, dead));
    assert!(run.finished_at() > 300_000 && run.end.stalls.contains("PodsNotWatched"));
    assert_eq!(run.outcomes(), ["Succeeded/Completed"; 2]);
}

#[test]
fn a_pod_that_falls_sick_behind_a_dead_watch_has_not_stayed_ready() {
    let mut schedule = Schedule::plain(json!({"readyTimeoutSeconds": 8, "minReadySeconds": 8}), &[QUICK]);
    schedule.pods[0].harm = Some(Sickness { after: 3_000, lasts: 60_000 });
    let run = Kept::play(&schedule.at(2_000, outage(&[Purpose::WatchPods], Fault::Swallow, 45_000)));
    assert_eq!(run.outcomes(), ["Failed/NotReady"]);
}

#[test]
fn no_pod_fails_because_the_operator_loses_its_rights_for_45_s() {
    for (purposes, stalls) in [(Purpose::ALL, &[][..]), (&[Purpose::PatchPod], &["AccessDenied"])] {
        let lost = outage(purposes, Fault::Forbid, 45_000);
        let run = Kept::play(&Schedule::plain(json!({}), &[runs_for(2_000); 4]).at(1_000, lost));
        assert!(run.sent(|call| call.purpose == Purpose::PatchPod && call.name == "pod-1") < 46_000);
        assert!(run.finished_at() > 46_000 && stalls.iter().all(|stall| run.end.stalls.contains(*stall)));
        assert_eq!(run.outcomes(), ["Succeeded/Completed"; 4]);
    }
}

#[test]
fn a_job_that_ends_without_its_pages_does_not_pass_for_a_success() {
    // The only pod has failed, and so the job has run out of work, before the deadline or cancel comes.
    let fails = Fate::Runs { starts_after: 300, runs_for: 2_000, code: 1 };
    let job = |spec| Schedule::plain(spec, &[fails]).at(1_000, outage(&[Purpose::WritePage], Fault::Forbid, 100_000));
    let cancel = Happening::Edit { job: JOB, change: json!({"cancel": true}) };
    for (schedule, reason) in [
        (job(json!({"activeDeadlineSeconds": 20})), "DeadlineExceeded"),
        (job(json!({})).at(20_000, cancel), "Cancelled"),
    ] {
        let run = Kept::play(&schedule);
        assert!(run.finished_at() < 100_000 && run.outcomes().is_empty());
        assert_eq!(run.end.reason, reason);
    }
}

#[test]
fn a_job_with_no_targets_says_so_too_if_its_pages_are_refused() {
    let run = Kept::play(
        &Schedule::plain(json!({"activeDeadlineSeconds": 20}), &[QUICK])
            .at(0, Happening::TakeName("pod-0".into()))
            .at(0, outage(&[Purpose::WritePage], Fault::Forbid, 100_000)),
    );
    let (_, job) = run.stored(Kind::Job, |job| job["status"]["completionTime"].is_string());
    assert!(job["status"]["conditions"].to_string().contains("results could not be stored"), "{job}");
    assert!(run.end.reason == "NoTargets" && run.outcomes().is_empty());
}

#[test]
fn a_job_whose_pages_are_refused_does_not_hold_up_a_younger_one_that_wants_the_same_name() {
    let run = Kept::play(
        &Schedule::plain(json!({}), &[QUICK])
            .at(0, outage_of(Victim::Object(JOB.into()), &[Purpose::WritePage], Fault::Forbid, 300_000))
            .at(2_000, Happening::CreateJob { name: "job-b", spec: spec(json!({})) }),
    );
    let (succeeded, job) = run.stored(Kind::Job, |job| job["status"]["phase"] == "Succeeded");
    assert!(job["metadata"]["name"] == "job-b" && succeeded < 10_000);
    assert!(run.end.stalls.contains("ResultsNotStored"));
    assert_eq!(run.outcomes(), ["Skipped/NameTaken"]);
}

#[test]
fn a_timeout_stops_both_containers_and_a_failed_start_says_that_the_other_runs_on() {
    let container = |name, image| json!({"name": name, "image": image, "targetContainerName": "app"});
    let template = json!({"ephemeralContainers": [container("probe", "i"), container("second", SECOND_IMAGE)]});
    let mut schedule = Schedule::plain(json!({"template": template, "podTimeoutSeconds": 60}), &[Fate::RunsForEver; 2]);
    schedule.pods[1].second_fate = Fate::NeverStarts;
    assert_eq!(Kept::play(&schedule).outcomes(), ["Failed/PodTimeout/stopped", "Failed/ImagePullBackOff/running"]);
}

#[test]
fn a_stall_that_ends_does_not_uncover_one_that_is_long_over() {
    // While pages are refused, the request that was forbidden is not sent again, so nothing shows that the right is back.
    let job = |purposes| {
        Schedule::plain(json!({}), &[QUICK])
            .at(0, outage(purposes, Fault::Forbid, 30_000))
            .at(18_000, outage(&[Purpose::WritePage], Fault::Forbid, 110_000))
    };
    let pause = Happening::Edit { job: JOB, change: json!({"paused": true}) };
    for (schedule, reason) in [
        (job(&[Purpose::PatchPod]), "AccessDenied"),
        (job(&[Purpose::WriteFinalizers]).at(25_000, pause), "FinalizerNotWritten"),
    ] {
        let run = Kept::play(&schedule);
        assert!(run.end.stalls.contains(reason) && run.finished_at() > 128_000);
        assert_eq!(run.outcomes(), ["Succeeded/Completed"]);
    }
}

#[test]
fn a_result_says_so_if_its_termination_message_could_not_be_read() {
    // The successor's write loses to its predecessor's last. It starts over from the index, which keeps no messages.
    let run = Kept::play(
        &Schedule::plain(json!({"activeDeadlineSeconds": 20, "parallelism": 2}), &[runs_for(2_000), QUICK])
            .at(300, outage(&[Purpose::ReadPod], Fault::Forbid, 100_000))
            .at(300, outage(&[Purpose::WritePage], Fault::Delay(millis(5_000)), 5_000))
            .at(1_500, Happening::Crash { down_for: 2_000 }),
    );
    let (_, page) = run.stored(Kind::Page, |page| items(&page["results"]).len() == 2);
    assert!(page["results"][1]["containers"][0]["terminationMessage"].is_null());
    assert_eq!(run.outcomes(), ["Succeeded/Completed"; 2]);
}

#[test]
fn a_command_is_followed_to_its_end_when_its_pod_or_namespace_loses_its_label_while_no_operator_runs() {
    let losses =
        [Happening::Relabel { pod: "pod-1".into(), matches: false }, Happening::RelabelNamespace { matches: false }];
    for (loss, crashes) in losses.iter().flat_map(|loss| [(loss, false), (loss, true)]) {
        let spec = json!({"namespaceSelector": {"matchLabels": {"app": "web"}}, "parallelism": 2});
        let mut schedule = Schedule::plain(spec, &[QUICK, runs_for(12_000)])
            .at(0, Happening::RelabelNamespace { matches: true })
            .at(3_000, loss.clone());
        schedule.pods[1].namespace = OTHER;
        let kept =
            Kept::play(&if crashes { schedule.at(2_900, Happening::Crash { down_for: 2_000 }) } else { schedule });
        assert_eq!(kept.outcomes(), ["Succeeded/Completed"; 2]);
        assert!(kept.sent(|call| call.purpose == Purpose::ReadPod) >= 3_000 && kept.finished_at() < 16_000);
    }
}

#[test]
fn no_pod_is_entered_once_its_namespace_has_lost_its_label_though_it_was_claimed() {
    let spec = json!({"namespaceSelector": {"matchLabels": {"app": "web"}}});
    let mut schedule = Schedule::plain(spec, &[runs_for(5_000), QUICK])
        .at(0, Happening::RelabelNamespace { matches: true })
        .at(3_000, Happening::RelabelNamespace { matches: false });
    schedule.pods[1].namespace = OTHER;
    let kept = Kept::play(&schedule);
    assert!(kept.stored(Kind::Page, |page| page["journal"]["claims"][1]["namespace"] == OTHER).0 < 3_000);
    assert_eq!(kept.outcomes(), ["Succeeded/Completed"]);
}
