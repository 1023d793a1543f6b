//! Finds the kind that somebody means by a word such as `rollout`, `ro` or `clonesets.apps.kruise.io`.

use futures::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use kube::core::{ApiResource, GroupVersionKind};

use crate::{
    executor::Request,
    plugin::{
        failure::{Result, cannot, trying_to},
        flags::workload::Kind,
        session::Session,
    },
};

pub async fn find(session: &Session, kind: &Kind) -> Result<ApiResource> {
    let (typed, typed_group) = match kind {
        Kind::BuiltIn { kind, group } => return Ok(ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))),
        Kind::Other { resource, group } => (resource, group),
    };
    let served: APIGroupList = session.cluster.call(Request::groups()).await.map_err(trying_to("look up the kind"))?;
    // The server lists a group's versions best first.
    let versions = served.groups.iter().flat_map(|group| group.versions.iter().map(|it| (&*group.name, &*it.version)));
    let versions = [("", "v1")].into_iter().chain(versions);
    let versions = versions.filter(|(group, _)| typed_group.as_ref().is_none_or(|typed| typed == group));
    let is_meant = |it: &APIResource| {
        let is_short = it.short_names.iter().flatten().any(|short| short == typed);
        it.namespaced
            && !it.name.contains('/')
            && (it.name == *typed || it.kind.eq_ignore_ascii_case(typed) || is_short)
    };
    // A group whose server is down is passed over, as kubectl does.
    let look_in = async |(group, version)| {
        let list: APIResourceList = session.cluster.call(Request::resources(group, version)).await.ok()?;
        let found = list.resources.into_iter().find(is_meant)?;
        Some(ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, &found.kind), &found.name))
    };
    let mut found: Vec<_> = join_all(versions.map(look_in)).await.into_iter().flatten().collect();
    found.dedup_by(|later, first| later.group == first.group);
    match &found[..] {
        [only] => Ok(only.clone()),
        [] => Err(cannot(format!("the cluster has no kind {typed} whose objects are in namespaces"))),
        several => {
            let names: Vec<_> = several.iter().map(|it| format!("{}.{}", it.plural, it.group)).collect();
            Err(cannot(format!("{typed} could be {}: give one of those", names.join(" or "))))
        }
    }
}
