//! Alertmanager's webhook.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::{
    Router,
    body::to_bytes,
    extract::{Request, State},
    http::{StatusCode, header},
    routing::post,
};
use futures::channel::{mpsc, oneshot};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;
use tokio::time::timeout;
use tracing::warn;

use crate::{metrics::METRICS, planner::trigger::Alert, text::sha256};

const MOST_BYTES: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(10);
const QUEUE: usize = 16;

/// Once all that the alerts have caused is in the triggers' statuses, `stored` gets how often one has matched a trigger.
pub struct Delivery {
    pub alerts: Vec<Alert>,
    pub stored: oneshot::Sender<usize>,
}

/// The way from the webhook, which every replica serves, to the controller, which only the leader runs.
#[derive(Clone, Default)]
pub struct Inbox(Arc<Mutex<Option<mpsc::Sender<Delivery>>>>);

impl Inbox {
    pub fn open(&self) -> mpsc::Receiver<Delivery> {
        let (sender, receiver) = mpsc::channel(QUEUE);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(sender);
        receiver
    }

    /// None unless a leader has taken the alerts.
    async fn deliver(&self, alerts: Vec<Alert>) -> Option<usize> {
        let (stored, is_stored) = oneshot::channel();
        self.0.lock().unwrap_or_else(PoisonError::into_inner).as_mut()?.try_send(Delivery { alerts, stored }).ok()?;
        timeout(PATIENCE, is_stored).await.ok()?.ok()
    }
}

#[derive(Clone)]
pub struct Webhook {
    /// It is read for each request, so that a changed Secret needs no restart.
    pub token_file: PathBuf,
    pub inbox: Inbox,
}

#[derive(Deserialize)]
struct Notification {
    alerts: Vec<WireAlert>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireAlert {
    status: String,
    labels: Labels,
    starts_at: Time,
}

#[derive(Deserialize)]
struct Labels {
    alertname: Option<String>,
    namespace: Option<String>,
    pod: Option<String>,
    container: Option<String>,
}

impl WireAlert {
    fn firing_for_a_pod(self) -> Option<Alert> {
        let Labels { alertname, namespace, pod, container } = self.labels;
        let alert = Alert { name: alertname?, namespace: namespace?, pod: pod?, container, started: self.starts_at.0 };
        (self.status == "firing").then_some(alert)
    }
}

impl Webhook {
    pub fn routes(self) -> Router {
        let answer = async |State(webhook): State<Webhook>, request: Request| {
            let (code, text) = match webhook.take(request).await {
                Ok(matches) => {
                    (StatusCode::OK, format!("alerts that match a trigger and one of its pods: {matches}\n"))
                }
                Err((code, why)) => (code, why.into()),
            };
            METRICS.alerts_answered(code.as_u16());
            // On a new connection, Alertmanager's next attempt may reach another replica.
            (code, [(header::CONNECTION, "close")], text)
        };
        Router::new().route("/alerts", post(answer)).with_state(self)
    }

    pub async fn token(&self) -> Result<String, String> {
        let token = tokio::fs::read_to_string(&self.token_file).await.map_err(|error| error.to_string())?;
        Some(token.trim().to_owned()).filter(|it| !it.is_empty()).ok_or("the file is empty".into())
    }

    /// Alertmanager tries again after a 503, and not after a 4xx.
    async fn take(&self, request: Request) -> Result<usize, (StatusCode, &'static str)> {
        let Ok(token) = self.token().await.inspect_err(|why| warn!("cannot read the token for alerts: {why}")) else {
            return Err((StatusCode::SERVICE_UNAVAILABLE, "the operator cannot read its token\n"));
        };
        let given =
            request.headers().get(header::AUTHORIZATION).and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
        // The time that comparing two hashes takes tells nothing of the token.
        if given.map(sha256) != Some(sha256(token)) {
            return Err((StatusCode::UNAUTHORIZED, "the bearer token is missing or wrong\n"));
        }
        let Ok(Ok(body)) = timeout(PATIENCE, to_bytes(request.into_body(), MOST_BYTES)).await else {
            return Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                "a body has at most 1 MiB, and 10 s to arrive; set max_alerts\n",
            ));
        };
        let Ok(Notification { alerts }) = serde_json::from_slice(&body) else {
            return Err((StatusCode::BAD_REQUEST, "the body is not what Alertmanager's webhook sends\n"));
        };
        let matches = self.inbox.deliver(alerts.into_iter().filter_map(WireAlert::firing_for_a_pod).collect()).await;
        matches.ok_or((
            StatusCode::SERVICE_UNAVAILABLE,
            "this replica does not lead, or a trigger for these alerts is not Ready; try again\n",
        ))
    }
}
