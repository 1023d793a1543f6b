//! `recipes`: what a user may run, and what each one takes.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::{
    api::recipe::{Parameter, Recipe},
    plugin::{
        display::{
            formats::Format,
            terminal::{self, complain, one_line, visible},
        },
        failure::{Result, cannot},
        flags::commands::Recipes,
        recipes::{
            catalogue::{self, Catalogue},
            lookup::{self, Stored},
        },
        session::Session,
    },
};

pub async fn show(session: Result<Session>, flags: &Recipes) -> Result<()> {
    if matches!(flags.output, Some(Format::Csv | Format::Flamegraph)) {
        return Err(cannot("recipes are printed as a table, or with -o json or -o yaml"));
    }
    let (writer, width) = (flags.output.and_then(Format::manifest_writer), terminal::width_of(io::stdout()));
    if let Some(given) = &flags.recipe {
        let session = if lookup::is_a_file(given) { None } else { Some(session?) };
        let manifest = lookup::for_own_use(session.as_ref(), given).await?;
        if let Some(session) = &session
            && matches!(lookup::stored(session, given).await?, Stored::Forbidden)
        {
            complain(
                "Note: this is the plugin's own copy. You may not read the cluster's, which run takes and which may differ.",
            );
        }
        return match writer {
            Some(write) => terminal::print(|out| write(out, &to_apply(&manifest))),
            None => lookup::parse(&manifest).and_then(|recipe| terminal::print(|out| describe(out, &recipe, width))),
        };
    }
    let session = session?;
    let all = catalogue::read(&session).await?;
    match writer {
        Some(write) => {
            let items: Vec<_> = all.entries.values().map(|entry| to_apply(&entry.manifest)).collect();
            terminal::print(|out| write(out, &json!({"apiVersion": "v1", "kind": "List", "items": items})))?;
        }
        None if all.entries.is_empty() && !all.could_list => {}
        None if all.entries.is_empty() => complain(&format!("You may use no recipe in {}.", session.place())),
        None => terminal::print(|out| table(out, &all, width))?,
    }
    if !all.could_list {
        complain(
            "Note: you may not list the cluster's recipes, so they are left out. You may still have the right to run one by its name.",
        );
    }
    Ok(())
}

/// Without what the server has added.
fn to_apply(manifest: &Value) -> Value {
    let (kind, metadata) = (crate::api::recipes(), json!({"name": catalogue::name(manifest)}));
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": manifest["spec"]})
}

fn table(out: &mut dyn Write, all: &Catalogue, width: Option<usize>) -> io::Result<()> {
    let mut rows = vec![["NAME", "PARAMETERS", "RUNS WITH", "ANSWERS"].map(String::from)];
    for (name, entry) in &all.entries {
        let how = match (entry.may_use, all.has_own_rights) {
            (true, true) => "run, exec",
            (true, false) => "run",
            (false, _) => "run --local, exec",
        };
        let (parameters, answers) = match lookup::parse(&entry.manifest) {
            Ok(Recipe { spec, .. }) => {
                let written =
                    |it: &Parameter| if it.default.is_some() { format!("[{}]", it.name) } else { it.name.clone() };
                let parameters = Vec::from_iter(spec.parameters.iter().map(written)).join(" ");
                (parameters, spec.description.lines().next().unwrap_or_default().to_owned())
            }
            Err(failure) => (String::new(), failure.message),
        };
        let parameters = if parameters.is_empty() { "-" } else { &parameters };
        rows.push([one_line(name, 300), parameters.into(), how.into(), one_line(&answers, 300)]);
    }
    terminal::table(out, &rows, width)
}

fn describe(out: &mut dyn Write, Recipe { name, spec, version }: &Recipe, width: Option<usize>) -> io::Result<()> {
    let heading = format!("{}: {}", one_line(name, 300), visible(spec.description.trim_end()));
    writeln!(out, "{}\n", terminal::fill(&heading, width))?;
    let mut rows = Vec::new();
    let mut row = |head: &str, text: &str| rows.push([head.into(), one_line(text, 1100)]);
    for Parameter { name, description, pattern, default } in &spec.parameters {
        row(&format!("--set {name}=VALUE"), description);
        let default = default.as_ref().map_or("required".into(), |value| format!("the default is {value:?}"));
        row("", &format!("It must match {pattern} ({default})"));
    }
    for container in &spec.job.template.ephemeral_containers {
        row("Image", &container.image);
    }
    if !spec.selector.is_empty() {
        row("Only pods with", &spec.selector.to_string());
    }
    if !spec.job.can_be_stopped() {
        row("No target", "A job cannot stop its command, which has to end by itself");
    }
    let limits = [
        version.limits.parallelism.map(|most| format!("{} pods at once", most.0)),
        version.limits.replicas.map(|most| format!("{} pods in all", most.0)),
        version.limits.pod_timeout_seconds.map(|most| format!("{}s in each pod", most.0)),
        version.limits.max_unavailable.map(|most| format!("{most} in flight or not Ready")),
    ];
    let limits = Vec::from_iter(limits.into_iter().flatten());
    if !limits.is_empty() {
        row("At most", &limits.join(", "));
    }
    if let Some(timeout) = version.limits.ready_timeout_seconds {
        let stay = version.limits.min_ready_seconds.map(|it| format!(" for {}s", it.0)).unwrap_or_default();
        row("Waits", &format!("up to {}s, until each pod has stayed Ready{stay}", timeout.0));
    }
    if spec.job.volumes_only == Some(true) {
        row("Volumes only", "It reads the app's volumes, and works while the app is down");
    }
    terminal::table(out, &rows, width)
}
