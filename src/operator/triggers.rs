//! The flags for triggers, and what the operator starts for them.

use std::path::PathBuf;

use futures::channel::mpsc;

use super::{
    http::{self, CannotListen, Listen},
    options::Options,
};
use crate::{
    api::trigger::TriggerLimits,
    controllers::triggers::{
        TriggerController,
        alerts::{Inbox, Webhook},
    },
    executor::{Cluster, Event},
    planner::trigger::TriggerSettings,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Triggers")]
pub struct TriggerFlags {
    /// Leave EphemeralJobTriggers alone
    #[arg(long)]
    no_triggers: bool,
    /// The shortest cooldownSeconds that a trigger gets
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    trigger_min_cooldown: u32,
    /// The highest perPod that a trigger gets
    #[arg(long, value_name = "COUNT", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    trigger_max_per_pod: u32,
    /// The highest perHour that a trigger gets
    #[arg(long, value_name = "COUNT", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    trigger_max_per_hour: u32,
    /// Take Alertmanager's webhook, with the bearer token that is in this file
    #[arg(long, value_name = "FILE", conflicts_with = "no_triggers")]
    alerts_token_file: Option<PathBuf>,
    /// Where to serve that webhook, at /alerts: IP:PORT or :PORT
    #[arg(long, value_name = "ADDRESS", default_value = ":8082")]
    alerts_listen: Listen,
}

/// What the leader needs to fire triggers.
#[derive(Clone)]
pub struct Triggers {
    caps: TriggerLimits,
    /// None if the operator takes no alerts.
    inbox: Option<Inbox>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoAlerts {
    #[error("--alerts-token-file: {0}")]
    Token(String),
    #[error(transparent)]
    CannotListen(#[from] CannotListen),
}

impl TriggerFlags {
    /// Starts to serve the webhook, which a standby does too.
    pub async fn start(&self) -> Result<Option<Triggers>, NoAlerts> {
        let mut inbox = None;
        if let Some(token_file) = self.alerts_token_file.clone() {
            let webhook = Webhook { token_file, inbox: inbox.insert(Inbox::default()).clone() };
            webhook.token().await.map_err(NoAlerts::Token)?;
            http::serve(&self.alerts_listen, "alerts", "--alerts-listen", webhook.routes()).await?;
        }
        let caps = TriggerLimits {
            cooldown_seconds: self.trigger_min_cooldown,
            per_pod: self.trigger_max_per_pod,
            per_hour: self.trigger_max_per_hour,
        };
        Ok((!self.no_triggers).then_some(Triggers { caps, inbox }))
    }
}

impl Triggers {
    /// Runs the controller for ever.
    pub fn run(
        self,
        cluster: &Cluster,
        options: &Options,
        instance: String,
        has_store: bool,
        events: mpsc::Sender<Event>,
    ) -> impl Future<Output = ()> + use<> {
        let (group, takes_alerts) = (options.api_group, self.inbox.is_some());
        let settings = TriggerSettings { instance, group, caps: self.caps, has_store, takes_alerts };
        TriggerController::new(cluster, settings, events).run(options.scopes(), self.inbox.unwrap_or_default())
    }
}
