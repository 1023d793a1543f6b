//! `deploy/web` and the like: an object that stands for some pods.

use std::str::FromStr;

use crate::api::names;

/// Each is a kind, its short name and its API group. The cluster is asked about any other.
const KINDS: [(&str, &str, &str); 7] = [
    ("Deployment", "deploy", "apps"),
    ("StatefulSet", "sts", "apps"),
    ("DaemonSet", "ds", "apps"),
    ("ReplicaSet", "rs", "apps"),
    ("Job", "job", "batch"),
    ("Service", "svc", ""),
    ("Pod", "po", ""),
];

#[derive(Clone)]
pub struct Workload {
    pub kind: Kind,
    pub name: String,
}

#[derive(Clone, PartialEq)]
pub enum Kind {
    BuiltIn {
        kind: &'static str,
        group: &'static str,
    },
    /// As it was typed, in lower case.
    Other {
        resource: String,
        group: Option<String>,
    },
}

impl FromStr for Workload {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Workload, Self::Err> {
        const FORMS: &str = "expected KIND/NAME, such as deploy/NAME, svc/NAME or pod/NAME; a command goes after --";
        let (typed, name) = text.split_once('/').ok_or(FORMS)?;
        let typed = names::subdomain(&typed.to_ascii_lowercase()).map_err(|_| FORMS)?;
        let (typed, typed_group) = typed.split_once('.').map_or((&*typed, None), |(kind, group)| (kind, Some(group)));
        let built_in = KINDS.into_iter().filter(|(_, _, group)| typed_group.is_none_or(|it| it == *group)).find(
            |(kind, short, _)| typed == *short || typed.strip_suffix('s').unwrap_or(typed).eq_ignore_ascii_case(kind),
        );
        let kind = match built_in {
            Some((kind, _, group)) => Kind::BuiltIn { kind, group },
            None => Kind::Other { resource: typed.into(), group: typed_group.map(String::from) },
        };
        Ok(Workload { kind, name: names::subdomain(name)? })
    }
}

impl Workload {
    pub fn pod(&self) -> Option<&str> {
        matches!(self.kind, Kind::BuiltIn { kind: "Pod", .. }).then_some(&self.name)
    }
}
