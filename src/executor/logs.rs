//! Fetches the end of a container's log in bounded memory and time.
//!
//! The log API has no tail by bytes. So this asks for a few lines, and for more until it has enough or all.

use std::{collections::VecDeque, time::Duration};

use http_body_util::BodyExt;
use k8s_openapi::jiff::Timestamp;
use kube::{api::LogParams, client::Body};
use tokio::time::{Instant, timeout_at};

use super::{Cluster, Collection, Request, unanswered};
use crate::{
    api::{error::ApiError, page::ROTATED},
    planner::LogTail,
};

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The kubelet sends a log line by line, so a long tail of short lines gets the time limit again for each this many bytes.
const BYTES_IN_TIME: usize = 256 << 10;
const MOST_TIME_LIMITS: usize = 6;
const MOST_BYTES_READ: usize = 64 << 20;
/// The kubelet counts each piece of a long line as a line. Runtimes split a line at 8 or 16 KiB.
const SMALLEST_PIECE: usize = 1024;
const END_NOT_REACHED: &str = "the end of the log was not reached in time; this is an earlier part";

/// The kubelet has sent its 200 by the time that it reads the log, so it puts an error where the log's next line would
/// be. Only the text tells such an error from the log, and these are how they begin.
const COMPLAINTS: [&str; 9] = [
    "unable to retrieve container logs for ",
    "failed to try resolving symlinks in path ",
    "failed to open log file ",
    "failed to read log file ",
    "failed to tail ",
    "failed to get parse function",
    "failed to create fsnotify watcher",
    "failed to watch file ",
    "rpc error: code = ",
];
/// This many bytes hold any of those errors.
pub const COMPLAINT_BYTES: usize = 1024;

/// The log of one container.
pub struct ContainerLog<'a> {
    pub namespace: &'a str,
    pub pod: &'a str,
    pub container: &'a str,
}

impl ContainerLog<'_> {
    pub fn request(&self, params: LogParams) -> Request {
        Collection::pods(self.namespace).logs(self.pod, &LogParams { container: Some(self.container.into()), ..params })
    }
}

/// `first_line` is what [`first_line`] gave while the command ran.
pub async fn tail(
    cluster: &Cluster,
    log: &ContainerLog<'_>,
    tail_bytes: usize,
    first_line: Option<Timestamp>,
) -> Result<LogTail, ApiError> {
    let allowed = TIME_LIMIT * (1 + tail_bytes / BYTES_IN_TIME).min(MOST_TIME_LIMITS) as u32;
    let deadline = Instant::now() + allowed;
    let mut lines = (tail_bytes / 32).max(8);
    let (mut tail, mut read) = last_lines(cluster, log, lines, tail_bytes, deadline).await?;
    while tail.cut && tail.flaw.is_none() && read <= tail_bytes {
        lines *= 8;
        match last_lines(cluster, log, lines, tail_bytes, deadline).await {
            Ok(longer) if longer.0.flaw.is_none() => (tail, read) = longer,
            // A shorter end is better than none, or than the middle.
            _ => break,
        }
    }
    if first_line.is_some() && tail.flaw.is_none() {
        tail.flaw = match self::first_line(cluster, log).await {
            Ok(now) => (now != first_line).then_some(ROTATED),
            Err(_) => Some("could not tell whether the kubelet has rotated the log's start away"),
        };
    }
    Ok(tail)
}

/// When the first line that the log still has was written. None if it is empty.
pub async fn first_line(cluster: &Cluster, log: &ContainerLog<'_>) -> Result<Option<Timestamp>, ApiError> {
    let params = LogParams { timestamps: true, limit_bytes: Some(64), ..LogParams::default() };
    let start = start_of(cluster, log.request(params)).await?;
    match dated(&start) {
        None if !start.is_empty() => Err(ApiError::unanswered(start)),
        line => Ok(line.map(|(time, _)| time)),
    }
}

/// The error is the kubelet's, if that is what these last bytes of its answer are. A command can print the same words,
/// but only the log's own lines come with a time.
pub async fn check_end(cluster: &Cluster, log: &ContainerLog<'_>, end: &[u8]) -> Result<(), ApiError> {
    let end = String::from_utf8_lossy(&end[end.len().saturating_sub(COMPLAINT_BYTES)..]);
    let last_line = end.lines().next_back().unwrap_or_default();
    if !COMPLAINTS.iter().any(|complaint| last_line.starts_with(complaint)) {
        return Ok(());
    }
    let params = LogParams { timestamps: true, tail_lines: Some(1), ..LogParams::default() };
    let again = start_of(cluster, log.request(params)).await.unwrap_or_default();
    match dated(&again).is_some_and(|(_, line)| line.starts_with(last_line)) {
        true => Ok(()),
        false => Err(ApiError::unanswered(last_line)),
    }
}

fn dated(line: &str) -> Option<(Timestamp, &str)> {
    let (time, rest) = line.split_once(' ')?;
    Some((time.parse().ok()?, rest))
}

async fn start_of(cluster: &Cluster, request: Request) -> Result<String, ApiError> {
    let deadline = Instant::now() + TIME_LIMIT;
    let (mut body, mut start) = (open(cluster, request, deadline).await?, Vec::new());
    while start.len() < 2 * COMPLAINT_BYTES
        && let Some(frame) = timeout_at(deadline, body.frame()).await.map_err(|_| too_slow())?
    {
        start.extend(frame.map_err(|error| unanswered(&error))?.into_data().unwrap_or_default());
    }
    Ok(String::from_utf8_lossy(&start).into())
}

async fn open(cluster: &Cluster, request: Request, deadline: Instant) -> Result<Body, ApiError> {
    timeout_at(deadline, cluster.open(request)).await.map_err(|_| too_slow())?
}

fn too_slow() -> ApiError {
    ApiError::unanswered("the log did not come in time")
}

/// Also returns the number of bytes that were read.
async fn last_lines(
    cluster: &Cluster,
    log: &ContainerLog<'_>,
    lines: usize,
    tail_bytes: usize,
    deadline: Instant,
) -> Result<(LogTail, usize), ApiError> {
    let params =
        LogParams { tail_lines: Some(lines as i64), limit_bytes: Some(MOST_BYTES_READ as i64), ..LogParams::default() };
    let mut body = open(cluster, log.request(params), deadline).await?;
    let (mut end, mut read, mut newlines) = (VecDeque::new(), 0, 0);
    let most = COMPLAINT_BYTES.max(tail_bytes + 1);
    let reaches_end = loop {
        let Ok(frame) = timeout_at(deadline, body.frame()).await else { break false };
        let Some(frame) = frame else { break read < MOST_BYTES_READ };
        let data = frame.map_err(|error| unanswered(&error))?.into_data().unwrap_or_default();
        let useful = &data[data.len().saturating_sub(most)..];
        read += data.len();
        newlines += useful.iter().filter(|byte| **byte == b'\n').count();
        end.drain(..(end.len() + useful.len()).saturating_sub(most));
        end.extend(useful);
        if Instant::now() >= deadline {
            break false;
        }
    };
    check_end(cluster, log, end.make_contiguous()).await?;
    end.drain(..end.len().saturating_sub(tail_bytes + 1));
    let is_all = reaches_end && read <= tail_bytes && newlines + read / SMALLEST_PIECE + 1 < lines;
    Ok((LogTail { bytes: end.into(), cut: !is_all, flaw: (!reaches_end).then_some(END_NOT_REACHED) }, read))
}

#[cfg(test)]
mod tests {
    use std::{convert::Infallible, sync::Arc};

    use bytes::Bytes;
    use futures::{StreamExt, stream};
    use http_body_util::StreamBody;

    use super::*;
    use crate::executor::RequestLimits;

    const LOG: ContainerLog = ContainerLog { namespace: "ns", pod: "web", container: "a" };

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
        let cluster = Cluster::new(dial, Arc::new(Default::default), RequestLimits::default()).unwrap();
        tail(&cluster, &LOG, 4096, None).await.unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn a_gibibyte_in_one_line_leaves_only_its_tail() {
        let tail = tail_of(1024, Duration::ZERO).await;
        assert!(tail.bytes.len() == 4097 && tail.bytes.capacity() <= 8194 && tail.cut);
    }

    #[tokio::test]
    async fn a_short_end_is_kept_when_asking_for_more_fails() {
        let serve = |request: http::Request<_>| async move {
            let code = if request.uri().to_string().contains("tailLines=128&") { 200 } else { 503 };
            http::Response::builder().status(code).body(kube::client::Body::from(vec![b'\n'; 128]))
        };
        let dial = move || Ok(kube::Client::new(tower::service_fn(serve), "ns"));
        let cluster = Cluster::new(dial, Arc::new(Default::default), RequestLimits::default()).unwrap();
        let tail = tail(&cluster, &LOG, 4096, None).await.unwrap();
        assert_eq!((tail.bytes.len(), tail.cut, tail.flaw), (128, true, None));
    }

    #[tokio::test(start_paused = true)]
    async fn a_log_without_an_end_is_given_up_at_the_time_limit() {
        let began = Instant::now();
        let tail = tail_of(usize::MAX, Duration::from_secs(3)).await;
        assert_eq!((tail.bytes.len(), tail.flaw, began.elapsed()), (4097, Some(END_NOT_REACHED), TIME_LIMIT));
    }

    /// From a kubelet that gives these two answers: without timestamps, and with.
    async fn tail_from(
        plain: &'static str,
        dated: &'static str,
        first_line: Option<&str>,
    ) -> Result<LogTail, ApiError> {
        let serve = move |request: http::Request<_>| async move {
            let text = if request.uri().to_string().contains("timestamps=true") { dated } else { plain };
            http::Response::builder().body(Body::from(text.as_bytes().to_vec()))
        };
        let dial = move || Ok(kube::Client::new(tower::service_fn(serve), "ns"));
        let cluster = Cluster::new(dial, Arc::new(Default::default), RequestLimits::default()).unwrap();
        tail(&cluster, &LOG, 16, first_line.map(|time| time.parse().unwrap())).await
    }

    #[tokio::test]
    async fn the_kubelets_error_is_no_log_unless_the_command_printed_it() {
        let error = "unable to retrieve container logs for containerd://0123";
        assert_eq!(tail_from(error, error, None).await.unwrap_err().message, error);
        assert!(tail_from("one\nfailed to read log file \"0.log\"", "2026-01-01T00:00:00Z two\n", None).await.is_err());
        let printed = "2026-01-01T00:00:00.5Z unable to retrieve container logs for containerd://0123";
        assert!(tail_from(error, printed, None).await.is_ok());
    }

    #[tokio::test]
    async fn a_log_whose_first_line_has_changed_was_rotated() {
        let first = "2026-01-01T00:00:00.123456789Z";
        for (dated, flaw) in [
            ("2026-01-01T00:00:00.123456789Z end\n", None),
            ("2026-01-01T00:00:12.000000000Z end\n", Some(ROTATED)),
            ("", Some(ROTATED)),
        ] {
            assert_eq!(tail_from("end\n", dated, Some(first)).await.unwrap().flaw, flaw, "{dated}");
        }
    }
}
