//! `triggers`: which triggers there are, whether they could fire, and what they have fired.

use std::{
    collections::HashMap,
    io::{self, Write},
};

use kube::api::ListParams;
use serde_json::{Value, json};

use crate::{
    api::{
        self,
        job::Job,
        raw::RawObject,
        trigger::{Firing, JobFate, TRIGGER_LABEL, Trigger, TriggerStatus, When},
    },
    executor::Collection,
    plugin::{
        display::{
            formats::Format,
            terminal::{self, complain, one_line},
        },
        failure::{Result, cannot, trying_to},
        flags::commands::Triggers,
        job::stored,
        session::Session,
    },
};

/// A status can have a megabyte.
const PAGE_SIZE: u32 = 50;
/// Without a trigger's name, only this many firings are shown.
const LATEST: usize = 10;

pub async fn show(session: &Session, flags: &Triggers) -> Result<()> {
    if matches!(flags.output, Some(Format::Csv | Format::Flamegraph)) {
        return Err(cannot("triggers are printed as a table, or with -o json or -o yaml"));
    }
    let manifests = read(session, flags.trigger.as_deref()).await?;
    if let Some(write) = flags.output.and_then(Format::manifest_writer) {
        return terminal::print(|out| write(out, &json!({"apiVersion": "v1", "kind": "List", "items": manifests})));
    }
    if manifests.is_empty() {
        complain(&format!("There is no trigger in {}.", session.place()));
        return Ok(());
    }
    let decode = |manifest: &Value| serde_json::from_str::<RawObject>(&manifest.to_string()).ok().map(Trigger::from);
    let listing = Listing {
        triggers: manifests.iter().filter_map(decode).collect(),
        jobs: jobs_of_triggers(session).await,
        spans_namespaces: session.scope().is_none(),
        width: terminal::width_of(io::stdout()),
    };
    let most = if flags.trigger.is_some() || flags.output.is_some() { usize::MAX } else { LATEST };
    terminal::print(|out| {
        listing.write_triggers(out)?;
        listing.write_remarks(out)?;
        listing.write_firings(out, most)
    })
}

async fn read(session: &Session, name: Option<&str>) -> Result<Vec<Value>> {
    let named = name.map(|name| format!("metadata.name={name}")).unwrap_or_default();
    let (triggers, mut all) = (Collection::new(&api::triggers(), session.scope()), Vec::new());
    let params = ListParams::default().limit(PAGE_SIZE).fields(&named);
    match session.cluster.list(&triggers, params, |manifest: Value| all.push(manifest)).await {
        Err(error) if error.is_not_found() => {
            Err(cannot("triggers need the operator, which this cluster lacks or has too old"))
        }
        Err(error) => Err(trying_to("list the triggers")(error)),
        Ok(_) => match name.filter(|_| all.is_empty()) {
            Some(name) => Err(cannot(format!("there is no trigger {name} in {}", session.place()))),
            None => Ok(all),
        },
    }
}

/// How far each has come, by its namespace and name. None if the user may not list jobs.
async fn jobs_of_triggers(session: &Session) -> Option<HashMap<(String, String), String>> {
    let mut all = HashMap::new();
    for group in stored::served_groups(session).await.ok()? {
        let add = |object: RawObject| {
            let Job { id, status, spec, .. } = object.into();
            let pods = spec.ok().and_then(|spec| Some(spec.pod_uids.as_ref()?.len())).unwrap_or_default();
            let phase = if status.is_finished() { status.phase.name() } else { "Running" };
            all.insert((id.namespace.clone(), id.name.clone()), format!("{phase} {}/{pods}", status.succeeded));
        };
        let (jobs, params) = (Collection::new(&group.jobs(), session.scope()), ListParams::default().limit(PAGE_SIZE));
        session.cluster.list(&jobs, params.labels(TRIGGER_LABEL), add).await.ok()?;
    }
    Some(all)
}

struct Listing {
    triggers: Vec<Trigger>,
    jobs: Option<HashMap<(String, String), String>>,
    spans_namespaces: bool,
    width: Option<usize>,
}

impl Listing {
    fn each(&self) -> impl Iterator<Item = (&Trigger, TriggerStatus)> {
        self.triggers.iter().map(|trigger| (trigger, trigger.status.clone().unwrap_or_default()))
    }

    /// Of something in the trigger's namespace.
    fn name(&self, trigger: &Trigger, name: &str) -> String {
        one_line(&if self.spans_namespaces { format!("{}/{name}", trigger.namespace) } else { name.into() }, 400)
    }

    fn write_triggers(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rows = vec![["NAME", "READY", "RECIPE", "FIRED", "HELD", "WHEN"].map(String::from)];
        for (trigger, status) in self.each() {
            let ready = status.ready().filter(|_| status.observed_generation == trigger.generation);
            let (recipe, when) =
                trigger.spec.as_ref().map_or(("-", "-".into()), |it| (&it.recipe.name, causes(&it.when)));
            rows.push([
                self.name(trigger, &trigger.name),
                one_line(ready.map_or("Unknown", |it| &it.status), 20),
                one_line(recipe, 300),
                status.fired.to_string(),
                status.held.to_string(),
                one_line(&when, 400),
            ]);
        }
        terminal::table(out, &rows, self.width)
    }

    fn write_remarks(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut remarks = Vec::new();
        for (trigger, status) in self.each() {
            let name = self.name(trigger, &trigger.name);
            match status.ready().filter(|_| status.observed_generation == trigger.generation) {
                None => remarks.push(format!("{name}: no operator has seen this version of it yet")),
                Some(it) if it.status != "True" => {
                    remarks.push(format!("{name} is not Ready ({}): {}", it.reason, it.message))
                }
                Some(it) if it.reason != "Watching" || it.message.contains(';') => {
                    remarks.push(format!("{name}: {}", it.message))
                }
                Some(_) => {}
            }
            let held =
                status.held_back.iter().map(|it| format!("{} for {} (last in {})", it.count, it.reason, it.last_pod));
            remarks
                .extend((status.held > 0).then(|| format!("{name} has held back {}", Vec::from_iter(held).join(", "))));
        }
        if !remarks.is_empty() {
            writeln!(out)?;
        }
        remarks.iter().try_for_each(|remark| writeln!(out, "{}", terminal::fill(&one_line(remark, 2000), self.width)))
    }

    fn write_firings(&self, out: &mut dyn Write, most: usize) -> io::Result<()> {
        let all = self.each().flat_map(|(trigger, status)| status.firings.into_iter().map(move |it| (trigger, it)));
        let mut all = Vec::from_iter(all);
        all.sort_by_key(|(_, firing)| std::cmp::Reverse(firing.time.0));
        let mut rows = vec![["TIME", "JOB", "STATUS", "CAUSE"].map(String::from)];
        for (trigger, Firing { time, cause, pod, job, outcome, message }) in all.iter().take(most) {
            let what = match outcome {
                JobFate::Created | JobFate::Pending => format!("{pod} {message}"),
                JobFate::Refused | JobFate::Lost => format!("{} in {pod}, but {message}", cause.name()),
            };
            let status = match (outcome, &self.jobs) {
                (JobFate::Created, Some(jobs)) => {
                    jobs.get(&(trigger.namespace.clone(), job.clone())).cloned().unwrap_or("Deleted".into())
                }
                _ => format!("{outcome:?}"),
            };
            rows.push([time.0.to_string(), self.name(trigger, job), status, one_line(&what, 600)]);
        }
        if all.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        terminal::table(out, &rows, self.width)?;
        match all.len().saturating_sub(most) {
            0 => Ok(()),
            more => writeln!(out, "and {more} more, which -o wide shows"),
        }
    }
}

fn causes(When { not_ready, liveness_failing, restarted, alert }: &When) -> String {
    let causes = [
        not_ready.as_ref().map(|it| format!("notReady for {}s", it.duration().as_secs())),
        liveness_failing.as_ref().map(|_| "livenessFailing".into()),
        restarted.as_ref().map(|it| match &*it.reasons {
            [] => "restarted".into(),
            reasons => format!("restarted {}", json!(reasons).to_string().replace('"', "")),
        }),
        alert.as_ref().map(|it| format!("alert {}", it.name)),
    ];
    Vec::from_iter(causes.into_iter().flatten()).join(", ")
}
