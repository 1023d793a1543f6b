//! kubectl's global flags.

use std::{ffi::OsString, path::PathBuf, sync::Arc, time::Duration};

use clap::Args;

use crate::{
    api::{Group, duration, names},
    executor::{RequestLimits, without_password},
    shared_flags::Kubeconfig,
};

/// Stands in for a secret in kubectl's arguments, which every user of the machine can read. Given this value, kubectl
/// uses no other credentials, and passes on the real secret that the plugin sends with each request.
const WITHHELD: &str = "withheld";

#[derive(Args, Clone)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectionFlags {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true, value_name = "NAME", value_parser = names::label)]
    pub namespace: Option<Arc<str>>,
    /// Every namespace but kube-system. A job is then a ClusterEphemeralJob
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context; exec, cp and shell take several [default: the current one]
    #[arg(long = "context", global = true, value_name = "NAME")]
    pub contexts: Vec<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    pub as_user: Option<String>,
    /// A group to impersonate; can be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    pub as_group: Vec<String>,
    /// The API group of jobs [default: the one that is served]
    #[arg(long, global = true, value_enum, value_name = "GROUP")]
    pub api_group: Option<Group>,

    /// The UID to impersonate
    #[arg(long, global = true, value_name = "UID", requires = "as_user")]
    pub as_uid: Option<String>,
    /// An extra to impersonate; can be repeated
    #[arg(long, global = true, value_name = "KEY=VALUE", requires = "as_user")]
    pub as_user_extra: Vec<String>,
    /// The kubeconfig's cluster, in place of the context's
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// The kubeconfig's user, in place of the context's
    #[arg(long, global = true, value_name = "NAME")]
    pub user: Option<String>,
    /// The API server's address
    #[arg(short, long, global = true, value_name = "URL", value_parser = server)]
    pub server: Option<String>,
    /// The name to expect in the server's certificate
    #[arg(long, global = true, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    /// The certificates to trust
    #[arg(long, global = true, value_name = "FILE")]
    pub certificate_authority: Option<PathBuf>,
    /// Do not check the server's certificate
    #[arg(long, global = true, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", value_name = "BOOL")]
    pub insecure_skip_tls_verify: Option<bool>,
    /// A certificate to log in with
    #[arg(long, global = true, value_name = "FILE")]
    pub client_certificate: Option<PathBuf>,
    /// The key of that client certificate
    #[arg(long, global = true, value_name = "FILE")]
    pub client_key: Option<PathBuf>,
    /// A bearer token to log in with
    #[arg(long, global = true, allow_hyphen_values = true)]
    token: Option<String>,
    /// A name to log in with
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "token")]
    pub username: Option<String>,
    /// The password for --username
    #[arg(long, global = true, allow_hyphen_values = true, requires = "username")]
    pub password: Option<String>,
    /// Longest wait for one answer; a write is given 15s at most [default: 15s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration::parse)]
    request_timeout: Option<Duration>,
    #[command(flatten)]
    for_kubectl: ForKubectl,
}

/// Flags that mean something to kubectl alone.
#[derive(Args, Clone)]
struct ForKubectl {
    /// How much kubectl logs about the connection
    #[arg(short, long = "v", global = true, value_name = "LEVEL")]
    verbosity: Option<u8>,
    #[arg(long, global = true, hide = true)]
    cache_dir: Option<PathBuf>,
    #[arg(long, global = true, hide = true)]
    kuberc: Option<PathBuf>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    disable_compression: Option<bool>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    match_server_version: Option<bool>,
}

fn server(text: &str) -> Result<String, std::convert::Infallible> {
    Ok(without_password(text))
}

impl ConnectionFlags {
    /// The kubeconfig flags, with only the first `--context`.
    pub fn kubeconfig(&self) -> Kubeconfig {
        Kubeconfig { kubeconfig: self.kubeconfig.clone(), context: self.contexts.first().cloned() }
    }

    /// The flags for one of several contexts.
    pub fn only(&self, context: &str) -> ConnectionFlags {
        ConnectionFlags { contexts: vec![context.into()], ..self.clone() }
    }

    /// An empty `--token` counts as no token, as it does for kubectl.
    pub fn token(&self) -> Option<&str> {
        self.token.as_deref().filter(|token| !token.is_empty())
    }

    /// A `--request-timeout` of 0, which is kubectl's default, leaves the plugin's own default in place.
    pub fn limits(&self) -> RequestLimits {
        RequestLimits { request_timeout: self.request_timeout.filter(|it| !it.is_zero()), ..RequestLimits::default() }
    }

    pub fn for_kubectl(&self) -> Vec<OsString> {
        let text = |value: &Option<String>| value.clone().map(OsString::from);
        let path = |value: &Option<PathBuf>| value.clone().map(OsString::from);
        let switch = |value: Option<bool>| value.map(|on| on.to_string().into());
        let ForKubectl { verbosity, cache_dir, kuberc, disable_compression, match_server_version } = &self.for_kubectl;
        let single = [
            ("kubeconfig", path(&self.kubeconfig)),
            ("context", text(&self.kubeconfig().context)),
            ("as", text(&self.as_user)),
            ("as-uid", text(&self.as_uid)),
            ("cluster", text(&self.cluster)),
            ("user", text(&self.user)),
            ("server", text(&self.server)),
            ("tls-server-name", text(&self.tls_server_name)),
            ("certificate-authority", path(&self.certificate_authority)),
            ("insecure-skip-tls-verify", switch(self.insecure_skip_tls_verify)),
            ("client-certificate", path(&self.client_certificate)),
            ("client-key", path(&self.client_key)),
            ("token", self.token().map(|_| WITHHELD.into())),
            ("username", text(&self.username)),
            ("password", self.password.as_ref().map(|_| WITHHELD.into())),
            ("v", verbosity.map(|level| level.to_string().into())),
            ("cache-dir", path(cache_dir)),
            ("kuberc", path(kuberc)),
            ("disable-compression", switch(*disable_compression)),
            ("match-server-version", switch(*match_server_version)),
        ];
        let repeated = [("as-group", &self.as_group), ("as-user-extra", &self.as_user_extra)];
        let repeated = repeated.into_iter().flat_map(|(name, values)| values.iter().map(move |it| (name, it.into())));
        let given = single.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(repeated);
        given.map(|(name, value)| [format!("--{name}=").into(), value].into_iter().collect()).collect()
    }
}
