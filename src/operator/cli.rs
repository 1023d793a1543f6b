//! The command line, logging and signals.

use std::{
    io::{self, IsTerminal, Write},
    process::ExitCode,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use clap::{CommandFactory, Parser, Subcommand, ValueEnum, error::ErrorKind};
use futures::FutureExt;
use tokio::{
    runtime::{Builder, Runtime},
    signal::unix::{SignalKind, signal},
};
use tracing::{info, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use super::{Cluster, Limits, Options, election::Election, http, manifests::manifests, startup};
use crate::{
    api::{error::ApiError, names},
    executor::{Kubeconfig, NoCluster, made_safe},
};

/// Runs EphemeralJobs: a container inside many running pods, a few at a time.
///
/// With no flags it serves every namespace, through the current kubectl context or else the pod's service account.
#[derive(Parser)]
#[command(name = "ejob-operator", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    kubeconfig: Kubeconfig,
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    limits: Limits,
    /// Work only while holding a Lease, so that several operators can run
    #[arg(long)]
    leader_elect: bool,
    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, requires = "leader_elect", value_name = "NAME", value_parser = names::label)]
    lease_namespace: Option<Arc<str>>,
    /// The Lease's name
    #[arg(long, requires = "leader_elect", default_value = "ejob", value_name = "NAME", value_parser = names::label)]
    lease_name: Arc<str>,
    /// Where to serve /healthz, /readyz and /metrics: IP:PORT, :PORT or off [default: 127.0.0.1:9781]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<http::Listen>,
    /// How to write the log
    #[arg(long, value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: LogFormat,
    /// error, warn, info or debug
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
enum Command {
    /// Print what the cluster needs, for `kubectl apply -f -`
    Manifests,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    NoCluster(#[from] NoCluster),
    #[error("cannot make a client for the cluster: {0}")]
    Client(#[from] ApiError),
    #[error(transparent)]
    NotReady(#[from] startup::NotReady),
    #[error(transparent)]
    CannotListen(#[from] http::CannotListen),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    if let Some(kind) = cli.options.repeated_kind() {
        Cli::command().error(ErrorKind::ArgumentConflict, format!("--ttl-kind {kind} is given twice")).exit();
    }
    let result = match cli.command {
        Some(Command::Manifests) => {
            io::stdout().write_all(manifests(cli.options.api_group).as_bytes()).map_err(Error::Io)
        }
        None => runtime().map_err(Error::Io).and_then(|runtime| {
            // As a task: the runtime would rest before each turn of the future that it blocks on.
            runtime.block_on(runtime.spawn(serve(cli))).map_err(io::Error::from)?
        }),
    };
    match result {
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("ejob-operator: {error}");
            ExitCode::FAILURE
        }
        Ok(()) => ExitCode::SUCCESS,
    }
}

/// One thread is enough. Under load most of its CPU time would go on waking up with cold caches for one event at a
/// time, so when it is woken soon after it last ran out of work, it next rests a moment and takes several together.
fn runtime() -> io::Result<Runtime> {
    const BUSY: Duration = Duration::from_millis(10);
    const REST: Duration = Duration::from_millis(4);
    let last_rest = Mutex::new(Instant::now());
    let rest = move || {
        let Ok(mut last_rest) = last_rest.lock() else { return };
        if last_rest.elapsed() < BUSY {
            std::thread::sleep(REST);
        }
        *last_rest = Instant::now();
    };
    Builder::new_current_thread().enable_all().on_thread_park(rest).build()
}

async fn serve(cli: Cli) -> Result<(), Error> {
    start_logging(&cli);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("shutting down");
    };
    let shutdown = shutdown.shared();
    let config = made_safe(cli.kubeconfig.load().await?)?;
    info!(version = env!("CARGO_PKG_VERSION"), server = %config.cluster_url, "starting");
    let ready = Arc::new(AtomicBool::new(false));
    http::start(cli.listen.as_ref(), ready.clone()).await?;
    let cluster = Cluster::connect(config.clone(), cli.limits)?;
    tokio::select! {
        checked = startup::check(&cluster, &cli.options) => checked?,
        () = shutdown.clone() => return Ok(()),
    }
    // A standby too, or a rollout would wait for ever.
    ready.store(true, Ordering::Relaxed);
    let work = |cluster| {
        info!(group = cli.options.api_group.name(), "watching EphemeralJobs");
        super::run(cluster, cli.options.clone(), format!("{:016x}", fastrand::u64(..)), shutdown.clone())
    };
    if !cli.leader_elect {
        work(cluster).await;
        return Ok(());
    }
    let namespace = cli.lease_namespace.as_deref().unwrap_or(&config.default_namespace).to_owned();
    // In a pod, HOSTNAME is the pod's name.
    let identity = format!("{}_{:08x}", std::env::var("HOSTNAME").unwrap_or("ejob".into()), fastrand::u32(..));
    let election =
        Election::new(Cluster::connect(config, Limits::default())?, &namespace, cli.lease_name.to_string(), identity);
    election.run(shutdown.clone(), |tenure| work(cluster.until(tenure))).await;
    Ok(())
}

/// Only our own lines: kube logs whole objects, env values included.
fn start_logging(cli: &Cli) {
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match cli.log_format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("ejob", cli.log_level)).init();
}
