//! How long a cluster is without a leader.

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::sleep;

use crate::{Report, cluster::Cluster, meters::Operator};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/default/leases/handover";
const FLAGS: [&str; 3] = ["--leader-elect", "--lease-name", "handover"];

pub async fn handover(cluster: &Cluster, report: &mut Report) {
    let holder = async || cluster.call("GET", LEASE, Value::Null).await["spec"]["holderIdentity"].take();
    let mut leader = Operator::start(&FLAGS).await;
    for (signal, rounds, target) in [("TERM", 5, 2.0), ("KILL", 2, 20.0)] {
        let mut times = Vec::new();
        for _ in 0..rounds {
            let standby = Operator::spawn(&FLAGS);
            // At any point between two looks at the lease.
            sleep(Duration::from_millis(fastrand::u64(1000..3000))).await;
            let (before, began) = (holder().await, Instant::now());
            leader.signal(signal);
            while [&before, &Value::Null].contains(&&holder().await) {
                sleep(Duration::from_millis(20)).await;
            }
            times.push(began.elapsed().as_secs_f64());
            leader = standby;
        }
        let longest = times.iter().copied().fold(0.0, f64::max);
        report.at_most(&format!("from SIG{signal} to a new leader in s"), longest, target, format_args!("{times:.2?}"));
    }
}
