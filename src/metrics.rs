//! What `/metrics` serves. No label names a pod, job or namespace, so the number of series is bounded.

use std::{
    collections::BTreeSet,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
        info::Info,
    },
    registry::Registry,
};

use crate::api::{page::Outcome, status::Phase};

/// A container runtime can make up reasons.
const MOST_REASONS: usize = 64;

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    pub leader: Gauge,
    pub injection: Histogram,
    pub files_collected: Counter,
    pub file_bytes_collected: Counter,
    pub file_store_errors: Counter,
    file_downloads: Family<Labels<1>, Counter>,
    triggers: Gauge,
    broken_triggers: Gauge,
    trigger_firings: Family<Labels<2>, Counter>,
    trigger_holds: Family<Labels<1>, Counter>,
    alert_requests: Family<Labels<1>, Counter>,
    jobs: Family<Labels<1>, Gauge>,
    pods: Family<Labels<2>, Counter>,
    reasons: Mutex<BTreeSet<String>>,
    requests: Counter,
    errors: Family<Labels<1>, Counter>,
    ttl_deletions: Family<Labels<3>, Counter>,
    ttl_refusals: Family<Labels<1>, Counter>,
    ttl_lateness: Family<Labels<1>, Histogram>,
}

impl Metrics {
    fn new() -> Metrics {
        let mut it = Metrics {
            registry: Registry::with_prefix("ejob"),
            leader: Gauge::default(),
            injection: Histogram::new(exponential_buckets(0.005, 2.0, 13)),
            files_collected: Counter::default(),
            file_bytes_collected: Counter::default(),
            file_store_errors: Counter::default(),
            file_downloads: Family::default(),
            triggers: Gauge::default(),
            broken_triggers: Gauge::default(),
            trigger_firings: Family::default(),
            trigger_holds: Family::default(),
            alert_requests: Family::default(),
            jobs: Family::default(),
            pods: Family::default(),
            reasons: Mutex::default(),
            requests: Counter::default(),
            errors: Family::default(),
            ttl_deletions: Family::default(),
            ttl_refusals: Family::default(),
            ttl_lateness: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0625, 4.0, 8))),
        };
        let registry = &mut it.registry;
        registry.register("build", "The operator's version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        registry.register("leader", "1 while this process runs the controllers", it.leader.clone());
        registry.register("jobs", "EphemeralJobs and ClusterEphemeralJobs that exist", it.jobs.clone());
        registry.register("pods", "Pods whose result has been stored", it.pods.clone());
        registry.register("injection_duration_seconds", "From a pod's patch to its acceptance", it.injection.clone());
        registry.register("api_requests", "Requests to the API server", it.requests.clone());
        registry.register("api_errors", "Requests that got an error, or no answer", it.errors.clone());
        registry.register("ttl_deletions", "Objects deleted because their TTL had passed", it.ttl_deletions.clone());
        registry.register("ttl_refusals", "Objects whose deletion was refused", it.ttl_refusals.clone());
        registry.register("ttl_lateness_seconds", "From a TTL's end to the deletion", it.ttl_lateness.clone());
        registry.register("files_collected", "Files that have been copied to the store", it.files_collected.clone());
        registry.register("files_collected_bytes", "The size of those files", it.file_bytes_collected.clone());
        registry.register("files_store_errors", "Requests to the store that failed", it.file_store_errors.clone());
        registry.register("files_downloads", "Requests for a file, by the answer's code", it.file_downloads.clone());
        registry.register("triggers", "EphemeralJobTriggers that exist", it.triggers.clone());
        registry.register(
            "triggers_not_ready",
            "Triggers that could not fire, and are not suspended",
            it.broken_triggers.clone(),
        );
        registry.register(
            "trigger_firings",
            "Firings, by their cause and what became of the job",
            it.trigger_firings.clone(),
        );
        registry.register("trigger_held_back", "Causes that did not fire, by the reason", it.trigger_holds.clone());
        registry.register(
            "alert_requests",
            "Requests of Alertmanager's webhook, by the answer's code",
            it.alert_requests.clone(),
        );
        it
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a String takes any write");
        text
    }

    pub fn count_jobs(&self, phase: Phase, change: i64) {
        self.jobs.get_or_create(&[("phase", phase.name().into())]).inc_by(change);
    }

    pub fn result_stored(&self, outcome: Outcome, reason: String) {
        let mut reasons = self.reasons.lock().unwrap_or_else(PoisonError::into_inner);
        // The encoder escapes nothing.
        if reasons.len() < MOST_REASONS && reason.bytes().all(|it| it.is_ascii_alphanumeric()) {
            reasons.insert(reason.clone());
        }
        let reason = if reasons.contains(&reason) { reason } else { "Other".into() };
        self.pods.get_or_create(&[("outcome", outcome.name().into()), ("reason", reason)]).inc();
    }

    /// `code` is None if no answer came.
    pub fn request_ended(&self, code: Option<u16>) {
        self.requests.inc();
        if code.is_none_or(|code| code >= 400) {
            self.errors.get_or_create(&[("code", code.map_or("none".into(), |code| code.to_string()))]).inc();
        }
    }

    pub fn download_answered(&self, code: u16) {
        self.file_downloads.get_or_create(&[("code", code.to_string())]).inc();
    }

    pub fn set_triggers(&self, all: usize, broken: usize) {
        self.triggers.set(all as i64);
        self.broken_triggers.set(broken as i64);
    }

    pub fn trigger_fired(&self, cause: &str, outcome: &str) {
        self.trigger_firings.get_or_create(&[("cause", cause.into()), ("outcome", outcome.into())]).inc();
    }

    /// The reason is read from a status, and the encoder escapes nothing.
    pub fn trigger_held_back(&self, reason: &str, count: u64) {
        let reason = reason.chars().filter(char::is_ascii_alphanumeric).collect();
        self.trigger_holds.get_or_create(&[("reason", reason)]).inc_by(count);
    }

    pub fn alerts_answered(&self, code: u16) {
        self.alert_requests.get_or_create(&[("code", code.to_string())]).inc();
    }

    pub fn ttl_deleted(&self, kind: &str, failed: bool, dry_run: bool, lateness: Duration) {
        let outcome = if failed { "Failed" } else { "Succeeded" };
        let labels = [("kind", kind.into()), ("outcome", outcome.into()), ("dry_run", dry_run.to_string())];
        self.ttl_deletions.get_or_create(&labels).inc();
        if !dry_run {
            self.ttl_lateness.get_or_create(&[("kind", kind.into())]).observe(lateness.as_secs_f64());
        }
    }

    pub fn ttl_refused(&self, kind: &str) {
        self.ttl_refusals.get_or_create(&[("kind", kind.into())]).inc();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn made_up_reasons_neither_multiply_series_nor_break_the_format() {
        let metrics = Metrics::new();
        metrics.result_stored(Outcome::Failed, "a\"} 1\nforged{b=\"".into());
        (0..1000).for_each(|number| metrics.result_stored(Outcome::Failed, format!("Reason{number}")));
        let text = metrics.text();
        assert_eq!(text.matches("ejob_pods_total{").count(), MOST_REASONS + 1);
        assert!(text.contains(r#"reason="Other"} 937"#) && !text.contains("forged"), "{text}");
    }
}
