//! Finds the cluster as kubectl does.

use std::{env, path::PathBuf};

use kube::{
    Config,
    config::{self, KubeConfigOptions, KubeconfigError},
};

#[derive(clap::Args)]
pub struct Kubeconfig {
    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoCluster {
    #[error("{0}")]
    Kubeconfig(#[from] KubeconfigError),
    #[error("found no cluster: set KUBECONFIG, pass --kubeconfig, or run in a pod ({0})")]
    Nowhere(#[from] config::InferConfigError),
}

impl Kubeconfig {
    pub async fn load(&self) -> Result<Config, NoCluster> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        // kubectl passes over a file in the list that is not there, and kube does not.
        let listed =
            || env::split_paths(&env::var_os("KUBECONFIG").unwrap_or_default()).filter(|it| it.exists()).collect();
        let paths: Vec<_> = self.kubeconfig.clone().map_or_else(listed, |path| vec![path]);
        if paths.is_empty() {
            return Ok(if self.context.is_some() {
                Config::from_kubeconfig(&options).await?
            } else {
                Config::infer().await?
            });
        }
        let merge = |merged: config::Kubeconfig, path| merged.merge(config::Kubeconfig::read_from(path)?);
        Ok(Config::from_custom_kubeconfig(paths.iter().try_fold(config::Kubeconfig::default(), merge)?, &options)
            .await?)
    }
}
