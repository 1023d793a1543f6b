//! One cluster of those that are asked, and the pods that match there.

use std::{
    cell::RefCell,
    collections::HashSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use serde::de::IgnoredAny;
use tokio::time::timeout;

use super::app_watch::AppWatch;
use crate::{
    api::{recipe::Approved, spec::Spec},
    executor::{Cluster, Request},
    index::PodSelection,
    plugin::{
        choice::{matches::Matches, selection},
        connection::ConnectionFlags,
        display::report::Unreachable,
        failure::{Result, cannot, trying_to},
        flags::pods::PodFlags,
        plan::Plan,
        session::Session,
    },
};

/// The limits are for all clusters together, so nothing starts until each has answered or has had this long to.
const ANSWERS_WITHIN: Duration = Duration::from_secs(5);

pub struct Site {
    pub session: Session,
    /// It is for `pods/exec`, and lets a stream be quiet for any time.
    pub streams: Cluster,
    /// Empty if it is the only one.
    pub context: String,
    /// Selects the pods that match.
    pub choice: Spec,
    pub listed: Instant,
    pub apps: AppWatch,
    /// The namespaces in which we have been let into a pod.
    pub admitted: RefCell<HashSet<Arc<str>>>,
    /// Why its API server has been given up on, if it has.
    pub lost: RefCell<Option<String>>,
}

/// What decides which pods match.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub plan: &'a Plan,
    pub flags: &'a PodFlags,
    pub recipe: Option<&'a Approved>,
}

/// `session` leads to the cluster if there is only one. Any trouble with that is an error.
pub async fn open_all(
    connection: &ConnectionFlags,
    session: Option<Session>,
    choice: Choice<'_>,
) -> Result<(Vec<(Site, Matches)>, Vec<Unreachable>)> {
    if let Some(session) = session {
        return Ok((vec![list(session, connection, "", choice).await?], Vec::new()));
    }
    let open = async |context: &String| {
        let connection = &connection.only(context);
        let patience = connection.limits().request_timeout.unwrap_or(ANSWERS_WITHIN);
        let late = |_| cannot(format!("no answer within {patience:?}; --request-timeout gives it, or a login, longer"));
        let session = timeout(patience, reach(connection)).await.map_err(late)??;
        list(session, connection, context, choice).await
    };
    let (mut sites, mut unreachable) = (Vec::new(), Vec::new());
    for (context, opened) in connection.contexts.iter().zip(join_all(connection.contexts.iter().map(open)).await) {
        match opened {
            Ok(site) => sites.push(site),
            Err(failure) => {
                let message = if failure.message.is_empty() { "kubectl has said why".into() } else { failure.message };
                unreachable.push(Unreachable { context: context.clone(), message });
            }
        }
    }
    Ok((sites, unreachable))
}

async fn reach(connection: &ConnectionFlags) -> Result<Session> {
    let session = Session::open(connection).await?;
    let answer = session.cluster.call::<IgnoredAny>(Request::groups()).await;
    answer.map_err(trying_to(&format!("use the cluster at {}", session.connection.server))).map(|_| session)
}

async fn list(
    mut session: Session,
    connection: &ConnectionFlags,
    context: &str,
    Choice { plan, flags, recipe }: Choice<'_>,
) -> Result<(Site, Matches)> {
    selection::refuse_a_narrowed_count(&plan.pods, flags.workload.as_ref(), &plan.limits)?;
    let pods = selection::complete(&mut session, plan, flags.workload.as_ref()).await?;
    let matches = Matches::list(&session, &pods, recipe, flags.comparisons()).await?;
    let (listed, streams) = (Instant::now(), session.connection.cluster_for_streams(connection).await?);
    let selection = PodSelection::of(session.scope(), &matches.spec);
    let apps = AppWatch::start(session.cluster.clone(), selection, matches.version.clone(), &matches.pods);
    let (admitted, lost) = Default::default();
    Ok((
        Site { session, streams, context: context.into(), choice: matches.spec.clone(), listed, apps, admitted, lost },
        matches,
    ))
}
