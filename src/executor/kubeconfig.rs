//! Makes kube's reading of a kubeconfig safe to use, and its errors safe to print.

use std::error::Error;

use kube::{
    Config,
    config::{AuthInfo, InferConfigError, KubeconfigError},
};

use super::causes;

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
