//! The operator processes of a run: starting them, each with its own clock, and ending them.

use std::sync::Arc;

use ejob::operator::{self, Cluster, Election, Files, Options, RequestLimits};
use futures::{FutureExt, channel::mpsc};
use k8s_openapi::jiff::SignedDuration;
use tokio::{sync::Notify, task::AbortHandle, time::sleep};

use crate::{
    files::{Collector, MOST_BYTES_OF_A_JOB},
    network,
    server::Kind,
    world::{World, millis, text},
};

const LEASE: &str = "ejob";

/// How the operator is installed.
#[derive(Clone, Debug, Default)]
pub struct Deployment {
    /// With an election there are two processes at a time, and without one there is one.
    pub elects: bool,
    /// How many milliseconds each process's clock is ahead of the cluster's, in the order in which they start. The list
    /// repeats, and without one all clocks agree.
    pub skews: Vec<i64>,
    /// It runs the controller for triggers in place of the others.
    pub only_triggers: bool,
}

impl Deployment {
    /// The most that two clocks differ, the cluster's among them.
    pub fn widest_skew(&self) -> SignedDuration {
        let skews = || self.skews.iter().copied().chain([0]);
        SignedDuration::from_millis(skews().max().unwrap() - skews().min().unwrap())
    }
}

pub struct Process {
    pub number: usize,
    task: AbortHandle,
    terminate: Arc<Notify>,
}

impl Process {
    pub fn kill(self) {
        self.task.abort();
    }

    pub fn terminate(self) {
        self.terminate.notify_one();
    }
}

pub struct Operators {
    world: World,
    options: Options,
    deployment: Deployment,
    /// The processes that have not been replaced, oldest first.
    current: Vec<Process>,
    started: usize,
}

/// The name under which an operator holds the Lease.
pub fn identity(number: usize) -> String {
    format!("operator-{number}")
}

impl Operators {
    pub fn deploy(world: &World, options: Options, deployment: Deployment) -> Operators {
        let mut operators = Operators { world: world.clone(), options, deployment, current: Vec::new(), started: 0 };
        operators.start(0);
        if operators.deployment.elects {
            operators.start(0);
        }
        operators
    }

    /// The holder of the Lease, or the newest process if none of the current ones holds it.
    pub fn leader(&self) -> usize {
        let state = self.world.look();
        let holder = state.server.get(Kind::Lease, LEASE).map(|lease| text(&lease["spec"]["holderIdentity"]));
        let holding = self.current.iter().find(|process| holder == Some(&identity(process.number)));
        holding.or(self.current.last()).unwrap().number
    }

    /// Starts a process after this many milliseconds. The old leader runs on until the caller ends it.
    pub fn replace_leader(&mut self, after: u64) -> Process {
        let leader = self.leader();
        self.start(after);
        self.current.remove(self.current.iter().position(|process| process.number == leader).unwrap())
    }

    fn start(&mut self, after: u64) {
        let (number, terminate) = (self.started, Arc::new(Notify::new()));
        self.started += 1;
        let skew = self.deployment.skews.iter().cycle().nth(number).copied().unwrap_or_default();
        let program = Program {
            world: self.world.clone(),
            options: self.options.clone(),
            elects: self.deployment.elects,
            only_triggers: self.deployment.only_triggers,
            number,
            skew: SignedDuration::from_millis(skew),
        };
        let task = tokio::spawn(program.run(after, terminate.clone()));
        self.current.push(Process { number, task: task.abort_handle(), terminate });
        let world = self.world.clone();
        tokio::spawn(async move {
            if task.await.is_err_and(|error| error.is_panic()) {
                world.look().referee.complain(format!("operator {number} panicked"));
            }
        });
    }
}

/// What `ejob-operator` does once its checks at start have passed.
struct Program {
    world: World,
    options: Options,
    elects: bool,
    only_triggers: bool,
    number: usize,
    skew: SignedDuration,
}

impl Program {
    async fn run(self, after: u64, terminate: Arc<Notify>) {
        sleep(millis(after)).await;
        let shutdown = async move { terminate.notified().await }.shared();
        let (cluster, mut terms) = (self.connect(), 0);
        let triggers = if self.only_triggers { crate::triggers::start().await } else { None };
        let mut work = |cluster| {
            terms += 1;
            self.world.step(|it| it.referee.started(self.number, self.skew));
            let instance = format!("{}.{terms}", identity(self.number));
            let files = Files::with(
                Arc::new(Collector { world: self.world.clone(), operator: self.number }),
                MOST_BYTES_OF_A_JOB,
            );
            match triggers.clone() {
                Some(triggers) => {
                    triggers.run(&cluster, &self.options, instance, true, mpsc::channel(0).0).left_future()
                }
                None => operator::run(cluster, self.options.clone(), Some(files), None, instance, shutdown.clone())
                    .right_future(),
            }
        };
        if self.elects {
            let election = Election::new(self.connect(), "ns", LEASE.into(), identity(self.number));
            election.run(shutdown.clone(), |tenure| work(cluster.until(tenure))).await;
        } else {
            work(cluster).await;
        }
    }

    fn connect(&self) -> Cluster {
        let (dialled, clock, number, skew) = (self.world.clone(), self.world.clone(), self.number, self.skew);
        let dial = move || Ok(network::client(&dialled, number));
        Cluster::new(dial, Arc::new(move || clock.now() + skew), RequestLimits::default()).unwrap()
    }
}
