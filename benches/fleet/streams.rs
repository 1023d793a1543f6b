//! `exec` over more pods than a node holds. A proxy before the API server stands in for the kubelets' streams.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::{Router, body::Body, extract::Request, response::Response};
use futures::{SinkExt, StreamExt};
use http::header::{CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_PROTOCOL, UPGRADE};
use hyper_util::rt::TokioIo;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Message, handshake::derive_accept_key, protocol::Role},
};

use crate::{
    Report,
    cluster::Cluster,
    meters::{measure, plugin},
};

/// What the command prints in the pod of that name.
type Output = fn(&str) -> String;

/// Answers as a container would in which a command runs under the plugin's wrapper.
async fn container(request: Request, output: Output) {
    let pod = request.uri().path().rsplit('/').nth(1).unwrap().to_owned();
    let connection = TokioIo::new(hyper::upgrade::on(request).await.unwrap());
    let mut socket = WebSocketStream::from_raw_socket(connection, Role::Server, None).await;
    let _scripts = socket.next().await;
    for greeting in ["\x02ejob: ready\n", "\x01ejob: ready\n"] {
        socket.send(Message::binary(greeting)).await.unwrap();
    }
    let mark = socket.next().await.unwrap().unwrap().into_data();
    let trailer = format!("\x1f{} 0\n", str::from_utf8(&mark[1..]).unwrap().trim());
    for part in (output(&pod) + &trailer).as_bytes().chunks(32 << 10) {
        socket.send(Message::binary([b"\x01", part].concat())).await.unwrap();
    }
    socket.send(Message::binary(format!("\x02{trailer}"))).await.unwrap();
    socket.next().await;
}

async fn serve(cluster: Cluster, request: Request, output: Output) -> Response {
    let Some(key) = request.headers().get(SEC_WEBSOCKET_KEY) else {
        let (mut head, body) = request.into_parts();
        head.headers.remove(http::header::HOST);
        head.headers.remove(http::header::ACCEPT_ENCODING);
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        return cluster.client.send(Request::from_parts(head, body.into())).await.unwrap().map(Body::new);
    };
    let response = Response::builder()
        .status(101)
        .header(CONNECTION, "Upgrade")
        .header(UPGRADE, "websocket")
        .header(SEC_WEBSOCKET_ACCEPT, derive_accept_key(key.as_bytes()))
        .header(SEC_WEBSOCKET_PROTOCOL, "v5.channel.k8s.io");
    tokio::spawn(container(request, output));
    response.body(Body::empty()).unwrap()
}

pub struct Proxy {
    /// The plugin's flag for going through it.
    pub flag: String,
    requests: Arc<AtomicUsize>,
    _task: JoinSet<std::io::Result<()>>,
}

impl Proxy {
    /// Its containers answer as `hostname` would.
    pub async fn start(cluster: &Cluster) -> Proxy {
        Proxy::answering(cluster, |pod| format!("{pod}\n")).await
    }

    pub async fn answering(cluster: &Cluster, output: Output) -> Proxy {
        let (listener, requests) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<AtomicUsize>::default());
        let flag = format!("--server http://{}", listener.local_addr().unwrap());
        let (cluster, count, mut task) = (cluster.clone(), requests.clone(), JoinSet::new());
        let router = Router::new().fallback(move |request| {
            count.fetch_add(1, Ordering::Relaxed);
            serve(cluster.clone(), request, output)
        });
        let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        task.spawn(axum::serve(listener, router).into_future());
        Proxy { flag, requests, _task: task }
    }

    /// How many have come since the last call.
    pub fn take_requests(&self) -> usize {
        self.requests.swap(0, Ordering::Relaxed)
    }
}

pub async fn scale(cluster: &Cluster, report: &mut Report) {
    let proxy = Proxy::start(cluster).await;
    let cost = async |pods: usize| {
        cluster.pods(&format!("fleet-{pods}"), pods).await;
        let words = format!("exec {} -n fleet-{pods} -l app=web -- hostname", proxy.flag);
        let usage = measure(plugin(&words)).await;
        assert_eq!(usage.out.lines().filter(|line| line.starts_with("    web-")).count(), pods);
        let [cpu, time] = [usage.cpu, usage.seconds].map(|seconds| 1000.0 * seconds / pods as f64);
        (cpu, time, usage.peak_mib)
    };
    let (small, large) = (cost(1000).await, cost(10_000).await);
    for (what, large, small) in [("CPU", large.0, small.0), ("time", large.1, small.1)] {
        let what = format!("exec over 10,000 pods, {what} a pod / 1,000 pods");
        report.at_most(&what, large / small, 1.3, format_args!("{large:.2}/{small:.2} ms"));
    }
    report.at_most("exec over 10,000 pods, MiB", large.2, 100.0, "peak RSS");
}
