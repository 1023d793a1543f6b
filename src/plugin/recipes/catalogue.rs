//! All the recipes that a user can run, and how.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::ListParams;
use serde_json::Value;

use super::built_in;
use crate::{
    api::{self, full_name},
    executor,
    plugin::{
        failure::{Result, trying_to},
        session::{LIST_LIMIT, Session},
    },
};

const REVIEWS_AT_ONCE: usize = 16;

pub struct Entry {
    pub manifest: Value,
    /// Whether the operator would run it for this user.
    pub may_use: bool,
}

pub struct Catalogue {
    /// By name.
    pub entries: BTreeMap<String, Entry>,
    /// Whether the user may add containers to pods, and so can run any recipe with `--local` or `exec`.
    pub has_own_rights: bool,
    pub could_list: bool,
}

pub fn name(manifest: &Value) -> &str {
    manifest["metadata"]["name"].as_str().unwrap_or_default()
}

pub async fn read(session: &Session) -> Result<Catalogue> {
    let (mut stored, all) = (Vec::new(), ListParams::default().limit(LIST_LIMIT));
    let could_list = match session.cluster.list(&executor::recipes(), all, |it: Value| stored.push(it)).await {
        Err(error) if error.code == Some(403) => false,
        Err(error) if error.is_not_found() => true,
        answer => answer.map(|_| true).map_err(trying_to("list the recipes"))?,
    };
    let has_own_rights = session.may("patch", "pods/ephemeralcontainers", "").await?;
    let review = async |manifest: Value| -> Result<Entry> {
        Ok(Entry { may_use: session.may("use", &full_name(&api::recipes()), name(&manifest)).await?, manifest })
    };
    let stored: Vec<_> = stream::iter(stored).map(review).buffered(REVIEWS_AT_ONCE).try_collect().await?;
    let all = built_in::all().map(|manifest| Entry { manifest, may_use: false }).chain(stored);
    let mut entries: BTreeMap<_, _> = all.map(|entry| (name(&entry.manifest).to_owned(), entry)).collect();
    entries.retain(|_, entry| entry.may_use || has_own_rights);
    Ok(Catalogue { entries, has_own_rights, could_list })
}
