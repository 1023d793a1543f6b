//! `deploy/web` and the like: the pods that a workload owns.

use std::str::FromStr;

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::{
    api::{names, owner::Owner, selector::Selector},
    executor::Collection,
    plugin::{
        failure::{Result, cannot, trying_to},
        session::Session,
    },
};

/// The kind, its short name and the group.
const KINDS: [(&str, &str, &str); 6] = [
    ("Deployment", "deploy", "apps"),
    ("StatefulSet", "sts", "apps"),
    ("DaemonSet", "ds", "apps"),
    ("ReplicaSet", "rs", "apps"),
    ("Job", "job", "batch"),
    ("Pod", "po", ""),
];

#[derive(Clone)]
pub struct Workload {
    kind: &'static str,
    group: &'static str,
    pub name: String,
}

impl FromStr for Workload {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Workload, Self::Err> {
        const FORMS: &str =
            "expected deploy/NAME, sts/NAME, ds/NAME, rs/NAME, job/NAME or pod/NAME; a command goes after --";
        let (typed, name) = text.split_once('/').ok_or(FORMS)?;
        let typed = typed.to_ascii_lowercase();
        let (typed, typed_group) = typed.split_once('.').map_or((&*typed, None), |(kind, group)| (kind, Some(group)));
        let (kind, _, group) = KINDS
            .into_iter()
            .filter(|(_, _, group)| typed_group.is_none_or(|it| it == *group))
            .find(|(kind, short, _)| {
                typed == *short || typed.strip_suffix('s').unwrap_or(typed).eq_ignore_ascii_case(kind)
            })
            .ok_or(FORMS)?;
        Ok(Workload { kind, group, name: names::subdomain(name)? })
    }
}

impl Workload {
    pub fn pod(&self) -> Option<&str> {
        (self.kind == "Pod").then_some(&self.name)
    }

    /// Its selector alone may pick another workload's pods too.
    pub fn as_owner(&self) -> Option<Owner> {
        self.pod().is_none().then(|| Owner {
            api_group: self.group.into(),
            kind: self.kind.into(),
            name: self.name.clone(),
        })
    }

    /// Empty for a pod.
    pub async fn selector(&self, session: &Session) -> Result<Selector> {
        let (kind, Workload { group, name, .. }) = (self.kind.to_ascii_lowercase(), self);
        if self.pod().is_some() {
            return Ok(Selector::default());
        }
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", self.kind));
        let request = Collection::new(&resource, Some(&session.namespace)).get(name);
        let what = format!("read {kind} {name} in namespace {}", session.namespace);
        let mut object: Value = session.cluster.call(request).await.map_err(trying_to(&what))?;
        let selector = serde_json::from_value::<Selector>(object["spec"]["selector"].take()).ok();
        selector.filter(|it| !it.is_empty()).ok_or_else(|| cannot(format!("{kind} {name} has no selector")))
    }
}
