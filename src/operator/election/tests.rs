//! Elections on a virtual clock, against a server that has one lease.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    future::pending,
    sync::{Arc, Mutex},
};

use fastrand::Rng;
use futures::FutureExt;
use http::{Method, Request, Response};
use kube::client::Body;
use serde_json::Value;
use tokio::{sync::Notify, task::AbortHandle};

use super::*;
use crate::executor::RequestLimits;

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default)]
enum Link {
    #[default]
    Open,
    Silent,
    Failing,
    FailingWrites,
    LosingAnswers,
}

#[derive(Default)]
struct Server {
    lease: Option<Value>,
    version: u64,
    links: BTreeMap<usize, Link>,
    /// Who did the leader's work, and when.
    work: Vec<(usize, Instant)>,
}

#[derive(Clone, Default)]
struct Stage(Arc<Mutex<Server>>);

impl Server {
    fn answer(&mut self, method: &Method, mut body: Value) -> (u16, Value) {
        let version = |lease: &Value| lease["metadata"]["resourceVersion"].clone();
        match (method.as_str(), &self.lease) {
            ("GET", Some(lease)) => return (200, lease.clone()),
            ("GET" | "PUT", None) => return (404, Value::Null),
            (_, Some(lease)) if version(lease) != version(&body) => return (409, Value::Null),
            _ => self.version += 1,
        }
        body["metadata"]["resourceVersion"] = self.version.to_string().into();
        (200, self.lease.insert(body).clone())
    }
}

impl Stage {
    async fn serve(self, number: usize, request: Request<Body>) -> Result<Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let link = self.0.lock().unwrap().links.get(&number).copied().unwrap_or_default();
        let apply = || self.0.lock().unwrap().answer(&head.method, body);
        let (code, body) = match link {
            _ if head.uri.path().ends_with("/pods") => {
                self.0.lock().unwrap().work.push((number, Instant::now()));
                (200, Value::Null)
            }
            Link::Open => apply(),
            Link::FailingWrites if head.method == Method::GET => apply(),
            Link::Failing | Link::FailingWrites => (500, Value::Null),
            Link::Silent => pending().await,
            Link::LosingAnswers => (500, apply().1),
        };
        Ok(Response::builder().status(code).body(body.to_string().into_bytes().into()).unwrap())
    }

    fn cluster(&self, number: usize) -> Cluster {
        let stage = self.clone();
        let service = tower::service_fn(move |request| stage.clone().serve(number, request));
        let dial = move || Ok(kube::Client::new(service.clone(), "ns"));
        Cluster::new(dial, Arc::new(ticking), RequestLimits::default()).unwrap()
    }

    /// Its work is in a task that outlives the leadership, so only the cluster's own check can stop its writes.
    fn start(&self, number: usize) -> (AbortHandle, Arc<Notify>) {
        let (cluster, terminate) = (self.cluster(number), Arc::new(Notify::new()));
        let shutdown = terminate.clone().notified_owned().shared();
        let election = Election::new(cluster.clone(), "ns", "lease".into(), number.to_string());
        let work = {
            let shutdown = shutdown.clone();
            move |tenure| {
                let cluster = cluster.until(tenure);
                let write = tokio::spawn(async move {
                    while cluster.write(Collection::pods("ns").create(&())).await.is_ok() {
                        sleep(SECOND / 10).await;
                    }
                });
                shutdown.clone().map(move |()| write.abort())
            }
        };
        (tokio::spawn(election.run(shutdown, work)).abort_handle(), terminate)
    }

    /// With 0 leading and 1 standing by.
    async fn with_two() -> (Stage, AbortHandle, Arc<Notify>) {
        let stage = Stage::default();
        let (leader, terminate) = stage.start(0);
        sleep(SECOND / 3).await;
        stage.start(1);
        sleep(60 * SECOND).await;
        assert_eq!(stage.workers(), [0]);
        (stage, leader, terminate)
    }

    fn workers(&self) -> Vec<usize> {
        let mut workers: Vec<_> = self.0.lock().unwrap().work.iter().map(|(number, _)| *number).collect();
        workers.dedup();
        workers
    }

    fn link(&self, number: usize, link: Link) {
        self.0.lock().unwrap().links.insert(number, link);
    }

    /// The shortest time from one's last work to the next one's first.
    fn shortest_gap(&self) -> Option<Duration> {
        let work = &self.0.lock().unwrap().work;
        work.windows(2).filter(|pair| pair[0].0 != pair[1].0).map(|pair| pair[1].1 - pair[0].1).min()
    }
}

/// Differs at every call, and says nothing about the time.
fn ticking() -> k8s_openapi::jiff::Timestamp {
    static TICKS: std::sync::atomic::AtomicI64 = std::sync::atomic::AtomicI64::new(0);
    k8s_openapi::jiff::Timestamp::from_second(TICKS.fetch_add(1, std::sync::atomic::Ordering::Relaxed)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_clean_shutdown_hands_over_within_2_seconds() {
    let (stage, _, terminate) = Stage::with_two().await;
    terminate.notify_one();
    sleep(2 * SECOND).await;
    assert_eq!(stage.workers(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_killed_leader_is_replaced_within_20_seconds_and_not_before_its_lease_ends() {
    let (stage, leader, _) = Stage::with_two().await;
    leader.abort();
    sleep(LEASE - RENEW_EVERY).await;
    assert_eq!(stage.workers(), [0]);
    sleep(20 * SECOND - (LEASE - RENEW_EVERY)).await;
    assert_eq!(stage.workers(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_takeover_that_fails_is_tried_again_without_a_second_wait() {
    let (stage, leader, _) = Stage::with_two().await;
    leader.abort();
    stage.link(1, Link::FailingWrites);
    sleep(18 * SECOND).await;
    stage.link(1, Link::Open);
    sleep(2 * SECOND).await;
    assert_eq!(stage.workers(), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_cannot_renew_stops_writing_before_its_lease_ends_and_stands_by() {
    for link in [Link::Silent, Link::Failing] {
        let (stage, ..) = Stage::with_two().await;
        stage.link(0, link);
        sleep(20 * SECOND).await;
        assert_eq!(stage.workers(), [0, 1]);
        assert!(stage.shortest_gap() >= Some(LEASE - TENURE));
        stage.link(0, Link::Open);
        stage.link(1, link);
        sleep(25 * SECOND).await;
        assert_eq!(stage.workers(), [0, 1, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_lost_renewal_or_a_deleted_lease_changes_no_leader() {
    let (stage, ..) = Stage::with_two().await;
    for link in [Link::Silent, Link::LosingAnswers] {
        stage.link(0, link);
        sleep(RENEW_EVERY).await;
        stage.link(0, Link::Open);
        sleep(30 * SECOND).await;
    }
    stage.0.lock().unwrap().lease = None;
    sleep(30 * SECOND).await;
    assert_eq!(stage.workers(), [0]);
    let work = &stage.0.lock().unwrap().work;
    assert!(work.windows(2).all(|pair| pair[1].1 - pair[0].1 < SECOND), "it never stopped working");
}

#[tokio::test(start_paused = true)]
async fn two_never_work_at_once_whatever_their_links_do() {
    let (stage, mut rng) = (Stage::default(), Rng::with_seed(1));
    (0..3).for_each(|number| _ = stage.start(number));
    for _ in 0..400 {
        let link = rng.choice([Link::Open, Link::Open, Link::Silent, Link::Failing, Link::LosingAnswers]).unwrap();
        stage.link(rng.usize(..3), link);
        sleep(Duration::from_millis(rng.u64(..12_000))).await;
    }
    assert!(stage.workers().len() > 10, "{:?}", stage.workers());
    assert!(stage.shortest_gap() >= Some(LEASE - TENURE), "{:?}", stage.shortest_gap());
}
