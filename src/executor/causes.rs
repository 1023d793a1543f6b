//! Why a request got no answer or a client could not be made, in words that hold no secret.
//!
//! kube's own words quote what a credential plugin printed, the lines of a kubeconfig, and a proxy's password.

use std::error::Error;

use kube::{
    client::{AuthError, RustlsTlsError},
    config::KubeconfigError,
};

use crate::api::error::ApiError;

/// For a request that kube has sent itself.
pub fn from_kube(error: kube::Error) -> ApiError {
    match error {
        kube::Error::Api(status) => ApiError { code: Some(status.code), ..ApiError::unanswered(status.message) },
        other => unanswered(&other),
    }
}

/// Unless it is one of those, the innermost error is the one that names the cause; the rest say "service error".
pub fn unanswered(error: &(dyn Error + 'static)) -> ApiError {
    let causes = || std::iter::successors(Some(error), |error| (*error).source());
    causes().find_map(reworded).unwrap_or_else(|| ApiError::unanswered(causes().last().unwrap_or(error).to_string()))
}

fn reworded(error: &(dyn Error + 'static)) -> Option<ApiError> {
    if let Some(error) = error.downcast_ref::<AuthError>() {
        return Some(ApiError::not_logged_in(login_failure(error)));
    }
    if let Some(kube::Error::ProxyProtocolUnsupported { .. }) = error.downcast_ref() {
        return Some(ApiError::unanswered("the proxy's URL is not one of http, https or socks5"));
    }
    if let Some(RustlsTlsError::InvalidIdentityPem(_)) = error.downcast_ref() {
        return Some(ApiError::unanswered("the client certificate or its key is not valid PEM"));
    }
    error.downcast_ref::<ApiError>().cloned()
}

fn login_failure(error: &AuthError) -> String {
    match error {
        AuthError::AuthExecRun { cmd, out } => {
            format!("the credential plugin {cmd} failed ({}); run it yourself to see why", out.status)
        }
        AuthError::AuthExecParse(_) | AuthError::ParseTokenKey(_) => {
            "what the credential plugin printed is not a credential".into()
        }
        other => format!("cannot log in: {other}"),
    }
}

pub fn of_kubeconfig(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => {
            let place = error.location().map(|it| format!(", at line {}", it.line())).unwrap_or_default();
            format!("the kubeconfig cannot be parsed{place}")
        }
        other => other.to_string(),
    }
}
