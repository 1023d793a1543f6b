//! An API server in memory, where no two objects of a kind have one name. `tests/rules/contract.rs` holds it to the real one's behaviour.

use std::{collections::BTreeMap, sync::Arc};

use bytes::Bytes;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Pod,
    Job,
    Page,
    Event,
    Lease,
    Namespace,
    /// Only the triggers' schedules have any of these five.
    Recipe,
    Trigger,
    Policy,
    Binding,
    /// A job of the group `ejob.dev`, which no operator here runs.
    FiredJob,
    BatchJob,
    /// A custom kind.
    Run,
    /// Of the custom kind's group.
    Discovery,
}

/// A request, taken apart.
#[derive(Clone, Debug)]
pub struct Call {
    pub method: http::Method,
    pub kind: Kind,
    /// None for all of them, and for a kind that has none.
    pub namespace: Option<String>,
    /// It is about the cluster's own jobs or pages. Those are the ones without a namespace.
    is_cluster_kind: bool,
    pub name: String,
    pub subresource: String,
    query: BTreeMap<String, String>,
    pub body: Value,
}

impl Call {
    pub fn parse(head: &http::request::Parts, body: &[u8]) -> Call {
        let kinds = [
            ("pods", Kind::Pod),
            ("ephemeraljobs", Kind::Job),
            ("ephemeraljobresults", Kind::Page),
            ("ephemeraljobrecipes", Kind::Recipe),
            ("ephemeraljobtriggers", Kind::Trigger),
            ("validatingadmissionpolicies", Kind::Policy),
            ("validatingadmissionpolicybindings", Kind::Binding),
            ("events", Kind::Event),
            ("leases", Kind::Lease),
            ("jobs", Kind::BatchJob),
            ("runs", Kind::Run),
        ];
        let path = head.uri.path();
        let namespace = path.split_once("/namespaces/").and_then(|(_, rest)| Some(rest.split_once('/')?.0.into()));
        let (mut parts, is_cluster_kind) = (path.split('/'), path.contains("/clusterephemeraljob"));
        let kind = parts
            .find_map(|part| kinds.iter().find(|(name, _)| *name == part.trim_start_matches("cluster")))
            .map(|(_, kind)| *kind);
        let (kind, mut path) = match (kind, path.strip_prefix("/api/v1/namespaces")) {
            (Some(Kind::Job), _) if path.starts_with("/apis/ejob.dev/") && !is_cluster_kind => (Kind::FiredJob, parts),
            (Some(kind), _) => (kind, parts),
            (None, Some(name)) => (Kind::Namespace, name.trim_start_matches('/').split('/')),
            (None, None) => (Kind::Discovery, parts),
        };
        Call {
            method: head.method.clone(),
            kind,
            namespace,
            is_cluster_kind,
            name: path.next().unwrap_or_default().into(),
            subresource: path.next().unwrap_or_default().into(),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            body: if body.is_empty() || kind == Kind::Event {
                Value::Null
            } else {
                serde_json::from_slice(body).unwrap()
            },
        }
    }

    pub fn query(&self, key: &str) -> &str {
        self.query.get(key).map_or("", String::as_str)
    }

    pub fn is_watch(&self) -> bool {
        self.query("watch") == "true"
    }

    fn reaches(&self, object: &Value) -> bool {
        let namespace = object["metadata"]["namespace"].as_str();
        match &self.namespace {
            Some(ours) => namespace == Some(ours),
            None => self.kind == Kind::Namespace || namespace.is_none() == self.is_cluster_kind,
        }
    }

    /// Takes `key`, `!key` and `key=value` for labels, and `path.to.field=value` and `!=` for fields.
    pub fn selects(&self, object: &Value) -> bool {
        let terms = |key| self.query(key).split(',').filter(|term| !term.is_empty());
        let labels = &object["metadata"]["labels"];
        let has_label = |term: &str| match (term.strip_prefix('!'), term.split_once('=')) {
            (Some(key), _) => labels[key].is_null(),
            (_, Some((key, value))) => labels[key] == value,
            _ => !labels[term].is_null(),
        };
        let has_field = |term: &str| {
            let (field, value) = term.split_once('=').unwrap();
            let found = field.trim_end_matches('!').split('.').fold(object, |part, name| &part[name]);
            (found == value) != field.ends_with('!')
        };
        self.reaches(object) && terms("labelSelector").all(has_label) && terms("fieldSelector").all(has_field)
    }
}

pub struct Object {
    pub value: Value,
    json: String,
}

pub struct Change {
    pub at: Timestamp,
    pub kind: Kind,
    pub old: Option<Arc<Object>>,
    pub new: Arc<Object>,
    pub deleted: bool,
}

impl Change {
    pub fn line(&self) -> Bytes {
        self.line_for(|_| true).unwrap()
    }

    /// To a watch with a selector, an object that comes to match is added, and one that ceases to is deleted.
    pub fn line_for(&self, selects: impl Fn(&Value) -> bool) -> Option<Bytes> {
        let was = self.old.as_ref().is_some_and(|old| selects(&old.value));
        let verb = match (was, !self.deleted && selects(&self.new.value)) {
            (true, true) => "MODIFIED",
            (true, false) if self.deleted => "DELETED",
            // It is shown as it was when it last matched.
            (true, false) => {
                let mut last = self.old.as_ref()?.value.clone();
                last["metadata"]["resourceVersion"] = self.new.value["metadata"]["resourceVersion"].clone();
                return Some(format!("{{\"type\":\"DELETED\",\"object\":{last}}}\n").into());
            }
            (false, true) => "ADDED",
            (false, false) => return None,
        };
        Some(format!("{{\"type\":\"{verb}\",\"object\":{}}}\n", self.new.json).into())
    }
}

/// An object, or an HTTP status.
pub type Reply = Result<String, u16>;

/// No watch can start from before this, as after a compaction.
const FIRST_VERSION: usize = 100;

/// Serves as both the group and its list of resources.
const DISCOVERY: &str = r#"{"name": "example.com", "versions": [{"groupVersion": "example.com/v1", "version": "v1"}],
    "groupVersion": "example.com/v1", "resources": [{"name": "runs", "kind": "Run", "namespaced": true}]}"#;

#[derive(Default)]
pub struct Server {
    objects: BTreeMap<(Kind, String), Arc<Object>>,
    pub history: Vec<Change>,
    /// Lists in progress, each with its version.
    snapshots: Vec<(Vec<Arc<Object>>, usize)>,
    /// A server may return fewer than were asked for.
    pub page_size: Option<usize>,
    pub now: Timestamp,
}

pub fn status_json(code: u16) -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": "", "message": format!("status {code}")})
}

impl Server {
    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects.get(&(kind, name.to_owned())).map(|object| &object.value)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.objects.iter().filter(move |((other, _), _)| *other == kind).map(|(_, object)| object)
    }

    /// Where in the history a watch from this version starts. None if that is gone.
    pub fn position(version: &str) -> Option<usize> {
        version.parse::<usize>().ok()?.checked_sub(FIRST_VERSION)
    }

    pub fn second(&self) -> String {
        Timestamp::from_second(self.now.as_second()).unwrap().to_string()
    }

    fn commit(&mut self, kind: Kind, mut value: Value, deleted: bool) -> String {
        let key = (kind, value["metadata"]["name"].as_str().unwrap().to_owned());
        let old = self.objects.get(&key).cloned();
        if let Some(old) = old.as_ref().filter(|old| !deleted && old.value == value) {
            return old.json.clone();
        }
        value["metadata"]["resourceVersion"] = (FIRST_VERSION + self.history.len() + 1).to_string().into();
        let new = Arc::new(Object { json: value.to_string(), value });
        match deleted {
            true => self.objects.remove(&key),
            false => self.objects.insert(key, new.clone()),
        };
        self.history.push(Change { at: self.now, kind, old, new: new.clone(), deleted });
        new.json.clone()
    }

    pub fn create(&mut self, kind: Kind, mut value: Value) -> Reply {
        if self.get(kind, value["metadata"]["name"].as_str().unwrap()).is_some() {
            return Err(409);
        }
        let meta = &mut value["metadata"];
        meta["uid"] = format!("uid-{}", self.history.len()).into();
        if kind != Kind::Namespace && meta.get("namespace").is_none() {
            meta["namespace"] = "ns".into();
        }
        meta["generation"] = 1.into();
        meta["creationTimestamp"] = self.second().into();
        Ok(self.commit(kind, value, false))
    }

    pub fn update(&mut self, kind: Kind, name: &str, change: impl FnOnce(&mut Value) -> Result<(), u16>) -> Reply {
        let old = self.get(kind, name).ok_or(404u16)?;
        let mut new = old.clone();
        change(&mut new)?;
        if new["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"] {
            return Err(409);
        }
        if new["metadata"]["uid"] != old["metadata"]["uid"] {
            return Err(422);
        }
        let deleting = |object: &Value| object["metadata"]["deletionTimestamp"].is_string();
        let finalizers = |object: &Value| object["metadata"]["finalizers"].as_array().map_or(0, Vec::len);
        if deleting(old) && finalizers(&new) > finalizers(old) {
            return Err(422);
        }
        if new["spec"] != old["spec"] || deleting(&new) != deleting(old) {
            new["metadata"]["generation"] = (old["metadata"]["generation"].as_u64().unwrap() + 1).into();
        }
        let released = deleting(old) && finalizers(old) > 0 && finalizers(&new) == 0;
        Ok(self.commit(kind, new, released))
    }

    pub fn delete(&mut self, kind: Kind, name: &str, preconditions: &Value) -> Reply {
        let mut object = self.get(kind, name).ok_or(404u16)?.clone();
        if preconditions.as_object().into_iter().flatten().any(|(field, value)| object["metadata"][field] != *value) {
            return Err(409);
        }
        if object["metadata"]["finalizers"].as_array().is_none_or(Vec::is_empty) {
            if kind == Kind::Pod {
                object["metadata"]["deletionGracePeriodSeconds"] = 0.into();
            }
            return Ok(self.commit(kind, object, true));
        }
        let now = self.second();
        self.update(kind, name, |object| {
            object["metadata"].as_object_mut().unwrap().entry("deletionTimestamp").or_insert(now.into());
            Ok(())
        })
    }

    /// Everything but a watch.
    pub fn handle(&mut self, call: &Call) -> Reply {
        let Call { kind, name, body, .. } = call;
        match (call.method.as_str(), *kind, call.subresource.as_str()) {
            (_, Kind::Discovery, _) => Ok(DISCOVERY.into()),
            ("POST", Kind::Event, _) => Ok("{}".into()),
            ("POST", ..) => {
                let mut object = body.clone();
                object["metadata"]["namespace"] = json!(call.namespace);
                self.create(*kind, object)
            }
            _ if self.get(*kind, name).is_some_and(|object| !call.reaches(object)) => Err(404),
            ("GET", ..) if name.is_empty() => Ok(self.list(call)),
            ("GET", ..) => self.objects.get(&(*kind, name.clone())).map(|object| object.json.clone()).ok_or(404),
            ("DELETE", ..) => self.delete(*kind, name, &body["preconditions"]),
            ("PUT", ..) => self.update(*kind, name, |object| {
                let mut meta = object["metadata"].take();
                json_patch::merge(&mut meta, &body["metadata"]);
                *object = body.clone();
                object["metadata"] = meta;
                Ok(())
            }),
            ("PATCH", Kind::Pod, "ephemeralcontainers") => self.update(*kind, name, |pod| add_containers(pod, body)),
            ("PATCH", _, subresource) => self.update(*kind, name, |object| {
                for part in ["metadata", if subresource == "status" { "status" } else { "spec" }] {
                    if !body[part].is_null() {
                        json_patch::merge(&mut object[part], &body[part]);
                    }
                }
                Ok(())
            }),
            _ => Err(405),
        }
    }

    fn list(&mut self, call: &Call) -> String {
        let (snapshot, start) = match call.query("continue").split_once('-') {
            Some((snapshot, start)) => (snapshot.parse().unwrap(), start.parse().unwrap()),
            None => {
                let selected = |it: &&Arc<Object>| call.selects(&it.value);
                self.snapshots.push((
                    self.all(call.kind).filter(selected).cloned().collect(),
                    FIRST_VERSION + self.history.len(),
                ));
                (self.snapshots.len() - 1, 0)
            }
        };
        let (objects, version) = &self.snapshots[snapshot];
        let limit = call.query("limit").parse().unwrap_or(usize::MAX).min(self.page_size.unwrap_or(usize::MAX));
        let items: Vec<_> = objects.iter().skip(start).take(limit).map(|object| object.json.as_str()).collect();
        let end = start + items.len();
        let next = if end < objects.len() { format!("{snapshot}-{end}") } else { String::new() };
        let metadata = format!(r#"{{"resourceVersion":"{version}","continue":"{next}"}}"#);
        format!(r#"{{"apiVersion":"v1","kind":"List","metadata":{metadata},"items":[{}]}}"#, items.join(","))
    }
}

pub fn add_containers(pod: &mut Value, patch: &Value) -> Result<(), u16> {
    if !patch["metadata"].is_null() {
        json_patch::merge(&mut pod["metadata"], &patch["metadata"]);
    }
    let list =
        pod["spec"].as_object_mut().unwrap().entry("ephemeralContainers").or_insert(json!([])).as_array_mut().unwrap();
    for container in patch["spec"]["ephemeralContainers"].as_array().unwrap() {
        match list.iter().find(|existing| existing["name"] == container["name"]) {
            Some(existing) if existing != container => return Err(422),
            Some(_) => {}
            None => list.insert(0, container.clone()),
        }
    }
    Ok(())
}
