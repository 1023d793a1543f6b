//! Everything between an operator and the server, and all that goes wrong there.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use bytes::Bytes;
use fastrand::Rng;
use futures::{Stream, StreamExt, stream};
use http::{Method, Request, Response};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use kube::{Client, client::Body};
use tokio::{
    sync::Notify,
    time::{Instant, sleep, sleep_until, timeout_at},
};
use tower::BoxError;

use crate::{
    kubelet,
    outage::{Begun, Purpose},
    server::{Call, Reply, Server, status_json},
    world::{World, millis},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answered with this status, and not applied.
    Reject(u16),
    /// Refused for want of an RBAC right.
    Forbid,
    /// The connection breaks before the request arrives.
    Refuse,
    /// Neither applied nor answered.
    Swallow,
    /// Applied, and then the connection breaks.
    LoseAnswer,
    /// Applied, and answered with a 500.
    FailAfter,
    /// Applied, and never answered.
    HangAfter,
    /// The connection breaks, and the request is applied this much later.
    Straggle(Duration),
    /// Applied and answered this much later.
    Delay(Duration),
    /// Applied, and the operator is killed before it hears.
    CrashAfter,
}

#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Of a hundred calls, how many go wrong; and of a hundred watch events.
    pub call_percent: u32,
    pub watch_percent: u32,
    /// This call, counted from 0, meets this fault.
    pub planned: Option<(usize, Fault)>,
    /// Every request takes this long each way. Without it the dice decide.
    pub latency: Option<Duration>,
    pub outages: Vec<Begun>,
    /// Every call so far.
    pub calls: Vec<Sent>,
    pub crash: Arc<Notify>,
}

#[derive(Clone, Debug)]
pub struct Sent {
    /// Counted from the start of the run.
    pub at: Duration,
    pub operator: usize,
    pub purpose: Purpose,
    pub name: String,
    pub is_write: bool,
}

impl Faults {
    fn lasting(&self, now: Duration, operator: usize, call: &Call) -> Option<Fault> {
        self.outages.iter().find(|it| now < it.ends && it.hits(operator, call)).map(|it| it.outage.fault)
    }

    fn draw(&mut self, now: Duration, operator: usize, call: &Call, rng: &mut Rng) -> Option<Fault> {
        let write = call.method != Method::GET;
        self.calls.push(Sent {
            at: now,
            operator,
            purpose: Purpose::of(call),
            name: call.name.clone(),
            is_write: write,
        });
        if let Some((number, fault)) = self.planned {
            return (number + 1 == self.calls.len()).then_some(fault);
        }
        if let Some(fault) = self.lasting(now, operator, call) {
            return Some(fault);
        }
        // The server gives a request up after 14 s.
        let late = millis(rng.u64(1..14_000));
        (rng.u32(..100) < self.call_percent).then(|| match rng.u32(..13) {
            0 if write => Fault::Reject(409),
            0 | 1 => Fault::Reject(429),
            2 => Fault::Reject(500),
            3 => Fault::Reject(503),
            4 => Fault::Reject(401),
            5 => Fault::Refuse,
            6 => Fault::Swallow,
            7 => Fault::LoseAnswer,
            8 => Fault::FailAfter,
            9 => Fault::HangAfter,
            10 => Fault::Straggle(late),
            11 => Fault::Delay(late),
            _ => Fault::CrashAfter,
        })
    }
}

type Answer = Result<Response<UnsyncBoxBody<Bytes, Infallible>>, BoxError>;

pub fn client(world: &World, operator: usize) -> Client {
    let world = world.clone();
    Client::new(tower::service_fn(move |request| carry(world.clone(), operator, request)), "ns")
}

async fn carry(world: World, operator: usize, request: Request<Body>) -> Answer {
    let (head, body) = request.into_parts();
    let call = Call::parse(&head, &body.collect_bytes().await?);
    let (fault, latency) = world.step(|state| {
        state.referee.sent(operator, &call, &state.server);
        let fault = state.faults.draw(world.elapsed(), operator, &call, &mut state.rng);
        (fault, state.faults.latency.unwrap_or_else(|| millis(state.rng.u64(1..40))))
    });
    world.note(|| format!("operator {operator}: {} {} {fault:?}", head.method, head.uri));
    let delay = match fault {
        Some(Fault::Straggle(late) | Fault::Delay(late)) => late,
        _ => latency,
    };
    // To its sender, a straggler has failed long before it arrives.
    let straggles = matches!(fault, Some(Fault::Straggle(_)));
    if straggles {
        world.step(|state| state.referee.failed(&call, fault));
    }
    let watched = call.is_watch().then(|| watch(&world, operator, &call));
    let applies =
        !matches!(fault, Some(Fault::Reject(_) | Fault::Forbid | Fault::Refuse | Fault::Swallow)) && watched.is_none();
    // A task of its own: a request that has left is applied even if its sender dies.
    let server = world.clone();
    let reply = tokio::spawn(async move {
        sleep(delay).await;
        server.step(|state| {
            let reply = applies.then(|| match kubelet::refuses(&state.server, &call) {
                true => Err(403),
                false if call.subresource == "log" => kubelet::log(&state.server, &call),
                false => state.server.handle(&call),
            });
            state.referee.arrived(operator, &call, reply.as_ref());
            let has_failed = matches!(reply, Some(Err(_))) || !matches!(fault, None | Some(Fault::Delay(_)));
            if has_failed && !straggles {
                state.referee.failed(&call, fault);
            }
            if fault == Some(Fault::CrashAfter) {
                state.faults.crash.notify_one();
            }
            reply
        })
    });
    if straggles {
        return Err("connection reset".into());
    }
    let reply = reply.await?;
    sleep(latency).await;
    match (fault, watched) {
        (Some(Fault::Reject(code)), _) => respond(Err(code)),
        (Some(Fault::Forbid), _) => forbid(),
        (Some(Fault::FailAfter), _) => respond(Err(500)),
        (Some(Fault::Refuse | Fault::LoseAnswer), _) => Err("connection reset".into()),
        (Some(Fault::Swallow | Fault::HangAfter), _) => pending().await,
        (_, Some(events)) => {
            Ok(Response::new(StreamBody::new(events.map(|line| Ok(Frame::data(line)))).boxed_unsync()))
        }
        (_, None) => respond(reply.expect("it was applied")),
    }
}

fn respond(reply: Reply) -> Answer {
    let response = match &reply {
        Ok(_) => Response::builder(),
        Err(429) => Response::builder().status(429).header("retry-after", "2"),
        Err(code) => Response::builder().status(*code),
    };
    Ok(response.body(Full::from(reply.unwrap_or_else(|code| status_json(code).to_string())).boxed_unsync())?)
}

/// Only these words tell a refusal by RBAC from one by a webhook.
fn forbid() -> Answer {
    let mut status = status_json(403);
    status["message"] = r#"this is forbidden: User "ejob" cannot do it"#.into();
    Ok(Response::builder().status(403).body(Full::from(status.to_string()).boxed_unsync())?)
}

struct Watch {
    world: World,
    operator: usize,
    call: Call,
    /// None once it has expired.
    position: Option<usize>,
    ends: Instant,
}

fn watch(world: &World, operator: usize, call: &Call) -> impl Stream<Item = Bytes> + Send + use<> {
    let ends = Instant::now() + Duration::from_secs(call.query("timeoutSeconds").parse().unwrap());
    let position = Server::position(call.query("resourceVersion"));
    let watch = Watch { world: world.clone(), operator, call: call.clone(), position, ends };
    stream::unfold(Some(watch), |watch| async move {
        let mut watch = watch?;
        let line = watch.next().await?;
        Some((line, watch.position.is_some().then_some(watch)))
    })
}

impl Watch {
    /// The next change that the watch is to show. `from` moves past those that it is not.
    fn find(&self, from: &mut usize) -> Option<(usize, Bytes)> {
        for change in self.world.look().server.history.iter().skip(*from) {
            if change.kind == self.call.kind
                && let Some(line) = change.line_for(|object| self.call.selects(object))
            {
                return Some((*from, line));
            }
            *from += 1;
        }
        None
    }

    async fn next(&mut self) -> Option<Bytes> {
        let expired = || format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", status_json(410)).into();
        let Some(mut from) = self.position else { return Some(expired()) };
        let (index, line) = loop {
            let changed = self.world.changed.notified();
            if let Some(found) = self.find(&mut from) {
                break found;
            }
            timeout_at(self.ends, changed).await.ok()?;
        };
        // An outage breaks a watch that is open, but rights are checked only when one starts.
        let lasting = self.world.look().faults.lasting(self.world.elapsed(), self.operator, &self.call);
        if lasting.is_some_and(|fault| fault != Fault::Forbid) {
            return None;
        }
        let fault = self
            .world
            .step(|it| (it.rng.u32(..100) < it.faults.watch_percent).then(|| (it.rng.u32(..8), it.rng.u64(..12_000))));
        if let Some((kind, lag)) = fault {
            self.world.note(|| {
                format!("operator {}: watch of {:?} has fault {kind}, {lag} ms", self.operator, self.call.kind)
            });
            sleep(millis(lag)).await;
            if kind < 4 {
                self.world.step(|it| it.referee.failed(&self.call, None));
            }
            match kind {
                0 => return None,
                1 | 2 => {
                    self.position = None;
                    return Some(expired());
                }
                3 => sleep_until(self.ends + Duration::from_secs(3600)).await,
                _ => {}
            }
        }
        self.position = Some(index + 1);
        self.world.step(|state| {
            state.referee.delivered(self.operator, &self.call, &state.server.history[index]);
            Some(line)
        })
    }
}
