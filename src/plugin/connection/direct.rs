//! Connects without kubectl, by applying kubectl's flags to the kubeconfig.

use std::path::PathBuf;

use kube::{
    Config,
    config::{AuthInfo, Context, KubeConfigOptions, Kubeconfig, KubeconfigError, NamedCluster, NamedContext},
};

use super::ConnectionFlags;
use crate::executor::{NoCluster, made_safe};

pub async fn config(flags: &ConnectionFlags) -> Result<Config, NoCluster> {
    let names = [&flags.cluster, &flags.user, &flags.server, &flags.tls_server_name];
    let changes_the_context = names.iter().any(|flag| flag.is_some())
        || flags.certificate_authority.is_some()
        || flags.insecure_skip_tls_verify.is_some();
    let mut config = match changes_the_context {
        true => Config::from_custom_kubeconfig(changed(flags)?, &KubeConfigOptions::default()).await?,
        false => flags.kubeconfig().load().await?,
    };
    change_user(&mut config.auth_info, flags);
    made_safe(config)
}

/// A kubeconfig whose only context is the one that the flags make.
fn changed(flags: &ConnectionFlags) -> Result<Kubeconfig, NoCluster> {
    let mut file = match flags.kubeconfig().read_named()?.map_or_else(Kubeconfig::read, Ok) {
        Err(KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath) => Kubeconfig::default(),
        file => file?,
    };
    let absent = |kind: &str, name: &str| NoCluster(format!("the kubeconfig has no {kind} {name}"));
    let context = match flags.contexts.first().or(file.current_context.as_ref()).filter(|it| !it.is_empty()) {
        Some(name) => {
            file.contexts.iter().find(|it| it.name == *name).ok_or_else(|| absent("context", name))?.context.clone()
        }
        None => None,
    };
    let context = context.unwrap_or_default();
    let name = flags.cluster.clone().unwrap_or(context.cluster);
    let cluster = file.clusters.iter().find(|it| it.name == name).and_then(|it| it.cluster.clone());
    if cluster.is_none() && flags.cluster.is_some() {
        return Err(absent("cluster", &name));
    }
    if let Some(user) = flags.user.as_ref().filter(|name| file.auth_infos.iter().all(|it| it.name != **name)) {
        return Err(absent("user", user));
    }
    let mut cluster = cluster.unwrap_or_default();
    // The kubeconfig's `tls-server-name` is for the kubeconfig's own server, so `--server` drops it.
    cluster.tls_server_name =
        flags.tls_server_name.clone().or(cluster.tls_server_name.filter(|_| flags.server.is_none()));
    cluster.server = flags.server.clone().or(cluster.server);
    if flags.certificate_authority.is_some() || flags.insecure_skip_tls_verify == Some(true) {
        cluster.certificate_authority = text(&flags.certificate_authority);
        cluster.certificate_authority_data = None;
        cluster.insecure_skip_tls_verify = flags.insecure_skip_tls_verify;
    }
    let context = Context { cluster: name.clone(), user: flags.user.clone().or(context.user), ..context };
    file.clusters = vec![NamedCluster { name: name.clone(), cluster: Some(cluster), ..NamedCluster::default() }];
    file.contexts = vec![NamedContext { name: name.clone(), context: Some(context), ..NamedContext::default() }];
    file.current_context = Some(name);
    Ok(file)
}

fn change_user(user: &mut AuthInfo, flags: &ConnectionFlags) {
    if flags.token().is_some() || flags.username.is_some() {
        (user.exec, user.auth_provider, user.token_file) = (None, None, None);
        user.token = flags.token().map(Into::into);
        user.username = flags.username.clone();
        user.password = flags.password.as_deref().map(Into::into).or(user.password.take());
    }
    if flags.client_certificate.is_some() {
        (user.client_certificate, user.client_certificate_data) = (text(&flags.client_certificate), None);
    }
    if flags.client_key.is_some() {
        (user.client_key, user.client_key_data) = (text(&flags.client_key), None);
    }
    if flags.as_user.is_some() {
        (user.impersonate, user.impersonate_groups) = (flags.as_user.clone(), Some(flags.as_group.clone()));
        user.impersonate_uid = flags.as_uid.clone().or(user.impersonate_uid.take());
    }
    for extra in &flags.as_user_extra {
        let (key, value) = extra.split_once('=').unwrap_or((extra, ""));
        user.impersonate_user_extra.get_or_insert_default().entry(key.into()).or_default().push(value.into());
    }
}

fn text(path: &Option<PathBuf>) -> Option<String> {
    path.as_ref().map(|path| path.to_string_lossy().into())
}
