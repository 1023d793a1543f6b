//! `deploy/web` and the like: the pods that a workload owns.

use std::str::FromStr;

use crate::api::{names, owner::Owner};

/// Each is a kind, its short name and its API group.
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
    pub kind: &'static str,
    pub group: &'static str,
    pub name: String,
}

impl FromStr for Workload {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Workload, Self::Err> {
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

    /// A job names the workload as an owner, since its selector alone may pick another workload's pods too.
    pub fn as_owner(&self) -> Option<Owner> {
        self.pod().is_none().then(|| Owner {
            api_group: self.group.into(),
            kind: self.kind.into(),
            name: self.name.clone(),
        })
    }
}
