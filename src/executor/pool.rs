//! What every handle on a cluster shares: the rate limit, and a client that is replaced when it goes silent or expires.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, Quota, clock::Clock as _};
use http::{Request, Response, header};
use k8s_openapi::jiff::Timestamp;
use kube::{Client, client::Body};
use tokio::time::{sleep, timeout};
use tower::BoxError;

use crate::{metrics::METRICS, planner::timing::REQUEST_TIMEOUT};

type Dial = Box<dyn Fn() -> Result<Client, kube::Error> + Send + Sync>;

#[derive(Clone, Copy, Debug, Default, clap::Args)]
pub struct Limits {
    /// Most requests a second to the API server [default: no limit]
    #[arg(long)]
    pub qps: Option<NonZeroU32>,
    /// Most requests at once above that rate [default: the same as --qps]
    #[arg(long, requires = "qps")]
    pub burst: Option<NonZeroU32>,
}

pub struct Pool {
    client: Mutex<Arc<Client>>,
    dial: Dial,
    limiter: Option<DefaultDirectRateLimiter>,
}

#[derive(Debug, thiserror::Error)]
#[error("the API server did not answer within {REQUEST_TIMEOUT:?}")]
pub struct Silence;

impl Pool {
    pub fn new(dial: Dial, limits: Limits) -> Result<Pool, kube::Error> {
        let quota = limits.qps.map(|qps| Quota::per_second(qps).allow_burst(limits.burst.unwrap_or(qps)));
        Ok(Pool { client: Mutex::new(Arc::new(dial()?)), dial, limiter: quota.map(DefaultDirectRateLimiter::direct) })
    }

    pub fn take_token(&self) -> Result<(), Duration> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.check().map_err(|not_until| not_until.wait_time_from(limiter.clock().now()))
    }

    /// kube's watcher does not look at `Retry-After`.
    pub async fn send_for_watcher(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        self.wait_for_token().await;
        let response = self.send(request).await?;
        if let Some(wait) = retry_after(&response) {
            sleep(wait.min(REQUEST_TIMEOUT)).await;
        }
        Ok(response)
    }

    pub async fn wait_for_token(&self) {
        if let Some(limiter) = &self.limiter {
            limiter.until_ready().await;
        }
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        let client = self.client.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let response = timeout(REQUEST_TIMEOUT, client.send(request)).await;
        METRICS.request_ended(response.iter().flatten().next().map(|it| it.status().as_u16()));
        let Ok(response) = response else {
            // What silenced one connection has probably silenced the idle ones too, and each would cost a timeout.
            self.replace(&client)?;
            return Err(Silence.into());
        };
        if client.valid_until().is_some_and(|expiry| expiry <= Timestamp::now()) {
            self.replace(&client)?;
        }
        Ok(response?)
    }

    fn replace(&self, old: &Arc<Client>) -> Result<(), kube::Error> {
        let mut current = self.client.lock().unwrap_or_else(PoisonError::into_inner);
        if Arc::ptr_eq(&current, old) {
            *current = Arc::new((self.dial)()?);
        }
        Ok(())
    }
}

pub fn retry_after(response: &Response<Body>) -> Option<Duration> {
    response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}
