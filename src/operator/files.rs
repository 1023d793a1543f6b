//! The flags for files, and what the operator starts for them.

use std::sync::Arc;

use futures::channel::mpsc;
use k8s_openapi::api::core::v1::Namespace;
use tracing::info;

use super::http::{self, CannotListen, Listen};
use crate::{
    api::{Group, files::Size, names, raw::RawObject},
    controllers::files::downloads::Downloads,
    executor::{Cluster, Collection, FileWork, publish_events},
    planner::FileSettings,
    transfer::{
        collect::Collector,
        store::{Address, Store},
    },
};

const EVENT_QUEUE: usize = 256;

#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub struct FileFlags {
    /// Keep jobs' files here: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER
    // clap would quote a value that it refuses, and this one may have a password in it.
    #[arg(long, value_name = "URL", requires = "files_service")]
    files_store: Option<String>,
    /// The Service that leads to --files-listen. It also names this installation in the store
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "files_store", value_parser = service)]
    files_service: Option<[Arc<str>; 2]>,
    /// The most that one job may keep
    #[arg(long, value_name = "SIZE", default_value = "10Gi")]
    files_max_bytes_per_job: Size,
    /// Where to serve downloads: IP:PORT, :PORT or off
    #[arg(long, value_name = "ADDRESS", default_value = ":8081")]
    files_listen: Listen,
}

/// What the leader needs to collect files.
#[derive(Clone)]
pub struct Files {
    pub work: Arc<dyn FileWork>,
    pub settings: FileSettings,
    /// The store to sweep.
    pub(super) store: Option<Store>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoFiles {
    #[error("--files-store: {0}")]
    Store(String),
    #[error("cannot read the namespace kube-system, whose UID names this cluster in the store: {0}")]
    Identity(String),
    #[error(transparent)]
    CannotListen(#[from] CannotListen),
}

impl Files {
    /// For work that has no store to sweep.
    pub fn with(work: Arc<dyn FileWork>, most_for_a_job: u64) -> Files {
        Files {
            work,
            settings: FileSettings { most_for_a_job: Some(Size(most_for_a_job)), service: None },
            store: None,
        }
    }
}

impl FileFlags {
    /// Starts to serve downloads, which a standby does too.
    pub async fn start(&self, cluster: &Cluster, group: Group, instance: String) -> Result<Option<Files>, NoFiles> {
        let (Some(url), Some([namespace, name])) = (&self.files_store, &self.files_service) else { return Ok(None) };
        let address = Address::parse(url).map_err(|why| NoFiles::Store(why.into()))?;
        let system = cluster.call::<RawObject>(Collection::of::<Namespace>(None).get("kube-system")).await;
        let cluster_uid = system.map_err(|error| NoFiles::Identity(error.message))?.metadata.uid.unwrap_or_default();
        let installation = format!("{namespace}.{name}");
        let store = Store::open(&address, [&cluster_uid, &installation], group).map_err(NoFiles::Store)?;
        info!(store = url, below = format!("{cluster_uid}/{installation}"), "keeping files");

        let (events, queued) = mpsc::channel(EVENT_QUEUE);
        tokio::spawn(publish_events(cluster.clone(), instance, queued));
        let downloads =
            Downloads { cluster: cluster.clone(), store: store.clone(), group, events, announced: Default::default() };
        http::serve(&self.files_listen, "downloads", "--files-listen", downloads.routes()).await?;

        let work = Arc::new(Collector::to_store(cluster.clone(), store.clone(), format!("exec.{installation}")));
        let (most_for_a_job, service) = (Some(self.files_max_bytes_per_job), Some(format!("{namespace}/{name}")));
        Ok(Some(Files { work, settings: FileSettings { most_for_a_job, service }, store: Some(store) }))
    }
}

fn service(text: &str) -> Result<[Arc<str>; 2], &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME")?;
    Ok([names::label(namespace)?, names::label(name)?])
}
