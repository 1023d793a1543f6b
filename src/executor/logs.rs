//! Fetches the end of a container's log in bounded memory and time.
//!
//! The log API has no tail by bytes. So this asks for a few lines, and for more until it has enough or all.

use std::{collections::VecDeque, time::Duration};

use http_body_util::BodyExt;
use tokio::time::{Instant, timeout_at};

use super::{Cluster, connection::unanswered};
use crate::planner::{ApiError, LogTail};

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MOST_BYTES_READ: usize = 64 << 20;
/// The kubelet counts each piece of a long line as a line. Runtimes cut at 8 or 16 KiB.
const SMALLEST_PIECE: usize = 1024;

/// `log` is the path, with the container in its query.
pub async fn tail(cluster: &Cluster, log: &str, tail_bytes: usize) -> Result<LogTail, ApiError> {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut lines = (tail_bytes / 32).max(8);
    let (mut tail, mut read) = last_lines(cluster, log, lines, tail_bytes, deadline).await?;
    while tail.cut && tail.reaches_end && read <= tail_bytes {
        lines *= 8;
        match last_lines(cluster, log, lines, tail_bytes, deadline).await {
            Ok(longer) if longer.0.reaches_end => (tail, read) = longer,
            // A shorter end is better than none, or than the middle.
            _ => break,
        }
    }
    Ok(tail)
}

/// With the number of bytes that were read.
async fn last_lines(
    cluster: &Cluster,
    log: &str,
    lines: usize,
    tail_bytes: usize,
    deadline: Instant,
) -> Result<(LogTail, usize), ApiError> {
    let path = format!("{log}&tailLines={lines}&limitBytes={MOST_BYTES_READ}");
    let mut body = timeout_at(deadline, cluster.open(&path))
        .await
        .map_err(|_| ApiError::unanswered(format!("no answer within {TIME_LIMIT:?}")))??;
    let (mut end, mut read, mut newlines) = (VecDeque::new(), 0, 0);
    let reaches_end = loop {
        let Ok(frame) = timeout_at(deadline, body.frame()).await else { break false };
        let Some(frame) = frame else { break read < MOST_BYTES_READ };
        let data = frame.map_err(|error| unanswered(&error))?.into_data().unwrap_or_default();
        let useful = &data[data.len().saturating_sub(tail_bytes)..];
        read += data.len();
        newlines += useful.iter().filter(|byte| **byte == b'\n').count();
        end.drain(..(end.len() + useful.len()).saturating_sub(tail_bytes));
        end.extend(useful);
        if Instant::now() >= deadline {
            break false;
        }
    };
    let is_all = reaches_end && read <= tail_bytes && newlines + read / SMALLEST_PIECE + 1 < lines;
    Ok((LogTail { bytes: end.into(), cut: !is_all, reaches_end }, read))
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, sync::Arc};

    use bytes::Bytes;
    use futures::{StreamExt, stream};
    use http_body_util::StreamBody;

    use super::*;
    use crate::executor::Limits;

    /// From a server that ignores every limit in the request.
    async fn tail_of(mebibytes: usize, each_takes: Duration) -> LogTail {
        let serve = move |_| async move {
            let chunks =
                stream::repeat(Bytes::from(vec![b'x'; 1 << 20])).take(mebibytes).then(move |chunk| async move {
                    tokio::time::sleep(each_takes).await;
                    Ok::<_, Infallible>(http_body::Frame::data(chunk))
                });
            Ok::<_, Infallible>(http::Response::new(StreamBody::new(chunks)))
        };
        let dial = move || Ok(kube::Client::new(tower::service_fn(serve), "ns"));
        let cluster = Cluster::new(dial, Arc::new(Default::default), Limits::default()).unwrap();
        tail(&cluster, "/log?container=a", 4096).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_gibibyte_in_one_line_leaves_only_its_tail() {
        let tail = tail_of(1024, Duration::ZERO).await;
        assert!(tail.bytes.len() == 4096 && tail.bytes.capacity() <= 8192 && tail.cut);
    }

    #[tokio::test]
    async fn a_short_end_is_kept_when_asking_for_more_fails() {
        let serve = |request: http::Request<_>| async move {
            let code = if request.uri().to_string().contains("tailLines=128&") { 200 } else { 503 };
            http::Response::builder().status(code).body(kube::client::Body::from(vec![b'\n'; 128]))
        };
        let dial = move || Ok(kube::Client::new(tower::service_fn(serve), "ns"));
        let cluster = Cluster::new(dial, Arc::new(Default::default), Limits::default()).unwrap();
        let tail = tail(&cluster, "/log?container=a", 4096).await.unwrap();
        assert_eq!((tail.bytes.len(), tail.cut, tail.reaches_end), (128, true, true));
    }

    #[tokio::test(start_paused = true)]
    async fn a_log_without_an_end_is_given_up_at_the_time_limit() {
        let began = Instant::now();
        let tail = tail_of(usize::MAX, Duration::from_secs(3)).await;
        assert_eq!((tail.bytes.len(), tail.reaches_end, began.elapsed()), (4096, false, TIME_LIMIT));
    }
}
