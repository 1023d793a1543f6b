//! The command line, logging and signals.

use std::{
    io::{self, IsTerminal, Write},
    num::NonZeroU32,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use clap::{CommandFactory, Parser, Subcommand, ValueEnum, error::ErrorKind};
use futures::FutureExt;
use tokio::{
    runtime::Builder,
    signal::unix::{SignalKind, signal},
};
use tracing::{info, level_filters::LevelFilter};
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use super::{
    election::Election,
    files::{FileFlags, NoFiles},
    http,
    manifests::manifests,
    options::Options,
    startup,
    triggers::{NoAlerts, TriggerFlags},
    work,
};
use crate::{
    api::{error::ApiError, names},
    executor::{Cluster, NoCluster, RequestLimits, made_safe},
    shared_flags::Kubeconfig,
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
    /// Most requests a second to the API server [default: no limit]
    #[arg(long)]
    qps: Option<NonZeroU32>,
    /// Most requests at once above that rate [default: the same as --qps]
    #[arg(long, requires = "qps")]
    burst: Option<NonZeroU32>,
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
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    triggers: TriggerFlags,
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
    NoFiles(#[from] NoFiles),
    #[error(transparent)]
    NoAlerts(#[from] NoAlerts),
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
        // One thread is enough, since the operator mostly waits for the API server.
        None => {
            Builder::new_current_thread().enable_all().build().map_err(Error::Io).and_then(|it| it.block_on(serve(cli)))
        }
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
    let cluster =
        Cluster::connect(config.clone(), RequestLimits { qps: cli.qps, burst: cli.burst, request_timeout: None })?;
    tokio::select! {
        checked = startup::check(&cluster, &cli.options) => checked?,
        () = shutdown.clone() => return Ok(()),
    }
    let instance = || format!("{:016x}", fastrand::u64(..));
    let files = cli.files.start(&cluster, cli.options.api_group, instance()).await?;
    let triggers = cli.triggers.start().await?;
    // A standby is ready too, or a rollout would wait for it for ever.
    ready.store(true, Ordering::Relaxed);
    let work = |cluster| {
        info!(group = cli.options.api_group.name(), "watching EphemeralJobs");
        work::run(cluster, cli.options.clone(), files.clone(), triggers.clone(), instance(), shutdown.clone())
    };
    if !cli.leader_elect {
        work(cluster).await;
        return Ok(());
    }
    let namespace = cli.lease_namespace.as_deref().unwrap_or(&config.default_namespace).to_owned();
    // In a pod, HOSTNAME is the pod's name.
    let identity = format!("{}_{:08x}", std::env::var("HOSTNAME").unwrap_or("ejob".into()), fastrand::u32(..));
    let election = Election::new(
        Cluster::connect(config, RequestLimits::default())?,
        &namespace,
        cli.lease_name.to_string(),
        identity,
    );
    election.run(shutdown.clone(), |tenure| work(cluster.until(tenure))).await;
    Ok(())
}

/// Only our own lines are logged, since kube logs whole objects, env values included.
fn start_logging(cli: &Cli) {
    let lines = fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = match cli.log_format {
        LogFormat::Text => lines.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("ejob", cli.log_level)).init();
}
