//! What is watched for a kind, so that the server filters out all that it can.

use std::{collections::BTreeSet, sync::Arc};

use futures::{Stream, StreamExt, future::ready, stream};
use kube::{core::ApiResource, runtime::watcher::Event};

use super::{
    discovery::discover,
    kinds::Kind,
    labels::{AFTER_FAILED, AFTER_FINISHED},
    queue::Key,
};
use crate::{
    api::{error::ApiError, raw::RawObject},
    executor::{self, Cluster, Selection},
    watch_cache::WatchCache,
};

/// Each watch is a connection. With more labelled namespaces than this, one watch takes them all.
const MOST_NAMESPACES: usize = 16;

/// A namespace, or None for all of them.
pub type Scope = Option<Arc<str>>;

/// The watches that this kind needs. No object is selected by two of them.
pub fn wanted<'a>(kind: &Kind, scopes: &[Scope], labelled: impl Iterator<Item = &'a Arc<str>>) -> BTreeSet<Selection> {
    let select = |namespace: &Scope, labels: String, fields: &str| Selection {
        namespace: namespace.clone(),
        labels,
        fields: fields.into(),
    };
    if kind.has_ttl_field() {
        return scopes.iter().map(|scope| select(scope, String::new(), "")).collect();
    }
    let own_labels = [AFTER_FINISHED.into(), format!("{AFTER_FAILED},!{AFTER_FINISHED}")];
    let with_labels = scopes.iter().flat_map(|scope| own_labels.clone().map(|labels| select(scope, labels, "")));
    let mut labelled: Vec<_> = labelled.cloned().map(Some).collect();
    if labelled.len() > MOST_NAMESPACES && scopes == [None] {
        labelled = vec![None];
    }
    let without =
        labelled.iter().map(|it| select(it, format!("!{AFTER_FAILED},!{AFTER_FINISHED}"), kind.finished_only()));
    with_labels.chain(without).collect()
}

/// Yields each unfinished object of the kind with true, and again with false once it has finished or been deleted.
pub fn unfinished(cluster: Cluster, kind: Kind, scope: Scope) -> impl Stream<Item = (Key, bool)> + Send {
    let watch = async move {
        let (resource, is_namespaced) = discover(&cluster, &kind).await;
        let selection = Selection::all_in(scope.filter(|_| is_namespaced));
        changes(&cluster, &resource, &selection, move |owner| (!kind.has_finished(owner)).then_some(()))
    };
    stream::once(watch).flatten().filter_map(|change| ready(change.ok().map(|(key, it)| (key, it.is_some()))))
}

/// Watches the objects, and yields each one for which `keep` returns a value, with that value. Such an object is
/// yielded with None once it leaves the watch or `keep` rejects it.
pub fn changes<T: Send + 'static, F: Fn(&RawObject) -> Option<T> + Send + 'static>(
    cluster: &Cluster,
    resource: &ApiResource,
    selection: &Selection,
    keep: F,
) -> impl Stream<Item = Result<(Key, Option<T>), ApiError>> + Send + use<T, F> {
    let mut kept = WatchCache::default();
    executor::watch::<RawObject>(cluster, resource, selection).flat_map(move |event| {
        let mut change = |object: RawObject, interest: Option<T>| {
            let text = |field: Option<String>| field.unwrap_or_default().into();
            let meta = object.metadata;
            let key = Key { namespace: text(meta.namespace), name: text(meta.name), uid: text(meta.uid), watch: 0 };
            let was_kept = if interest.is_some() { kept.insert(key.clone(), ()) } else { kept.remove(&key) };
            Vec::from_iter((interest.is_some() || was_kept.is_some()).then_some(Ok((key, interest))))
        };
        stream::iter(match event {
            Ok(Event::Apply(object) | Event::InitApply(object)) => {
                let interest = keep(&object);
                change(object, interest)
            }
            Ok(Event::Delete(object)) => change(object, None),
            Ok(Event::Init) => {
                kept.begin_list();
                Vec::new()
            }
            Ok(Event::InitDone) => kept.end_list().into_iter().map(|key| Ok((key, None))).collect(),
            Err(error) => vec![Err(error)],
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn watches_do_not_multiply_with_labelled_namespaces() {
        let namespaces: Vec<Arc<str>> = (0..500).map(|number| number.to_string().into()).collect();
        let count = |labelled| wanted(&Kind::Pod, &[None], namespaces.iter().take(labelled)).len();
        assert_eq!([0, 1, 16, 17, 500].map(count), [2, 3, 18, 3, 3]);
    }
}
