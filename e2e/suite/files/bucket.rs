//! A bucket in a real S3 server, behind a gate that a test can make misbehave.

use std::{
    net::UdpSocket,
    process::{Child, Command, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, StatusCode};
use object_store::{
    ObjectStore, ObjectStoreExt,
    aws::{AmazonS3, AmazonS3Builder},
    path::Path,
};
use tokio::{net::TcpListener, runtime::Runtime, sync::watch};

use crate::world::{World, eventually, items, text};

pub const SECRET_KEY: &str = "the-secret-key-of-the-bucket";
const ACCESS_KEY: &str = "the-access-key";
/// A request of this size is about a file, and not about a manifest.
const LARGE: usize = 1 << 20;

/// The tests share one server, with its port. It ends with them, when its standard input closes.
static SERVER: LazyLock<(u16, Child)> = LazyLock::new(|| {
    let (port, mut command) =
        (fastrand::u16(20_000..30_000), Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/s3")));
    command.arg(port.to_string()).envs([("AWS_ACCESS_KEY_ID", ACCESS_KEY), ("AWS_SECRET_ACCESS_KEY", SECRET_KEY)]);
    (port, command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
});

#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    Open,
    Down,
    /// Files are refused for want of room.
    Full,
    /// Files wait until the gate changes, and then get no further.
    Stuck,
    /// Files get a 200, and go nowhere.
    Forgetful,
    /// A download breaks after each [`LARGE`] bytes.
    Brittle,
}

struct Gatekeeper {
    gate: watch::Sender<Gate>,
    /// How many requests the gate has harmed.
    harmed: AtomicUsize,
    client: reqwest::Client,
}

pub struct Bucket {
    pub name: String,
    /// The gate's.
    endpoint: String,
    keeper: Arc<Gatekeeper>,
    /// It does not go through the gate.
    objects: AmazonS3,
    runtime: Arc<Runtime>,
}

impl Bucket {
    pub fn new(world: &World) -> Bucket {
        let (name, runtime) = (world.namespace.clone(), world.api.runtime.clone());
        let objects = AmazonS3Builder::new()
            .with_endpoint(format!("http://127.0.0.1:{}", SERVER.0))
            .with_allow_http(true)
            .with_bucket_name(&name)
            .with_access_key_id(ACCESS_KEY)
            .with_secret_access_key(SECRET_KEY);
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let keeper = Arc::new(Gatekeeper { gate: watch::Sender::new(Gate::Open), harmed: 0.into(), client });
        let listener = runtime.block_on(TcpListener::bind((address_that_pods_reach(world), 0))).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, Router::new().fallback(pass).with_state(keeper.clone())).into_future());
        let bucket = Bucket { name, endpoint, keeper, objects: objects.build().unwrap(), runtime };
        // The server makes a bucket at its first write.
        eventually("the S3 server is up", || bucket.put("somebody-elses/file", b"theirs".into()));
        bucket
    }

    /// What the operator needs to reach it.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT", self.endpoint.clone()),
            ("AWS_ALLOW_HTTP", "true".into()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
        ]
    }

    pub fn set(&self, gate: Gate) {
        self.keeper.harmed.store(0, Ordering::SeqCst);
        self.keeper.gate.send_replace(gate);
    }

    pub fn await_harm(&self) {
        eventually("a request has met the gate", || self.keeper.harmed.load(Ordering::SeqCst) > 0);
    }

    pub fn keys(&self) -> Vec<String> {
        self.runtime.block_on(self.objects.list(None).map_ok(|it| it.location.to_string()).try_collect()).unwrap()
    }

    pub fn get(&self, key: &str) -> Vec<u8> {
        self.runtime.block_on(async { self.objects.get(&key.into()).await?.bytes().await }).unwrap().into()
    }

    pub fn put(&self, key: &str, content: Vec<u8>) -> Result<(), String> {
        self.runtime.block_on(self.objects.put(&Path::from(key), content.into())).map(drop).map_err(|it| it.to_string())
    }
}

/// This machine's own, on the network of the throwaway cluster's nodes.
fn address_that_pods_reach(world: &World) -> std::net::IpAddr {
    // Another test may have made a node that has no address.
    let nodes = world.api.list("/api/v1/nodes");
    let mut addresses = nodes.iter().flat_map(|node| items(&node["status"]["addresses"]));
    let address = addresses.find(|it| it["type"] == "InternalIP").unwrap();
    // This sends nothing. It only has the kernel pick a route.
    let socket = UdpSocket::bind("0.0.0.0:0").unwrap();
    socket.connect((text(&address["address"]), 9)).unwrap();
    socket.local_addr().unwrap().ip()
}

async fn pass(State(keeper): State<Arc<Gatekeeper>>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = to_bytes(body, usize::MAX).await else { return StatusCode::BAD_REQUEST.into_response() };
    let mut changes = keeper.gate.subscribe();
    let (gate, is_a_file) = (*changes.borrow_and_update(), head.method == Method::PUT && body.len() >= LARGE);
    let harm = || keeper.harmed.fetch_add(1, Ordering::SeqCst);
    match gate {
        Gate::Down => {
            harm();
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        Gate::Full if is_a_file => {
            harm();
            // Some servers quote the request's credentials.
            let answer = format!("<Error><Code>XMinioStorageFull</Code><Message>{SECRET_KEY}</Message></Error>");
            return (StatusCode::INSUFFICIENT_STORAGE, answer).into_response();
        }
        Gate::Stuck if is_a_file => {
            harm();
            _ = changes.changed().await;
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        }
        Gate::Forgetful if is_a_file => {
            harm();
            return [("etag", "\"1\"")].into_response();
        }
        Gate::Open | Gate::Full | Gate::Stuck | Gate::Forgetful | Gate::Brittle => {}
    }
    let url = format!("http://127.0.0.1:{}{}", SERVER.0, head.uri);
    let answer = keeper.client.request(head.method, url).headers(head.headers).body(body).send().await.unwrap();
    let (status, headers, content) = (answer.status(), answer.headers().clone(), answer.bytes().await.unwrap());
    if gate != Gate::Brittle || content.len() <= LARGE {
        return (status, headers, content).into_response();
    }
    harm();
    let breaks = async {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        Err("it breaks")
    };
    let start = stream::iter([Ok(content.slice(..LARGE))]);
    (status, headers, Body::from_stream(start.chain(stream::once(breaks)))).into_response()
}
