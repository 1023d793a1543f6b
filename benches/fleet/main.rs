//! Measures the operator against a real API server. Run it with `make bench`; docs/performance.md has the method.

mod cluster;
mod display;
mod expiry;
mod jobs;
mod kubelet;
mod leading;
mod meters;
mod planning;

use cluster::Cluster;

/// Prints one figure beside its target.
#[derive(Default)]
pub struct Report {
    missed: usize,
}

impl Report {
    pub fn at_most(&mut self, what: &str, figure: f64, target: f64, detail: impl std::fmt::Display) {
        self.missed += usize::from(figure > target || figure.is_nan());
        println!("{} {what}: {figure:.3} (target {target}); {detail}", if figure <= target { "ok  " } else { "MISS" });
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    let picked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |name: &str| picked.is_empty() || picked.iter().any(|it| it == name);
    let report = &mut Report::default();
    let cluster = &Cluster::connect().await;
    if wanted("throughput") {
        jobs::throughput(cluster, report).await;
    }
    if wanted("schedule") {
        jobs::schedule(cluster, report).await;
    }
    if wanted("fairness") {
        jobs::fairness(cluster, report).await;
    }
    if wanted("scale") {
        jobs::scale(cluster, report).await;
    }
    if wanted("idle") {
        jobs::idle(cluster, report).await;
    }
    if wanted("ttl") {
        expiry::bystanders(cluster, report).await;
        expiry::lateness(cluster, report).await;
        expiry::backlog(cluster, report).await;
    }
    if wanted("display") {
        display::results(cluster, report).await;
    }
    if wanted("handover") {
        leading::handover(cluster, report).await;
    }
    // Last, when the control plane has settled.
    if wanted("planner") {
        planning::measure(report);
    }
    std::process::ExitCode::from(u8::from(report.missed > 0))
}
