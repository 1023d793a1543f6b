//! A request to the API server that did not succeed.

use std::time::Duration;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, if an answer came.
    pub code: Option<u16>,
    pub message: String,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn unanswered(message: impl Into<String>) -> ApiError {
        ApiError { code: None, message: message.into(), retry_after: None }
    }

    /// For a request that was not sent, since there were no credentials to send it with.
    pub fn not_logged_in(message: impl Into<String>) -> ApiError {
        ApiError { code: Some(401), ..ApiError::unanswered(message) }
    }

    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
    }

    pub fn is_conflict(&self) -> bool {
        self.code == Some(409)
    }

    /// The server has looked at the request and would say the same again.
    pub fn is_refusal(&self) -> bool {
        matches!(self.code, Some(code @ 400..500) if ![401, 409, 429].contains(&code))
    }

    /// As opposed to a refusal by a schema, policy or webhook, which has the same code.
    pub fn is_from_rbac(&self) -> bool {
        self.code == Some(403) && self.message.contains("is forbidden: User")
    }

    /// The write may have been applied all the same, or may yet be.
    pub fn is_ambiguous(&self) -> bool {
        !matches!(self.code, Some(400..500))
    }
}
