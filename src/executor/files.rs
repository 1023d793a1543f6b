//! Where the planner's actions on files go. They need streams and a store, which come later in the layers.

use std::sync::Arc;

use futures::future::BoxFuture;

use crate::{
    api::{error::ApiError, job::JobId},
    planner::{FileAnswer, FileRequest, PodRef},
};

/// Like the executor, it decides nothing. Dropping one of its futures ends that work.
pub trait FileWork: Send + Sync {
    fn check(self: Arc<Self>, job: Arc<JobId>) -> BoxFuture<'static, Result<(), ApiError>>;

    fn carry_out(self: Arc<Self>, job: Arc<JobId>, pod: PodRef, request: FileRequest)
    -> BoxFuture<'static, FileAnswer>;
}
