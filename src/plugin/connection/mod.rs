//! The way to the API server.
//!
//! kubectl holds the connection, so every kubeconfig, proxy and login that works for it works here. Without kubectl,
//! the plugin connects by itself.

mod context;
mod direct;
mod flags;
mod kubectl_output;
mod proxy;
mod socket;

use std::{io, sync::Arc, time::Duration};

pub use flags::ConnectionFlags;
use k8s_openapi::jiff::Timestamp;
use kube::Config;

use self::{context::Context, proxy::Proxy, socket::Socket};
use super::failure::{Result, cannot, trying_to};
use crate::{
    api::names,
    executor::{Cluster, READ_TIMEOUT, RequestLimits},
};

pub struct Connection {
    /// The API server's URL, for messages.
    pub server: String,
    /// The namespace from `--namespace`, or else from the context.
    pub namespace: String,
    /// The context's name, or else the server's URL.
    pub context: String,
    route: Route,
    has_proxy_url: bool,
    limits: RequestLimits,
}

enum Route {
    Kubectl(Socket),
    Direct(Box<Config>),
}

impl Connection {
    pub async fn open(flags: &ConnectionFlags) -> Result<Connection> {
        let (route, context) = match through_kubectl(flags).await? {
            Some((socket, context)) => (Route::Kubectl(socket), context),
            None => {
                let config = direct::config(flags).await.map_err(|error| cannot(error.to_string()))?;
                let (server, namespace) = (config.cluster_url.to_string(), config.default_namespace.clone());
                let name = flags.kubeconfig().context;
                (
                    Route::Direct(config.into()),
                    Context { name, server, namespace, may_prompt: false, has_proxy_url: false },
                )
            }
        };
        let Context { name, server, namespace, has_proxy_url, .. } = context;
        let namespace = flags.namespace.as_deref().unwrap_or(&namespace);
        let namespace = names::label(namespace).map_err(|why| cannot(format!("the context's namespace: {why}")))?;
        Ok(Connection {
            context: name.unwrap_or(server.clone()),
            has_proxy_url,
            server,
            namespace: namespace.to_string(),
            route,
            limits: flags.limits(),
        })
    }

    pub fn cluster(&self) -> Result<Cluster> {
        self.cluster_with(Some(READ_TIMEOUT.max(self.limits.request_timeout.unwrap_or_default())))
    }

    /// A client with no read timeout, for following logs, which may be quiet for any length of time.
    pub fn patient_cluster(&self) -> Result<Cluster> {
        self.cluster_with(None)
    }

    /// A client for `pods/exec`. `kubectl proxy` takes such a stream straight to the API server and bypasses any HTTP
    /// proxy. So if an HTTP proxy is configured, the plugin makes these connections by itself.
    pub async fn cluster_for_streams(&self, flags: &ConnectionFlags) -> Result<Cluster> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        if (self.has_proxy_url || is_set("HTTPS_PROXY") || is_set("https_proxy"))
            && let Ok(config) = direct::config(flags).await
            && config.proxy_url.is_some()
        {
            return Cluster::connect_with(config, self.limits, None).map_err(trying_to("make a client for the proxy"));
        }
        self.patient_cluster()
    }

    fn cluster_with(&self, read_timeout: Option<Duration>) -> Result<Cluster> {
        let cluster = match &self.route {
            Route::Direct(config) => Cluster::connect_with(Config::clone(config), self.limits, read_timeout),
            Route::Kubectl(socket) => {
                let socket = socket.clone();
                Cluster::new(move || Ok(socket.client(read_timeout)), Arc::new(Timestamp::now), self.limits)
            }
        };
        cluster.map_err(trying_to("make a client for the cluster"))
    }
}

/// Starts `kubectl proxy`. Returns None if there is no kubectl, or if the plugin is to use its pod's service account.
async fn through_kubectl(flags: &ConnectionFlags) -> Result<Option<(Socket, Context)>> {
    let is_absent = |error: &io::Error| error.kind() == io::ErrorKind::NotFound;
    let cannot_start = |error| cannot(format!("cannot start kubectl: {error}"));
    // Both kubectl processes are started at once, as each takes a twentieth of a second to start.
    let started = context::ask(flags).and_then(|asked| Ok((asked, Proxy::start(flags.for_kubectl())?)));
    let (asked, mut proxy) = match started {
        Err(error) if is_absent(&error) => return Ok(None),
        started => started.map_err(cannot_start)?,
    };
    let context = asked.answer(flags);
    // In a pod, kubectl forgets the service account as soon as it is given a flag such as --as.
    if context.as_ref().is_ok_and(|context| context.server.is_empty() && context.name.is_none())
        && Config::incluster().is_ok()
    {
        return Ok(None);
    }
    // The rest of kubectl takes a server without a scheme for plain HTTP, but its proxy cannot parse one.
    if let Ok(Context { server, .. }) = &context
        && !server.is_empty()
        && !server.contains("://")
    {
        let arguments = [flags.for_kubectl(), vec![format!("--server=http://{server}").into()]];
        proxy = Proxy::start(arguments.concat()).map_err(cannot_start)?;
    }
    // If the kubeconfig is at fault, the proxy has said so.
    proxy.listening().await?;
    let context = context?;
    proxy.stay_with(context.name.as_deref());
    let socket = Socket::new(proxy, flags, &context.server)?;
    if context.may_prompt {
        socket.log_in().await.map_err(trying_to(&format!("use the cluster at {}", context.server)))?;
    }
    Ok(Some((socket, context)))
}
