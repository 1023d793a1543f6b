//! A TCP proxy on loopback between the operator and the API server, for breaking that connection.

use std::{future::pending, time::Duration};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
    sync::watch,
};

use super::World;

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Open,
    /// Every connection is closed, new ones too.
    Down,
    /// Connections that exist stay open and carry nothing, for good. New ones work.
    Silenced,
    /// New connections carry about 3 MB a second each way.
    Slow,
}

pub struct Proxy {
    link: watch::Sender<Link>,
}

impl Proxy {
    /// For an operator that has not been started yet.
    pub fn insert(world: &mut World) -> Proxy {
        let listener = world.api.runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let config = &mut world.operator.kubeconfig;
        let context = config.contexts.iter().find(|it| Some(&it.name) == config.current_context.as_ref()).unwrap();
        let name = context.context.as_ref().unwrap().cluster.clone();
        let cluster = config.clusters.iter_mut().find(|it| it.name == name).unwrap().cluster.as_mut().unwrap();
        let real: http::Uri =
            cluster.server.replace(format!("https://{}", listener.local_addr().unwrap())).unwrap().parse().unwrap();
        let server = (real.host().unwrap().to_owned(), real.port_u16().unwrap_or(443));
        cluster.tls_server_name.get_or_insert(server.0.clone());

        let (link, mut state) = watch::channel(Link::Open);
        world.api.runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                if *state.borrow_and_update() != Link::Down {
                    tokio::spawn(carry(client, server.clone(), state.clone()));
                }
            }
        });
        Proxy { link }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn carry(mut client: TcpStream, server: (String, u16), mut link: watch::Receiver<Link>) {
    let Ok(mut server) = TcpStream::connect(server).await else { return };
    let is_slow = *link.borrow() == Link::Slow;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let pass = async |mut from: ReadHalf<'_>, mut to: WriteHalf<'_>| {
        let mut buffer = vec![0; 32 << 10];
        while let length @ 1.. = from.read(&mut buffer).await? {
            to.write_all(&buffer[..length]).await?;
            if is_slow {
                tokio::time::sleep(Duration::from_micros(length as u64 / 3)).await;
            }
        }
        std::io::Result::Ok(())
    };
    tokio::select! {
        _ = pass(from_client, to_server) => return,
        _ = pass(from_server, to_client) => return,
        _ = link.changed() => {}
    }
    if *link.borrow() == Link::Silenced {
        pending().await
    }
}
