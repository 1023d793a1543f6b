//! Writes that may block, as to a pager that is not read or a network disk that has gone. They run on another thread, so
//! that limits and signals are still acted on meanwhile.

use std::{io, sync::Arc};

use tokio::{sync::Mutex, task::spawn_blocking};

/// Runs jobs one at a time, in order. So however many pods wait for it, it takes one thread.
#[derive(Clone, Default)]
pub struct Writer(Arc<Mutex<()>>);

impl Writer {
    /// If the future is dropped, a job that has begun is finished, and one that has not is never begun.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
        let turn = self.0.clone().lock_owned().await;
        spawn_blocking(move || (job(), turn).0).await?
    }

    /// Starts the job unless another is under way, and does not wait for it.
    pub fn run_if_idle(&self, job: impl FnOnce() + Send + 'static) {
        if let Ok(turn) = self.0.clone().try_lock_owned() {
            spawn_blocking(move || (job(), turn));
        }
    }
}
