//! A request to the API server that did not succeed.

use std::time::Duration;

#[derive(Clone, Debug, Default, thiserror::Error)]
#[error("{message}")]
pub struct ApiError {
    /// The HTTP status, if an answer came.
    pub code: Option<u16>,
    pub message: String,
    /// The type of each cause in the details of the answer's `Status`, such as `FieldValueRequired`.
    pub causes: Vec<String>,
    pub retry_after: Option<Duration>,
}

impl ApiError {
    pub fn unanswered(message: impl Into<String>) -> ApiError {
        ApiError { message: message.into(), ..ApiError::default() }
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

    /// The namespace is being deleted, so nothing can be created in it.
    pub fn is_namespace_terminating(&self) -> bool {
        self.causes.iter().any(|cause| cause == "NamespaceTerminating")
    }

    /// The schema does not list a value that the object has in one of its enums.
    pub fn is_unsupported_value(&self) -> bool {
        self.causes.iter().any(|cause| cause == "FieldValueNotSupported")
    }

    /// Only the text tells RBAC's refusal from that of a policy or webhook: the code and the reason are the same.
    pub fn is_from_rbac(&self) -> bool {
        self.code == Some(403) && self.message.contains("is forbidden: User")
    }

    /// The write may have been applied all the same, or may yet be.
    pub fn is_ambiguous(&self) -> bool {
        !matches!(self.code, Some(400..500))
    }
}
