//! Measures the operator and the plugin against a real API server. Run it with `make bench`; docs/performance.md has the method.

mod choosing;
mod cluster;
mod copying;
mod display;
mod distance;
mod exec;
mod expiry;
mod files;
mod jobs;
mod kubelet;
mod leading;
mod meters;
mod over_time;
mod planning;
mod streams;
mod triggers;

use cluster::Cluster;

/// Prints one figure beside its target.
#[derive(Default)]
pub struct Report {
    missed: usize,
}

impl Report {
    pub fn at_most(&mut self, what: &str, figure: f64, target: f64, detail: impl std::fmt::Display) {
        self.judge(figure <= target, format_args!("{what}: {figure:.3} (target {target}); {detail}"));
    }

    pub fn at_least(&mut self, what: &str, figure: f64, target: f64, detail: impl std::fmt::Display) {
        self.judge(figure >= target, format_args!("{what}: {figure:.3} (target {target} or more); {detail}"));
    }

    /// For a figure that has no target.
    pub fn note(&self, what: &str, figure: f64, detail: impl std::fmt::Display) {
        println!("     {what}: {figure:.3}; {detail}");
    }

    fn judge(&mut self, is_met: bool, line: std::fmt::Arguments) {
        self.missed += usize::from(!is_met);
        println!("{} {line}", if is_met { "ok  " } else { "MISS" });
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    let picked: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wanted = |name: &str| picked.is_empty() || picked.iter().any(|it| it == name);
    let report = &mut Report::default();
    let cluster = &Cluster::connect().await;
    match std::env::var_os("LAB_NO_NODE") {
        Some(_) => with_stand_ins(cluster, report, wanted).await,
        None => on_a_real_node(cluster, report, wanted).await,
    }
    std::process::ExitCode::from(u8::from(report.missed > 0))
}

async fn on_a_real_node(cluster: &Cluster, report: &mut Report, wanted: impl Fn(&str) -> bool) {
    if wanted("cp") {
        copying::fetching(report).await;
        copying::memory(report).await;
    }
    if wanted("output") {
        exec::large_output(report).await;
    }
    if wanted("exec") {
        exec::questions(cluster, report).await;
    }
    if wanted("samples") {
        over_time::samples(cluster, report).await;
    }
    if wanted("put") {
        copying::putting(report).await;
    }
    if wanted("distance") {
        exec::from_a_laptop(report).await;
    }
    // Last, since it leaves containers in the pods.
    if wanted("files") {
        files::measure_all(cluster, report).await;
    }
}

async fn with_stand_ins(cluster: &Cluster, report: &mut Report, wanted: impl Fn(&str) -> bool) {
    if wanted("throughput") {
        jobs::throughput(cluster, report).await;
    }
    if wanted("schedule") {
        jobs::schedule(cluster, report).await;
    }
    if wanted("readiness") {
        jobs::readiness(cluster, report).await;
    }
    if wanted("fairness") {
        jobs::fairness(cluster, report).await;
    }
    if wanted("scale") {
        jobs::scale(cluster, report).await;
    }
    if wanted("streams") {
        streams::scale(cluster, report).await;
    }
    if wanted("graph") {
        over_time::graph(cluster, report).await;
    }
    if wanted("selecting") {
        choosing::one_named_pod(cluster, report).await;
        choosing::a_few_labelled_pods(cluster, report).await;
    }
    if wanted("idle") {
        jobs::idle(cluster, report).await;
    }
    if wanted("ttl") {
        expiry::bystanders(cluster, report).await;
        expiry::lateness(cluster, report).await;
    }
    if wanted("backlog") {
        expiry::backlog(cluster, report).await;
    }
    if wanted("display") {
        display::results(cluster, report).await;
        display::comparing(cluster, report).await;
    }
    if wanted("handover") {
        leading::handover(cluster, report).await;
    }
    if wanted("namespaces") {
        choosing::many_namespaces(cluster, report).await;
    }
    if wanted("triggers") {
        triggers::measure_all(cluster, report).await;
    }
    // Last, when the control plane has settled.
    if wanted("planner") {
        planning::measure(report);
    }
}
