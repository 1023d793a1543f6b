//! Plain HTTP to kubectl's socket.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use futures::FutureExt;
use http::{HeaderValue, Request, Response, StatusCode, Uri, header};
use http_body_util::BodyExt;
use hyper_timeout::TimeoutConnector;
use hyper_util::{
    client::legacy,
    rt::{TokioExecutor, TokioIo},
};
use kube::{Client, client::Body};
use tower::{BoxError, service_fn};

use super::{ConnectionFlags, proxy::Proxy};
use crate::{
    api::error::ApiError,
    executor::{USER_AGENT, unanswered},
    plugin::failure::{Result, cannot},
};

/// How client-go's errors begin when a credential plugin or OIDC gives it no credentials. The request has then not been
/// sent.
const NO_LOGIN: [&str; 3] = ["getting credentials: ", "failed to refresh token: ", "No valid id-token"];

#[derive(Clone)]
pub struct Socket {
    proxy: Arc<Proxy>,
    /// The `Authorization` header, if the command line has a token or a password.
    authorization: Option<HeaderValue>,
}

impl Socket {
    pub fn new(proxy: Proxy, flags: &ConnectionFlags, server: &str) -> Result<Socket> {
        let basic = flags.username.as_ref().zip(flags.password.as_ref());
        let basic = basic.map(|(name, password)| format!("Basic {}", STANDARD.encode(format!("{name}:{password}"))));
        let secret = flags.token().map(|token| format!("Bearer {token}")).or(basic);
        // kubectl sends no credentials over plain HTTP, but it would pass these on.
        let secret = secret.filter(|_| server.to_ascii_lowercase().starts_with("https://"));
        let authorization = secret.map(HeaderValue::try_from).transpose();
        let authorization = authorization.map_err(|_| cannot("--token has a character that HTTP does not allow"))?;
        Ok(Socket { proxy: Arc::new(proxy), authorization })
    }

    /// Sends a first request with no time limit, as a person may have to type a password or open a browser.
    pub async fn log_in(&self) -> std::result::Result<(), ApiError> {
        let request = Request::get("/version").body(Body::empty()).map_err(|error| unanswered(&error))?;
        self.client(None).send(request).await.map(drop).map_err(|error| unanswered(&error))
    }

    pub fn client(&self, read_timeout: Option<Duration>) -> Client {
        let proxy = self.proxy.clone();
        let mut connector = TimeoutConnector::new(service_fn(move |_: Uri| {
            let proxy = proxy.clone();
            async move { proxy.connect().await.map(TokioIo::new) }.boxed()
        }));
        connector.set_read_timeout(read_timeout);
        connector.set_reset_reader_on_write(true);
        let (http, authorization) =
            (legacy::Client::builder(TokioExecutor::new()).build(connector), self.authorization.clone());
        let send = move |mut request: Request<Body>| {
            let (http, authorization) = (http.clone(), authorization.clone());
            async move {
                *request.uri_mut() = format!("http://localhost{}", request.uri()).parse()?;
                request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
                request.headers_mut().extend(authorization.map(|secret| (header::AUTHORIZATION, secret)));
                let response = http.request(request).await?;
                if !is_kubectls_own(&response) {
                    return Ok(response);
                }
                let said = response.into_body().collect().await?.to_bytes();
                Err::<_, BoxError>(as_error(String::from_utf8_lossy(&said).trim()).into())
            }
        };
        Client::new(service_fn(send), "default")
    }
}

/// Whether the response is kubectl's own error. When kubectl cannot get an answer, it responds with a 500 in plain
/// text. The API server's responses have an `Audit-Id` header.
fn is_kubectls_own<B>(response: &Response<B>) -> bool {
    let is_text =
        response.headers().get(header::CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/plain"));
    response.status() == StatusCode::INTERNAL_SERVER_ERROR && is_text && !response.headers().contains_key("audit-id")
}

fn as_error(said: &str) -> ApiError {
    match NO_LOGIN.iter().any(|start| said.starts_with(start)) {
        true => ApiError::not_logged_in(said),
        false => ApiError::unanswered(said),
    }
}
