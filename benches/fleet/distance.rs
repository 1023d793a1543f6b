//! `exec` from a laptop: a proxy on loopback holds back all that goes to and from the API server.

use std::time::Duration;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{OwnedReadHalf, OwnedWriteHalf},
    },
    runtime::Builder,
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

pub const ROUND_TRIP: Duration = Duration::from_millis(50);

/// Returns the flag by which kubectl and the plugin go through it. It has a thread of its own, for as long as the benchmark runs.
pub fn start() -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let flag = format!("--server https://{}", listener.local_addr().unwrap());
    listener.set_nonblocking(true).unwrap();
    let serve = async move {
        let listener = TcpListener::from_std(listener).unwrap();
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(connect(client));
        }
    };
    std::thread::spawn(move || Builder::new_current_thread().enable_all().build().unwrap().block_on(serve));
    flag
}

async fn connect(client: TcpStream) {
    // This stands for TCP's own handshake.
    sleep(ROUND_TRIP).await;
    let server = TcpStream::connect("127.0.0.1:443").await.unwrap();
    let [(from_client, to_client), (from_server, to_server)] = [client, server].map(|stream| {
        stream.set_nodelay(true).unwrap();
        stream.into_split()
    });
    tokio::join!(carry(from_client, to_server), carry(from_server, to_client));
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf) {
    let (sender, mut on_the_way) = mpsc::unbounded_channel();
    let take = async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            _ = sender.send((Instant::now() + ROUND_TRIP / 2, buffer[..length].to_vec()));
        }
    };
    let deliver = async move {
        while let Some((due, bytes)) = on_the_way.recv().await {
            sleep_until(due).await;
            _ = to.write_all(&bytes).await;
        }
    };
    tokio::join!(take, deliver);
}
