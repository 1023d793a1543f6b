//! The connection to the API server: requests, their timeouts, and errors in the planner's terms.

use std::{panic, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Method, Request, header};
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ListMeta, jiff::Timestamp};
use kube::{Client, Config, client::Body, core::Status};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    pool::{Limits, Pool, retry_after, silence},
    unanswered,
};
use crate::{api::error::ApiError, time::REQUEST_TIMEOUT};

pub const USER_AGENT: &str = concat!("ejob/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than any watch lasts, so it only ends a response that has stalled halfway.
pub const READ_TIMEOUT: Duration = Duration::from_secs(40);
/// For when the answer's body is of no interest: the server has less to encode and we have less to read.
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

#[derive(Clone)]
pub struct Cluster {
    /// For kube's watcher.
    pub(super) client: Client,
    pool: Arc<Pool>,
    clock: Clock,
    /// Whether the caller takes a token before each call, which then must not wait for anything.
    prepaid: bool,
    /// Under leader election, when the right to write ends.
    tenure: Option<watch::Receiver<Instant>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Get,
    Create,
    Replace,
    Merge,
    StrategicMerge,
    Delete,
}

impl Cluster {
    /// `config` has been [made safe](super::made_safe).
    pub fn connect(config: Config, limits: Limits) -> Result<Cluster, ApiError> {
        Cluster::connect_with(config, limits, Some(READ_TIMEOUT))
    }

    /// A response may be quiet for `read_timeout`: None is for following logs.
    pub fn connect_with(
        mut config: Config,
        limits: Limits,
        read_timeout: Option<Duration>,
    ) -> Result<Cluster, ApiError> {
        // kube would retry for minutes, which could carry a patch past a pause.
        config.default_retry = false;
        config.connect_timeout = Some(limits.request_timeout.unwrap_or(CONNECT_TIMEOUT));
        config.read_timeout = read_timeout;
        config.reset_reader_on_write = true;
        config.headers.push((header::USER_AGENT, header::HeaderValue::from_static(USER_AGENT)));
        Cluster::new(move || dial(&config), Arc::new(Timestamp::now), limits)
    }

    pub fn new(
        dial: impl Fn() -> Result<Client, ApiError> + Send + Sync + 'static,
        clock: Clock,
        limits: Limits,
    ) -> Result<Cluster, ApiError> {
        let pool = Arc::new(Pool::new(Box::new(dial), limits)?);
        let shared = pool.clone();
        let service = tower::service_fn(move |request| shared.clone().send_for_watcher(request));
        Ok(Cluster { client: Client::new(service, "default"), pool, clock, prepaid: false, tenure: None })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// Zero if it has passed.
    pub fn time_until(&self, time: Timestamp) -> Duration {
        self.now().duration_until(time).try_into().unwrap_or_default()
    }

    /// A handle that writes nothing once the tenure has ended, even if the process was frozen meanwhile.
    pub fn until(&self, tenure: watch::Receiver<Instant>) -> Cluster {
        Cluster { tenure: Some(tenure), ..self.clone() }
    }

    /// A handle whose calls do not wait for the rate limit, because the caller uses [`Cluster::take_token`]. A patch
    /// must not wait once the planner has decided on it, so a call that finds the login expired is not sent again
    /// either: the login is renewed for the caller's next.
    pub fn prepaid(&self) -> Cluster {
        Cluster { prepaid: true, ..self.clone() }
    }

    /// Waits for the rate limit now, and gives a handle for the one call that is then not to wait.
    pub async fn reserve(&self) -> Cluster {
        self.pool.wait_for_token().await;
        self.prepaid()
    }

    /// The error is how long until there is one.
    pub fn take_token(&self) -> Result<(), Duration> {
        self.pool.take_token()
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        decode(&self.call(Verb::Get, path, Vec::new(), "application/json").await?)
    }

    /// `limit` objects at a time, so that no more are in memory.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        labels: &str,
        limit: usize,
        mut each: impl FnMut(T),
    ) -> Result<(), ApiError> {
        #[derive(Deserialize)]
        struct List<T> {
            metadata: ListMeta,
            items: Vec<T>,
        }
        let mut next = String::new();
        loop {
            let query = form_urlencoded::Serializer::new(String::new())
                .append_pair("labelSelector", labels)
                .append_pair("limit", &limit.to_string())
                .append_pair("continue", &next)
                .finish();
            let list: List<T> = self.get(&format!("{path}?{query}")).await?;
            list.items.into_iter().for_each(&mut each);
            next = list.metadata.continue_.unwrap_or_default();
            if next.is_empty() {
                return Ok(());
            }
        }
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        verb: Verb,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, ApiError> {
        decode(&self.call(verb, path, encode(body)?, "application/json").await?)
    }

    /// The answer, not decoded, has the object's metadata at least.
    pub async fn write_only(
        &self,
        verb: Verb,
        path: &str,
        body: &impl Serialize,
    ) -> Result<impl AsRef<[u8]>, ApiError> {
        self.call(verb, path, encode(body)?, ONLY_METADATA).await
    }

    /// The body is left for the caller to read, and to time.
    pub async fn open(&self, path: &str) -> Result<Body, ApiError> {
        self.send(Verb::Get, path, Vec::new(), "*/*").await
    }

    async fn call(&self, verb: Verb, path: &str, body: Vec<u8>, accept: &'static str) -> Result<Bytes, ApiError> {
        self.read(self.send(verb, path, body, accept).await?).await
    }

    async fn send(&self, verb: Verb, path: &str, body: Vec<u8>, accept: &'static str) -> Result<Body, ApiError> {
        let (method, content_type) = match verb {
            Verb::Get => (Method::GET, "application/json"),
            Verb::Create => (Method::POST, "application/json"),
            Verb::Replace => (Method::PUT, "application/json"),
            Verb::Merge => (Method::PATCH, "application/merge-patch+json"),
            Verb::StrategicMerge => (Method::PATCH, "application/strategic-merge-patch+json"),
            Verb::Delete => (Method::DELETE, "application/json"),
        };
        let patience = self.pool.patience(&method);
        // The server gives up a second before we do, so that nothing is applied long after we stopped listening.
        let separator = if path.contains('?') { '&' } else { '?' };
        let request = Request::builder()
            .method(method)
            .uri(format!("{path}{separator}timeout={}s", patience.max(REQUEST_TIMEOUT).as_secs() - 1))
            .header(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type))
            .header(header::ACCEPT, header::HeaderValue::from_static(accept))
            .body(Body::from(body))
            .map_err(|error| unanswered(&error))?;
        if !self.prepaid {
            self.pool.wait_for_token().await;
        }
        if verb != Verb::Get && self.tenure.as_ref().is_some_and(|end| Instant::now() >= *end.borrow()) {
            return Err(ApiError::unanswered("this operator's lease has run out"));
        }
        let response = self.pool.send(request, !self.prepaid).await?;
        let (code, retry_after) = (response.status(), retry_after(&response));
        if code.is_success() {
            return Ok(response.into_body());
        }
        let body = self.read(response.into_body()).await?;
        let status = serde_json::from_slice::<Status>(&body).ok().filter(|status| !status.message.is_empty());
        let message = status.map_or_else(|| code.to_string(), |status| status.message);
        Err(ApiError { code: Some(code.as_u16()), message, retry_after })
    }

    async fn read(&self, body: Body) -> Result<Bytes, ApiError> {
        let patience = self.pool.patience(&Method::GET);
        let body = timeout(patience, body.collect_bytes()).await;
        body.map_err(|_| silence(patience))?.map_err(|error| unanswered(&error))
    }
}

/// Runs the credential plugin, if there is one. kube panics on a token that cannot go into a header, such as one that
/// ends in a newline, and a plugin's token cannot be looked at first.
fn dial(config: &Config) -> Result<Client, ApiError> {
    let report_panics = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let client = panic::catch_unwind(panic::AssertUnwindSafe(|| Client::try_from(config.clone())));
    panic::set_hook(report_panics);
    let client = client.map_err(|_| ApiError::not_logged_in("the token has a character that HTTP does not allow"))?;
    client.map_err(|error| unanswered(&error))
}

fn encode(body: &impl Serialize) -> Result<Vec<u8>, ApiError> {
    serde_json::to_vec(body).map_err(|error| unanswered(&error))
}

/// The error leaves out serde's text, which quotes the value.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(|error| {
        ApiError::unanswered(format!("the API server's answer does not decode, at byte {}", error.column()))
    })
}
