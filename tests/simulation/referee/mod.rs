//! Sees every request and every stored change, and checks the promises after each. It knows what really happened,
//! which the operator does not, and nothing of how the operator works.
//!
//! Each job has a referee of its own, in `job`. This module shows each of them what concerns its job.

mod fields;
mod files;
mod job;
mod limits;
mod pod;
mod readiness;
mod results;
mod stalls;
mod stops;

use ejob::operator::Manifest;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

pub use self::job::End;
use self::job::{Conditions, JobReferee};
use crate::{
    kubelet::{self, JOB_ID, STOP},
    network::Fault,
    operators::identity,
    outage::{Outage, Purpose},
    schedule::Schedule,
    server::{Call, Change, Kind, Reply, Server},
    world::text,
};

/// The default one judges nothing, for traffic that is not about a job.
#[derive(Default)]
pub struct Referee {
    jobs: Vec<JobReferee>,
    complaint: Option<String>,
    /// Under an election, who holds the Lease. It is empty while nobody does.
    holder: Option<String>,
}

impl Referee {
    pub fn new(schedule: &Schedule) -> Referee {
        let conditions = Conditions { is_calm: schedule.is_calm(), skew: schedule.deployment.widest_skew() };
        Referee {
            jobs: schedule.jobs().map(|name| JobReferee::new(name, conditions)).collect(),
            complaint: None,
            holder: schedule.deployment.elects.then(String::new),
        }
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.jobs.iter_mut().for_each(|job| job.now = now);
    }

    /// Only the first complaint is kept.
    pub fn complain(&mut self, complaint: String) {
        self.complaint.get_or_insert(complaint);
    }

    pub fn complaint(&self) -> Option<String> {
        self.complaint.clone()
    }

    /// Whether every job has come and gone, or a promise is broken.
    pub fn is_done(&self) -> bool {
        self.complaint.is_some() || self.jobs.iter().all(|job| job.is_gone)
    }

    fn is_judging(&self) -> bool {
        !self.jobs.is_empty() && self.complaint.is_none()
    }

    /// Runs a check for the job with this UID, or for every job if there is none.
    fn judge(&mut self, uid: Option<&str>, mut check: impl FnMut(&mut JobReferee) -> Result<(), String>) {
        if self.is_judging() {
            let mut concerned = self.jobs.iter_mut().filter(|job| uid.is_none_or(|uid| job.uid == uid));
            self.complaint = concerned.find_map(|job| check(job).err().map(|why| format!("{}: {why}", job.name)));
        }
    }

    /// The UID of the job that a request is about, if the request tells.
    fn subject(&self, call: &Call) -> Option<String> {
        let container = &call.body["spec"]["ephemeralContainers"][0];
        let uid = match call.kind {
            Kind::Job => self.jobs.iter().find(|job| job.name == call.name).map(|job| job.uid.as_str()),
            Kind::Page => owner(&call.body),
            _ => kubelet::env(container, JOB_ID).or_else(|| kubelet::env(container, STOP)?.split('/').next()),
        };
        uid.map(String::from)
    }

    /// An operator begins to work, with a clock that is this far ahead.
    pub fn started(&mut self, operator: usize, skew: SignedDuration) {
        self.jobs.iter_mut().for_each(|job| job.started(operator, skew));
    }

    /// A watch has brought a change to an operator.
    pub fn delivered(&mut self, operator: usize, watch: &Call, change: &Change) {
        self.jobs.iter_mut().for_each(|job| job.delivered(operator, watch, change));
    }

    pub fn sent(&mut self, operator: usize, call: &Call, server: &Server) {
        if !self.is_judging() || call.method == http::Method::GET || [Kind::Lease, Kind::Event].contains(&call.kind) {
            return;
        }
        if let Some(holder) = self.holder.as_ref().filter(|holder| **holder != identity(operator)) {
            let purpose = Purpose::of(call);
            return self.complain(format!("promise 5: operator {operator} sends {purpose:?}, and {holder:?} leads"));
        }
        let subject = self.subject(call).filter(|uid| self.jobs.iter().any(|job| job.uid == *uid));
        if call.kind == Kind::Pod && (Purpose::of(call) != Purpose::PatchPod || subject.is_none()) {
            return self.complain(format!("promise 6: a write to a pod: {call:?}"));
        }
        self.judge(subject.as_deref(), |job| job.sent(operator, call, server));
    }

    /// The server has given this reply, or without one will never see the request.
    pub fn arrived(&mut self, operator: usize, call: &Call, reply: Option<&Reply>) {
        if call.method != http::Method::GET && call.kind != Kind::Lease {
            self.judge(self.subject(call).as_deref(), |job| job.arrived(operator, call, reply));
        }
    }

    /// To the operator, a request or a watch has failed or is about to.
    pub fn failed(&mut self, call: &Call, fault: Option<Fault>) {
        self.judge(self.subject(call).as_deref(), |job| {
            job.failed_at.insert(Purpose::of(call), job.now);
            if Purpose::of(call) == Purpose::ReadPod {
                *job.failed_pod_reads.entry(call.name.clone()).or_default() += 1;
            }
            job.forbidden.extend((fault == Some(Fault::Forbid)).then(|| Purpose::of(call)));
            Ok(())
        });
    }

    /// The store has got the files of a job and a pod, which go by their UIDs.
    pub fn collected(&mut self, job: &str, pod: &str, operator: usize, manifest: &Manifest) {
        self.judge(Some(job), |job| {
            let collected = files::Collected { operator, at: job.now, manifest: manifest.clone() };
            job.pods.get_mut(pod).ok_or("files of a pod that never was")?.collected.push(collected);
            Ok(())
        });
    }

    pub fn released(&mut self, job: &str, pod: &str) {
        self.judge(Some(job), |job| {
            let truth = job.pods.get_mut(pod).ok_or("the release of a pod that never was")?;
            truth.was_released_early |= truth.collected.is_empty();
            job.check_release(pod)
        });
    }

    pub fn file_request_failed(&mut self, job: &str) {
        self.judge(Some(job), |job| {
            job.failed_at.insert(Purpose::Files, job.now);
            Ok(())
        });
    }

    pub fn stored(&mut self, change: &Change) {
        let object = &change.new.value;
        match change.kind {
            Kind::Pod => self.judge(None, |job| job.pod_stored(change)),
            Kind::Namespace => self.jobs.iter_mut().for_each(|job| job.namespace_stored(change)),
            Kind::Page => self.judge(owner(object), |job| job.page_stored(change)),
            Kind::Job => {
                self.judge(
                    None,
                    |job| if object["metadata"]["name"] == *job.name { job.job_stored(change) } else { Ok(()) },
                );
            }
            Kind::Lease => self.holder = Some(text(&object["spec"]["holderIdentity"]).into()),
            _ => {}
        }
    }

    /// Since `settled`, nothing has gone wrong but these outages, and nobody has held a job up on purpose.
    pub fn check_progress(&mut self, settled: Timestamp, outages: &[&Outage]) {
        self.judge(None, |job| job.check_progress(settled, outages));
    }

    /// One for each job, in the order of their creation.
    pub fn ends(&mut self) -> Result<Vec<End>, String> {
        self.judge(None, |job| job.check_end());
        self.complaint().map_or_else(|| Ok(self.jobs.iter().map(JobReferee::end).collect()), Err)
    }
}

fn owner(page: &Value) -> Option<&str> {
    page["metadata"]["ownerReferences"][0]["uid"].as_str()
}

fn require(holds: bool, broken: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(broken()) }
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}
