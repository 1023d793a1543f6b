//! One `pods/exec` stream over WebSocket.
//!
//! kube's `AttachedProcess` is not used: it cannot tell a stream that broke from one that ended, and it stops reading
//! while a write waits.

use std::{io, time::Duration};

use bytes::Bytes;
use futures::{SinkExt, StreamExt, stream::BoxStream};
use kube::{api::AttachParams, core::Status};
use tokio::{sync::mpsc, task::JoinHandle, time::timeout};
use tokio_tungstenite::tungstenite::{self, Message};

use super::{Cluster, Collection, causes::from_kube, unanswered};
use crate::api::{error::ApiError, pod::Pod};

/// The first byte of each message says which stream it belongs to.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;
const LONGEST_MESSAGE: usize = 32 << 10;
/// Load balancers drop a connection that has been quiet for a minute.
const PING_EVERY: Duration = Duration::from_secs(15);
/// The API server gives up on a kubelet after 30 s, and its word is worth waiting for.
const OPENS_WITHIN: Duration = Duration::from_secs(35);
const LAST_WRITE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Channel {
    Stdout,
    Stderr,
}

pub enum Frame {
    Output(Channel, Bytes),
    End(End),
}

#[derive(Clone, Debug)]
pub enum End {
    Exited(i32),
    /// The server or the runtime says what went wrong.
    Failed(String),
    /// The stream ended without a status.
    Broken(String),
}

/// Why not all of a command's output has been passed on.
#[derive(Debug)]
pub enum Cut {
    Stream(String),
    Sink(io::Error),
}

enum Input {
    Bytes(Bytes),
    End,
}

pub struct Exec {
    incoming: BoxStream<'static, tungstenite::Result<Message>>,
    /// Dropping it ends the writer.
    input: Option<mpsc::UnboundedSender<Input>>,
    writer: JoinHandle<()>,
    can_close_input: bool,
}

impl Exec {
    pub async fn open(
        cluster: &Cluster,
        pod: &Pod,
        container: &str,
        command: &[String],
        has_input: bool,
    ) -> Result<Exec, ApiError> {
        let params = AttachParams::default().container(container).stdin(has_input);
        let request = Collection::pods(&pod.namespace).exec(&pod.name, command, &params).build()?;
        let connection = timeout(OPENS_WITHIN, cluster.client.connect(request)).await;
        let connection = connection.map_err(|_| ApiError::unanswered(format!("no answer within {OPENS_WITHIN:?}")))?;
        let connection = connection.map_err(from_kube)?;
        let can_close_input = has_input && connection.supports_stream_close();
        let ((mut sink, incoming), (input, mut queued)) = (connection.into_stream().split(), mpsc::unbounded_channel());
        let write = async move {
            loop {
                match timeout(PING_EVERY, queued.recv()).await {
                    Err(_) => sink.send(Message::Ping(Bytes::new())).await?,
                    Ok(Some(Input::Bytes(bytes))) => {
                        for piece in bytes.chunks(LONGEST_MESSAGE) {
                            sink.send(Message::binary([&[STDIN], piece].concat())).await?;
                        }
                    }
                    Ok(Some(Input::End)) => sink.send(Message::binary(vec![CLOSE, STDIN])).await?,
                    Ok(None) => return Ok::<_, tungstenite::Error>(()),
                }
            }
        };
        // A write that fails is the reader's to report: the stream then ends for it too.
        let writer = tokio::spawn(async { _ = write.await });
        Ok(Exec { incoming: incoming.boxed(), input: Some(input), writer, can_close_input })
    }

    /// It returns at once. The bytes are sent as the process reads them.
    pub fn write(&self, bytes: impl Into<Bytes>) {
        _ = self.input.as_ref().map(|input| input.send(Input::Bytes(bytes.into())));
    }

    /// Returns what writes these bytes later, if the stream is still open then.
    pub fn write_later(&self, bytes: &'static str) -> impl Fn() + use<> {
        let input = self.input.as_ref().map(mpsc::UnboundedSender::downgrade);
        move || _ = input.as_ref().and_then(|it| it.upgrade()).map(|input| input.send(Input::Bytes(bytes.into())))
    }

    /// Version 4 of the stream protocol has no way to end standard input and keep the connection.
    pub fn can_close_input(&self) -> bool {
        self.can_close_input
    }

    /// Does nothing where that cannot be done. The connection is still kept alive afterwards.
    pub fn close_input(&mut self) {
        if std::mem::take(&mut self.can_close_input) {
            _ = self.input.as_ref().map(|input| input.send(Input::End));
        }
    }

    /// Closes standard input, and then the connection.
    pub async fn close(mut self) {
        self.close_input();
        self.input = None;
        _ = timeout(LAST_WRITE, &mut self.writer).await;
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Frame {
        loop {
            let message = match self.incoming.next().await {
                Some(Ok(Message::Binary(message))) if message.len() > 1 => message,
                None | Some(Ok(Message::Close(_))) => {
                    return Frame::End(End::Broken("the connection was closed".into()));
                }
                Some(Err(error)) => return Frame::End(End::Broken(unanswered(&error).message)),
                Some(Ok(_)) => continue,
            };
            match message[0] {
                STDOUT => return Frame::Output(Channel::Stdout, message.slice(1..)),
                STDERR => return Frame::Output(Channel::Stderr, message.slice(1..)),
                STATUS => return Frame::End(end(&serde_json::from_slice(&message[1..]).unwrap_or_default())),
                _ => {}
            }
        }
    }
}

impl Drop for Exec {
    fn drop(&mut self) {
        self.writer.abort();
    }
}

fn end(status: &Status) -> End {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    match causes.find(|cause| cause.reason == "ExitCode").and_then(|cause| cause.message.parse().ok()) {
        Some(code) => End::Exited(code),
        None if status.is_success() => End::Exited(0),
        None => End::Failed(status.message.clone()),
    }
}
