//! Lets many jobs that ask the same question at once share one request.

use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Mutex;

use crate::api::error::ApiError;

pub struct SharedRead<T> {
    /// How many requests have been sent.
    sent: AtomicU64,
    /// The latest answer, with its request's number.
    latest: Mutex<Option<(u64, Result<T, ApiError>)>>,
}

impl<T> Default for SharedRead<T> {
    fn default() -> Self {
        SharedRead { sent: AtomicU64::new(0), latest: Mutex::new(None) }
    }
}

impl<T: Clone> SharedRead<T> {
    /// The answer is to a request that was sent after this call began, so it is as fresh as one of the caller's own.
    pub async fn get(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        let sent_before = self.sent.load(Ordering::Relaxed);
        let mut latest = self.latest.lock().await;
        if let Some((_, answer)) = latest.as_ref().filter(|(number, _)| *number > sent_before) {
            return answer.clone();
        }
        let number = self.sent.fetch_add(1, Ordering::Relaxed) + 1;
        latest.insert((number, request.await)).1.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::{cell::Cell, time::Duration};

    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn those_who_come_during_a_request_share_the_next_one() {
        let (shared, requests) = (SharedRead::default(), Cell::new(0));
        let ask = async |after: u64| {
            sleep(Duration::from_millis(after)).await;
            let request = async {
                let number = requests.replace(requests.get() + 1);
                sleep(Duration::from_millis(100)).await;
                Ok(number)
            };
            shared.get(request).await.unwrap()
        };
        assert_eq!(join_all([0, 10, 20, 90, 150, 900].map(ask)).await, [0, 1, 1, 1, 2, 3]);
    }
}
