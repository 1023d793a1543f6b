//! The connection to the API server: requests, their timeouts, and errors in the planner's terms.

use std::{collections::HashMap, panic, sync::Arc, time::Duration};

use bytes::Bytes;
use http::header;
use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ListMeta, jiff::Timestamp};
use kube::{Client, Config, api::ListParams, client::Body, core::Status};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{
    sync::{Mutex, watch},
    time::{Instant, timeout},
};

use super::{
    collection::{Collection, Request},
    pool::{Pool, RequestLimits, retry_after, silence},
    shared_read::SharedRead,
    unanswered,
};
use crate::{api::error::ApiError, planner::Policy, time::REQUEST_TIMEOUT};

pub const USER_AGENT: &str = concat!("ejob/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// This is longer than any watch lasts, so it only ends a response that has stalled halfway.
pub const READ_TIMEOUT: Duration = Duration::from_secs(40);
/// For when the answer's body is of no interest: the server has less to encode and we have less to read.
const ONLY_METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

type SharedPolicy = Arc<SharedRead<Option<Policy>>>;

#[derive(Clone)]
pub struct Cluster {
    /// kube's watcher sends its requests through this, and so through the pool.
    pub(super) client: Client,
    pool: Arc<Pool>,
    clock: Clock,
    /// Whether the caller takes a token before each call, which then must not wait for anything.
    prepaid: bool,
    /// Under leader election, when the right to write ends.
    tenure: Option<watch::Receiver<Instant>>,
    /// Whether the cluster has any recipe, which every new job asks.
    pub(super) has_recipes: Arc<SharedRead<bool>>,
    /// The admission policies that have been asked for, by name.
    pub(super) policies: Arc<Mutex<HashMap<String, SharedPolicy>>>,
}

impl Cluster {
    /// `config` must have been [made safe](super::made_safe).
    pub fn connect(config: Config, limits: RequestLimits) -> Result<Cluster, ApiError> {
        Cluster::connect_with(config, limits, Some(READ_TIMEOUT))
    }

    /// A response may be quiet for `read_timeout`: None is for following logs.
    pub fn connect_with(
        mut config: Config,
        limits: RequestLimits,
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
        limits: RequestLimits,
    ) -> Result<Cluster, ApiError> {
        let pool = Arc::new(Pool::new(Box::new(dial), limits)?);
        let shared = pool.clone();
        let service = tower::service_fn(move |request| shared.clone().send_for_watcher(request));
        let (has_recipes, policies) = Default::default();
        Ok(Cluster {
            client: Client::new(service, "default"),
            pool,
            clock,
            prepaid: false,
            tenure: None,
            has_recipes,
            policies,
        })
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// It is zero if the time has passed.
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

    /// Takes a token from the rate limit. The error is how long it is until there is one.
    pub fn take_token(&self) -> Result<(), Duration> {
        self.pool.take_token()
    }

    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        decode(&self.read(self.send(request, "application/json").await?).await?)
    }

    /// For a write whose answer is of little interest. It is not decoded, and has the object's metadata at least.
    pub async fn write(&self, request: Request) -> Result<Bytes, ApiError> {
        self.read(self.send(request, ONLY_METADATA).await?).await
    }

    /// The body is left for the caller to read, and to time.
    pub async fn open(&self, request: Request) -> Result<Body, ApiError> {
        self.send(request, "*/*").await
    }

    /// Reads the whole list, as many objects at a time as `params` limits it to, so that no more are in memory.
    /// Returns its resource version.
    pub async fn list<T: DeserializeOwned>(
        &self,
        collection: &Collection,
        mut params: ListParams,
        mut each: impl FnMut(T),
    ) -> Result<String, ApiError> {
        #[derive(Deserialize)]
        struct List<T> {
            metadata: ListMeta,
            items: Vec<T>,
        }
        loop {
            let list: List<T> = self.call(collection.list(&params)).await?;
            list.items.into_iter().for_each(&mut each);
            params.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(list.metadata.resource_version.unwrap_or_default());
            }
        }
    }

    async fn send(&self, request: Request, accept: &'static str) -> Result<Body, ApiError> {
        let is_write = request.is_write();
        // The server gives up a second before we do, so that nothing is applied long after we stopped listening.
        let seconds = self.pool.patience(is_write).max(REQUEST_TIMEOUT).as_secs() - 1;
        let mut request = request.with_parameter("timeout", &format!("{seconds}s")).build()?;
        request.headers_mut().insert(header::ACCEPT, header::HeaderValue::from_static(accept));
        if !self.prepaid {
            self.pool.wait_for_token().await;
        }
        if is_write && self.tenure.as_ref().is_some_and(|end| Instant::now() >= *end.borrow()) {
            return Err(ApiError::unanswered("this operator's lease has run out"));
        }
        let response = self.pool.send(request.map(Body::from), !self.prepaid).await?;
        let (code, retry_after) = (response.status(), retry_after(&response));
        if code.is_success() {
            return Ok(response.into_body());
        }
        let status: Status = serde_json::from_slice(&self.read(response.into_body()).await?).unwrap_or_default();
        Err(ApiError {
            code: Some(code.as_u16()),
            message: if status.message.is_empty() { code.to_string() } else { status.message },
            causes: status.details.into_iter().flat_map(|it| it.causes).map(|cause| cause.reason).collect(),
            retry_after,
        })
    }

    async fn read(&self, body: Body) -> Result<Bytes, ApiError> {
        let patience = self.pool.patience(false);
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

/// The error leaves out serde's text, which quotes the value.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body).map_err(|error| {
        ApiError::unanswered(format!("the API server's answer does not decode, at byte {}", error.column()))
    })
}
