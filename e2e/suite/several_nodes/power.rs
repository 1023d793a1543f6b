//! Stops a worker without warning, and starts it again.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    status_rules::condition,
    world::{World, chart, items, name, run, setting, waiting::within},
};

/// The node controller gives up on a node after 50 s. Its pods are marked a moment later.
pub const NOTICED_WITHIN: u64 = 150;

/// The worker is back, and takes pods, once this is dropped.
pub struct PowerCut<'a> {
    world: &'a World,
    node: String,
}

impl PowerCut<'_> {
    pub fn at<'a>(world: &'a World, node: &str) -> PowerCut<'a> {
        switch("stop", node);
        PowerCut { world, node: node.into() }
    }

    fn last_heartbeat(&self) -> Value {
        let lease = format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{}", self.node);
        self.world.api.get(&lease)["spec"]["renewTime"].take()
    }

    /// They would come back with a restart to their name, which a world takes for a crash.
    fn remove_the_charts_pods(&self) {
        for pod in chart::pods(&self.world.api).iter().filter(|pod| pod["spec"]["nodeName"] == self.node) {
            let path = format!("/api/v1/namespaces/{}/pods/{}", chart::NAMESPACE, name(pod));
            self.world.api.call("DELETE", &path, json!({"gracePeriodSeconds": 0}));
        }
    }
}

impl Drop for PowerCut<'_> {
    fn drop(&mut self) {
        self.remove_the_charts_pods();
        let before = self.last_heartbeat();
        switch("start", &self.node);
        within(NOTICED_WITHIN, "the worker is back", || {
            let node = self.world.api.get(&format!("/api/v1/nodes/{}", self.node));
            let is_ready = condition(&node["status"], "Ready")["status"] == "True";
            self.last_heartbeat() != before && is_ready && items(&node["spec"]["taints"]).is_empty()
        });
    }
}

fn switch(state: &str, node: &str) {
    let output = run(Command::new(setting("EJOB_E2E_NODES")).args(["node", state, node]), "");
    assert!(output.status.success(), "{output:?}");
}
