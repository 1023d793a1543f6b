//! `/healthz`, `/readyz` and `/metrics`.

use std::{
    io,
    net::{AddrParseError, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{Router, http::StatusCode, routing::get};
use tokio::net::TcpListener;
use tracing::{info, warn};

use crate::metrics::METRICS;

const DEFAULT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9781);

/// Addresses to try in turn. None at all is `off`.
#[derive(Clone, Debug)]
pub struct Listen(Vec<SocketAddr>);

impl std::str::FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Listen, String> {
        let wrong = |_: AddrParseError| "expected IP:PORT, :PORT or off".to_owned();
        Ok(Listen(match text.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
            // The first takes IPv4 too, but a node may have IPv6 turned off.
            Some(port) => vec![(Ipv6Addr::UNSPECIFIED, port).into(), (Ipv4Addr::UNSPECIFIED, port).into()],
            None if text == "off" => Vec::new(),
            None => vec![text.parse().map_err(wrong)?],
        }))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("cannot serve {what} on {address}: {error}. Choose another address with {flag}, or {flag} off")]
pub struct CannotListen {
    what: &'static str,
    flag: &'static str,
    address: SocketAddr,
    error: io::Error,
}

/// `flag` is the one that has given the address.
pub async fn serve(
    listen: &Listen,
    what: &'static str,
    flag: &'static str,
    routes: Router,
) -> Result<(), CannotListen> {
    let Some(&address) = listen.0.last() else { return Ok(()) };
    let listener =
        TcpListener::bind(&listen.0[..]).await.map_err(|error| CannotListen { what, flag, address, error })?;
    info!(address = %listener.local_addr().unwrap_or(address), "serving {what}");
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

/// The default address is a courtesy, so an operator that finds it taken goes on without. Requests are answered on the
/// controllers' own thread: if that hangs, so does `/healthz`.
pub async fn start(listen: Option<&Listen>, ready: Arc<AtomicBool>) -> Result<(), CannotListen> {
    let readiness = async move || match ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server\n"),
    };
    let open_metrics = [("content-type", "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    let routes = Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(async move || (open_metrics, METRICS.text())));
    match serve(listen.unwrap_or(&Listen(vec![DEFAULT])), "health and metrics", "--listen", routes).await {
        Err(error) if listen.is_none() => {
            warn!("{error}");
            Ok(())
        }
        served => served,
    }
}
