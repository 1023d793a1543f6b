//! What every handle on a cluster shares: the rate limit, and a client that is replaced when it goes silent or its
//! login expires.

use std::{
    num::NonZeroU32,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use governor::{DefaultDirectRateLimiter, Quota, clock::Clock as _};
use http::{Method, Request, Response, StatusCode, header};
use k8s_openapi::jiff::Timestamp;
use kube::{Client, client::Body};
use tokio::time::{sleep, timeout};

use super::unanswered;
use crate::{api::error::ApiError, metrics::METRICS, time::REQUEST_TIMEOUT};

type Dial = Box<dyn Fn() -> Result<Client, ApiError> + Send + Sync>;

#[derive(Clone, Copy, Debug, Default)]
pub struct RequestLimits {
    /// The most requests a second. Without it there is no limit.
    pub qps: Option<NonZeroU32>,
    /// The most requests at once above that rate. The default is `qps`.
    pub burst: Option<NonZeroU32>,
    /// How long to wait for an answer, in place of the usual time.
    pub request_timeout: Option<Duration>,
}

pub struct Pool {
    client: Mutex<Arc<Client>>,
    dial: Dial,
    limiter: Option<DefaultDirectRateLimiter>,
    request_timeout: Duration,
}

pub fn silence(patience: Duration) -> ApiError {
    ApiError::unanswered(format!("the API server did not answer within {patience:?}"))
}

impl Pool {
    pub fn new(dial: Dial, limits: RequestLimits) -> Result<Pool, ApiError> {
        let quota = limits.qps.map(|qps| Quota::per_second(qps).allow_burst(limits.burst.unwrap_or(qps)));
        Ok(Pool {
            client: Mutex::new(Arc::new(dial()?)),
            dial,
            limiter: quota.map(DefaultDirectRateLimiter::direct),
            request_timeout: limits.request_timeout.unwrap_or(REQUEST_TIMEOUT),
        })
    }

    /// A job's limits rest on how long a write can live, so only a read is ever given longer than usual.
    pub fn patience(&self, is_write: bool) -> Duration {
        if is_write { self.request_timeout.min(REQUEST_TIMEOUT) } else { self.request_timeout }
    }

    pub fn take_token(&self) -> Result<(), Duration> {
        let Some(limiter) = &self.limiter else { return Ok(()) };
        limiter.check().map_err(|not_until| not_until.wait_time_from(limiter.clock().now()))
    }

    /// This waits out a `Retry-After`, since kube's watcher does not look at it.
    pub async fn send_for_watcher(self: Arc<Self>, request: Request<Body>) -> Result<Response<Body>, ApiError> {
        self.wait_for_token().await;
        let response = self.send(request, true).await?;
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

    /// A login that has expired or is refused is renewed. If the request `may_wait` for that, it goes with the new one.
    pub async fn send(&self, request: Request<Body>, may_wait: bool) -> Result<Response<Body>, ApiError> {
        let has_expired = |client: &Client| client.valid_until().is_some_and(|expiry| expiry <= Timestamp::now());
        let mut client = self.client();
        if may_wait && has_expired(&client) {
            self.replace(&client)?;
            client = self.client();
        }
        let (head, body) = request.into_parts();
        let again = body.try_clone().filter(|_| may_wait).map(|body| Request::from_parts(head.clone(), body));
        let answer = self.attempt(&client, Request::from_parts(head, body)).await;
        let code = answer.as_ref().map_or_else(|error| error.code, |response| Some(response.status().as_u16()));
        let is_refused = code == Some(StatusCode::UNAUTHORIZED.as_u16());
        if is_refused {
            self.replace(&client)?;
        } else if !may_wait && has_expired(&client) {
            // The request may have been applied, so its own answer stands.
            _ = self.replace(&client);
        }
        match again.filter(|_| is_refused) {
            Some(request) => self.attempt(&self.client(), request).await,
            None => answer,
        }
    }

    async fn attempt(&self, client: &Arc<Client>, request: Request<Body>) -> Result<Response<Body>, ApiError> {
        let patience = self.patience(request.method() != Method::GET);
        let response = timeout(patience, client.send(request)).await;
        METRICS.request_ended(response.iter().flatten().next().map(|it| it.status().as_u16()));
        let Ok(response) = response else {
            // What silenced one connection has probably silenced the idle ones too, and each would cost a timeout.
            _ = self.replace(client);
            return Err(silence(patience));
        };
        response.map_err(|error| unanswered(&error))
    }

    fn client(&self) -> Arc<Client> {
        self.client.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn replace(&self, old: &Arc<Client>) -> Result<(), ApiError> {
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    /// Each client is a login, numbered from 1. The server refuses the first, and echoes the rest's requests.
    fn pool(first_expires: Option<Timestamp>) -> (Pool, Arc<AtomicU32>) {
        let (logins, refusals) = (AtomicU32::new(0), Arc::new(AtomicU32::new(0)));
        let counter = refusals.clone();
        let dial = move || {
            let (is_first, refusals) = (logins.fetch_add(1, Ordering::Relaxed) == 0, counter.clone());
            let serve = move |request: Request<Body>| {
                refusals.fetch_add(is_first.into(), Ordering::Relaxed);
                std::future::ready(
                    Response::builder().status(if is_first { 401 } else { 200 }).body(request.into_body()),
                )
            };
            Ok(Client::new(tower::service_fn(serve), "ns").with_valid_until(first_expires.filter(|_| is_first)))
        };
        (Pool::new(Box::new(dial), RequestLimits::default()).unwrap(), refusals)
    }

    fn request() -> Request<Body> {
        Request::post("/").body(Body::from(b"whole".to_vec())).unwrap()
    }

    #[tokio::test]
    async fn a_request_goes_with_a_new_login_if_the_old_one_is_refused_or_has_expired() {
        for (expiry, refused) in [(None, 1), (Some(Timestamp::UNIX_EPOCH), 0)] {
            let (pool, refusals) = pool(expiry);
            let response = pool.send(request(), true).await.unwrap();
            assert_eq!((response.status(), refusals.load(Ordering::Relaxed)), (StatusCode::OK, refused));
            assert_eq!(response.into_body().collect_bytes().await.unwrap(), "whole");
        }
    }

    #[tokio::test]
    async fn a_request_that_must_not_wait_is_not_sent_again_but_the_next_has_a_new_login() {
        let (pool, _) = pool(None);
        for status in [StatusCode::UNAUTHORIZED, StatusCode::OK] {
            assert_eq!(pool.send(request(), false).await.unwrap().status(), status);
        }
    }
}
