//! What the operator relies on in an API server. The in-memory one and the real one are both held to this.

use futures::{AsyncBufReadExt, StreamExt};
use kube::Client;
use serde_json::{Value, json};

pub struct Contract {
    pub client: Client,
    pub namespace: String,
    /// Of EphemeralJob. No operator may serve it in this namespace.
    pub group: &'static str,
}

fn version(object: &Value) -> &str {
    object["metadata"]["resourceVersion"].as_str().unwrap()
}

impl Contract {
    pub async fn check(&self) {
        self.injection().await;
        self.conditional_pages().await;
        self.status_and_generation().await;
        self.deletion().await;
        self.paging().await;
        self.watching().await;
        self.selecting().await;
    }

    fn path(&self, kind: &str) -> String {
        let group = match kind {
            "pods" => "api/v1",
            "ephemeraljobs" => &format!("apis/{}/v1alpha1", self.group),
            _ => "apis/ejob.dev/v1alpha1",
        };
        format!("/{group}/namespaces/{}/{kind}", self.namespace)
    }

    async fn call(&self, method: &str, kind: &str, rest: &str, body: Value) -> Result<Value, u16> {
        let content_type = match (method, kind) {
            ("PATCH", "pods") => "application/strategic-merge-patch+json",
            ("PATCH", _) => "application/merge-patch+json",
            _ => "application/json",
        };
        let request =
            http::Request::builder().method(method).uri(self.path(kind) + rest).header("content-type", content_type);
        let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
        self.client.request(request.body(body).unwrap()).await.map_err(|error| match error {
            kube::Error::Api(status) => status.code,
            other => panic!("{other}"),
        })
    }

    /// No scheduler takes it, so nobody else writes to it.
    async fn pod(&self, metadata: Value) -> Value {
        let spec = json!({"schedulerName": "none", "containers": [{"name": "app", "image": "i"}]});
        self.call("POST", "pods", "", json!({"metadata": metadata, "spec": spec})).await.unwrap()
    }

    async fn inject(&self, pod: &str, uid: &Value, name: &str, image: &str) -> Result<Value, u16> {
        let patch =
            json!({"metadata": {"uid": uid}, "spec": {"ephemeralContainers": [{"name": name, "image": image}]}});
        self.call("PATCH", "pods", &format!("/{pod}/ephemeralcontainers"), patch).await
    }

    async fn job(&self, metadata: Value) -> Value {
        let spec = json!({"allPods": true, "template": {"ephemeralContainers": [{"name": "a", "image": "i"}]}});
        let job = json!({
            "apiVersion": format!("{}/v1alpha1", self.group), "kind": "EphemeralJob", "metadata": metadata,
            "spec": spec,
        });
        self.call("POST", "ephemeraljobs", "", job).await.unwrap()
    }

    async fn page(&self, method: &str, metadata: Value, writer: &str) -> Result<Value, u16> {
        let rest = if method == "PUT" { format!("/{}", metadata["name"].as_str().unwrap()) } else { String::new() };
        let page = json!({
            "apiVersion": "ejob.dev/v1alpha1", "kind": "EphemeralJobResult", "metadata": metadata,
            "page": 0, "journal": {"state": "Open", "writer": writer},
        });
        self.call(method, "ephemeraljobresults", &rest, page).await
    }

    async fn injection(&self) {
        let pod = self.pod(json!({"name": "target", "finalizers": ["example.com/hold"]})).await;
        let uid = &pod["metadata"]["uid"];
        assert_eq!(self.inject("absent", uid, "one", "i").await, Err(404));
        assert_eq!(self.inject("target", &json!("another"), "one", "i").await, Err(422), "the UID is a precondition");
        let first = self.inject("target", uid, "one", "i").await.unwrap();
        assert_ne!(version(&first), version(&pod));
        let again = self.inject("target", uid, "one", "i").await.unwrap();
        assert_eq!(version(&again), version(&first), "repeating a patch changes nothing");
        assert_eq!(self.inject("target", uid, "one", "other").await, Err(422), "an entry cannot change");
        self.call("DELETE", "pods", "/target", Value::Null).await.unwrap();
        let second = self.inject("target", uid, "two", "i").await.expect("a terminating pod accepts a patch");
        assert_eq!(second["spec"]["ephemeralContainers"][0]["name"], "two", "a new entry comes first");
    }

    async fn conditional_pages(&self) {
        let at = |page: &Value| json!({"name": "page", "resourceVersion": version(page)});
        let created = self.page("POST", json!({"name": "page"}), "a").await.unwrap();
        assert_eq!(self.page("POST", json!({"name": "page"}), "b").await, Err(409));
        let same = self.page("PUT", at(&created), "a").await.unwrap();
        assert_eq!(version(&same), version(&created), "a write that changes nothing fences nobody");
        let changed = self.page("PUT", at(&created), "b").await.unwrap();
        assert_eq!(self.page("PUT", at(&created), "b").await, Err(409), "a resend of a stored write conflicts");
        self.call("DELETE", "ephemeraljobresults", "/page", Value::Null).await.unwrap();
        assert_eq!(self.page("PUT", at(&changed), "c").await, Err(404));
    }

    async fn status_and_generation(&self) {
        let job = self.job(json!({"name": "job"})).await;
        let both = |at: &Value, number: u32| json!({"metadata": {"resourceVersion": version(at)}, "spec": {"replicas": number}, "status": {"match": number}});
        let shape =
            |job: &Value| json!([job["metadata"]["generation"], job["spec"]["replicas"], job["status"]["match"]]);
        let reported = self.call("PATCH", "ephemeraljobs", "/job/status", both(&job, 5)).await.unwrap();
        assert_eq!(shape(&reported), json!([1, null, 5]));
        assert_eq!(self.call("PATCH", "ephemeraljobs", "/job/status", both(&job, 6)).await, Err(409));
        let edited = self.call("PATCH", "ephemeraljobs", "/job", both(&reported, 7)).await.unwrap();
        assert_eq!(shape(&edited), json!([2, 7, 5]));
    }

    async fn deletion(&self) {
        let job = self.job(json!({"name": "held", "finalizers": ["example.com/hold"]})).await;
        let delete = async |preconditions| {
            self.call("DELETE", "ephemeraljobs", "/held", json!({"preconditions": preconditions})).await
        };
        assert_eq!(delete(json!({"uid": "another"})).await, Err(409));
        assert_eq!(delete(json!({"resourceVersion": "1"})).await, Err(409));
        let held = delete(json!({"uid": job["metadata"]["uid"], "resourceVersion": version(&job)})).await.unwrap();
        assert!(held["metadata"]["deletionTimestamp"].is_string() && held["metadata"]["generation"] == 2);
        let finalizers =
            async |list| self.call("PATCH", "ephemeraljobs", "/held", json!({"metadata": {"finalizers": list}})).await;
        assert_eq!(finalizers(json!(["example.com/hold", "example.com/new"])).await, Err(422));
        finalizers(json!([])).await.unwrap();
        assert_eq!(self.call("GET", "ephemeraljobs", "/held", Value::Null).await, Err(404));
    }

    async fn paging(&self) {
        for (name, job) in [("p-2", "mine"), ("p-1", "other"), ("p-0", "mine"), ("p-3", "mine")] {
            self.page("POST", json!({"name": name, "labels": {"job": job}}), "a").await.unwrap();
        }
        let mut names = Vec::new();
        let mut next = String::new();
        loop {
            let query = format!("?labelSelector=job%3Dmine&limit=1&continue={next}");
            let list = self.call("GET", "ephemeraljobresults", &query, Value::Null).await.unwrap();
            names.extend(list["items"].as_array().unwrap().iter().map(|it| it["metadata"]["name"].clone()));
            _ = self.call("DELETE", "ephemeraljobresults", "/p-3", Value::Null).await;
            next = list["metadata"]["continue"].as_str().unwrap_or_default().into();
            if next.is_empty() {
                break;
            }
        }
        assert_eq!(names, ["p-0", "p-2", "p-3"], "a list is by name, and of one moment");
    }

    /// `from` is a version, and may go on with more of the query.
    async fn watch(&self, kind: &str, from: &str, count: usize) -> Vec<Value> {
        let path = format!("{}?watch=true&timeoutSeconds=30&resourceVersion={from}", self.path(kind));
        let lines =
            self.client.request_stream(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap().lines();
        lines.take(count).map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect().await
    }

    async fn selecting(&self) {
        let pod = self.pod(json!({"name": "selected"})).await;
        self.pod(json!({"name": "other", "labels": {"a": "1"}})).await;
        for labels in [json!({"c": "1"}), json!({"a": "1"}), json!({"a": "2"}), json!({"b": "1"})] {
            self.call("PATCH", "pods", "/selected", json!({"metadata": {"labels": labels}})).await.unwrap();
        }
        let selectors = "labelSelector=a,!b&fieldSelector=metadata.name!%3Dother";
        let events = self.watch("pods", &format!("{}&{selectors}", version(&pod)), 3).await;
        assert_eq!(events.iter().map(|event| &event["type"]).collect::<Vec<_>>(), ["ADDED", "MODIFIED", "DELETED"]);
        let left = &events[2]["object"]["metadata"];
        let is_as_it_was = left["labels"]["b"].is_null() && left["deletionGracePeriodSeconds"].is_null();
        assert!(is_as_it_was, "a pod that leaves a watch is shown as it last matched: {left}");
        assert_eq!(self.call("GET", "pods", &format!("?{selectors}"), Value::Null).await.unwrap()["items"], json!([]));
    }

    async fn watching(&self) {
        let pod = self.pod(json!({"name": "watched"})).await;
        self.inject("watched", &pod["metadata"]["uid"], "one", "i").await.unwrap();
        self.call("DELETE", "pods", "/watched", Value::Null).await.unwrap();
        let mut events = Vec::<Value>::new();
        while events.last().is_none_or(|event| event["type"] != "DELETED") {
            events.extend(self.watch("pods", version(events.last().map_or(&pod, |event| &event["object"])), 1).await);
        }
        assert_eq!(events[0]["type"], "MODIFIED");
        let last = &events.last().unwrap()["object"];
        assert_eq!(last["spec"]["ephemeralContainers"][0]["name"], "one", "a deletion shows the last state");
        assert_eq!(last["metadata"]["deletionGracePeriodSeconds"], 0, "which tells it from a pod that has left");

        let expired = &self.watch("ephemeraljobresults", "1", 1).await[0];
        assert_eq!((&expired["type"], &expired["object"]["code"]), (&json!("ERROR"), &json!(410)));
    }
}
