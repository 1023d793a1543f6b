//! Finds the cluster without kubectl's help.

use std::{env, error::Error, path::PathBuf};

use kube::{
    Config,
    config::{self, AuthInfo, InferConfigError, KubeConfigOptions, KubeconfigError},
};

use super::causes;

#[derive(clap::Args)]
pub struct Kubeconfig {
    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoCluster(pub String);

impl From<KubeconfigError> for NoCluster {
    fn from(error: KubeconfigError) -> NoCluster {
        NoCluster(causes::of_kubeconfig(&error))
    }
}

impl From<InferConfigError> for NoCluster {
    fn from(error: InferConfigError) -> NoCluster {
        let why = error.source().and_then(|it| it.downcast_ref()).map(causes::of_kubeconfig).unwrap_or_default();
        NoCluster(format!("found no cluster: set KUBECONFIG, pass --kubeconfig, or run in a pod ({why})"))
    }
}

impl Kubeconfig {
    /// It has yet to be [made safe](made_safe).
    pub async fn load(&self) -> Result<Config, NoCluster> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match self.read_named()? {
            Some(file) => Config::from_custom_kubeconfig(file, &options).await?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        })
    }

    /// The files that the flag or `KUBECONFIG` names, merged. None if there are none.
    pub fn read_named(&self) -> Result<Option<config::Kubeconfig>, KubeconfigError> {
        // kubectl passes over a file in the list that is not there, and kube does not.
        let listed =
            || env::split_paths(&env::var_os("KUBECONFIG").unwrap_or_default()).filter(|it| it.exists()).collect();
        let paths: Vec<_> = self.kubeconfig.clone().map_or_else(listed, |path| vec![path]);
        let merge = |merged: config::Kubeconfig, path| merged.merge(config::Kubeconfig::read_from(path)?);
        (!paths.is_empty()).then(|| paths.iter().try_fold(config::Kubeconfig::default(), merge)).transpose()
    }
}

/// Reads as kubectl does what kube would take dangerously: an empty namespace for all of them, a server without a
/// scheme for a reason to panic, and plain HTTP for a way to send credentials.
pub fn made_safe(mut config: Config) -> Result<Config, NoCluster> {
    if config.default_namespace.is_empty() {
        config.default_namespace = "default".into();
    }
    let server = without_password(&config.cluster_url.to_string());
    let server = if server.contains("://") { server } else { format!("http://{server}") };
    let url = server.parse::<http::Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
    config.cluster_url = url.ok_or_else(|| NoCluster(format!("the server {server} is not an http or https URL")))?;
    if config.cluster_url.scheme_str() == Some("http") {
        let AuthInfo { impersonate, impersonate_uid, impersonate_groups, impersonate_user_extra, .. } =
            config.auth_info;
        config.auth_info = AuthInfo {
            impersonate,
            impersonate_uid,
            impersonate_groups,
            impersonate_user_extra,
            ..AuthInfo::default()
        };
    }
    Ok(config)
}

pub fn without_password(server: &str) -> String {
    let (scheme, rest) = server.split_at(server.find("://").map_or(0, |end| end + "://".len()));
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}
