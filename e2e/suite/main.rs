//! Runs the operator against a real API server, kubelet and container runtime. See docs/testing.md.

mod access;
mod bad_input;
mod choosing_pods;
#[path = "../../tests/rules/contract.rs"]
mod contract;
mod editing;
mod examples;
mod exec;
mod expiry;
mod faults;
mod files;
mod fleet;
mod limits;
mod observing;
mod on_cgroup_v2;
mod operating;
mod outcomes;
mod plugin;
mod reaching;
mod readiness;
mod real_tools;
mod recipes;
mod scenarios;
mod several_nodes;
mod stalls;
#[path = "../../tests/rules/status.rs"]
mod status_rules;
mod stopping;
mod triggers;
mod upgrading;
mod whole_cluster;
mod world;
