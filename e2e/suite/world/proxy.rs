//! A TCP proxy on loopback between the operator and the API server, for breaking that connection.

use std::future::pending;

use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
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
    tokio::select! {
        _ = copy_bidirectional(&mut client, &mut server) => return,
        _ = link.changed() => {}
    }
    if *link.borrow() == Link::Silenced {
        pending().await
    }
}
