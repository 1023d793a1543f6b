//! What kubectl makes of the kubeconfig, as far as the plugin has to know it.

use std::{
    io,
    process::{Child, Command, Stdio},
};

use serde_json::Value;

use super::ConnectionFlags;
use crate::{
    executor::without_password,
    plugin::failure::{Result, cannot},
};

pub struct Context {
    /// None if no context is chosen, so that only the flags count.
    pub name: Option<String>,
    /// Empty if neither the flags nor the kubeconfig name a server.
    pub server: String,
    pub namespace: String,
    /// Whether the user logs in through a credential plugin or an auth provider, which may wait for a person.
    pub may_prompt: bool,
    pub has_proxy_url: bool,
}

pub struct Asked(Child);

pub fn ask(flags: &ConnectionFlags) -> io::Result<Asked> {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(["config", "view", "--output=json"]);
    kubectl.args(flags.kubeconfig().kubeconfig.iter().flat_map(|path| ["--kubeconfig".as_ref(), path.as_os_str()]));
    kubectl.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map(Asked)
}

impl Asked {
    pub fn answer(self, flags: &ConnectionFlags) -> Result<Context> {
        let output = self.0.wait_with_output()?;
        match serde_json::from_slice(&output.stdout) {
            Ok(config) if output.status.success() => Ok(Context::of(&config, flags)),
            _ => Err(cannot(format!("kubectl config view failed: {}", String::from_utf8_lossy(&output.stderr).trim()))),
        }
    }
}

impl Context {
    fn of(config: &Value, flags: &ConnectionFlags) -> Context {
        let chosen = |flag: &Option<String>, field: &Value| {
            [flag.as_deref(), field.as_str()].into_iter().flatten().find(|it| !it.is_empty()).map(String::from)
        };
        let entry = |kind: &str, name: Option<String>| {
            let mut entries = config[format!("{kind}s")].as_array().into_iter().flatten();
            entries.find(|it| it["name"].as_str() == name.as_deref()).map_or(&Value::Null, |it| &it[kind])
        };
        let name = chosen(&flags.kubeconfig().context, &config["current-context"]);
        let context = entry("context", name.clone());
        let cluster = entry("cluster", chosen(&flags.cluster, &context["cluster"]));
        let user = entry("user", chosen(&flags.user, &context["user"]));
        Context {
            name,
            server: without_password(&chosen(&flags.server, &cluster["server"]).unwrap_or_default()),
            namespace: chosen(&None, &context["namespace"]).unwrap_or("default".into()),
            has_proxy_url: chosen(&None, &cluster["proxy-url"]).is_some(),
            may_prompt: user["exec"].is_object() || user["auth-provider"].is_object(),
        }
    }
}
