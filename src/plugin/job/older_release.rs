//! A cluster whose definitions or operator are of an earlier release than this plugin.
//!
//! Old definitions refuse a job that has what they do not know, and the first operator fails it before it enters any
//! pod. Either way nothing has run, so the job can be made again.

use super::{request::Request, stored::too_old_for};
use crate::{
    api::{error::ApiError, job::Job, limits::Inherit, page::EndReason, status::FINISHED},
    plugin::{choice::matches::Matches, display::terminal::complain, failure::Result, plan::Plan},
};

/// The fields of a spec that some earlier release lacks, or lacks a value of.
const NEW_FIELDS: [&str; 12] = [
    "owners",
    "requireAll",
    "inherit",
    "nodeNames",
    "defaultTarget",
    "recipe",
    "allContainers",
    "volumesOnly",
    "maxUnavailable",
    "readyTimeoutSeconds",
    "minReadySeconds",
    "files",
];

/// What the request has that the first release lacks and that nothing can stand in for.
fn needs(request: &Request) -> Vec<&'static str> {
    let Plan { pods, work, reach, limits } = &request.spec.plan;
    let features = [
        (request.has_recipe(), "recipes"),
        (work.inherits(Inherit::Process), "inherit Process (for --sh, --script, $TARGET_PID and $TARGET_ROOT)"),
        (work.inherits(Inherit::Env), "inherit Env"),
        (work.inherits(Inherit::SecurityContext), "inherit SecurityContext"),
        (pods.node_names.is_some(), "nodeNames (--node)"),
        (
            work.containers().is_some_and(|it| it.default_target.is_some()),
            "defaultTarget (for pods that disagree on their default container)",
        ),
        (work.containers().is_some_and(|it| it.files.is_some()), "files (--files)"),
        (limits.require_all == Some(true), "requireAll (--require-all)"),
        (reach.all_containers.is_some(), "allContainers (--all-containers)"),
        (reach.volumes_only.is_some(), "volumesOnly (--volumes-only)"),
        (limits.max_unavailable.is_some(), "maxUnavailable (--max-unavailable)"),
        (limits.ready_timeout_seconds.is_some(), "readyTimeoutSeconds (--wait-ready)"),
    ];
    features.into_iter().filter_map(|(is_used, name)| is_used.then_some(name)).collect()
}

pub fn may_be_too_new(request: &Request) -> bool {
    request.spec.plan.pods.owners.is_some() || !needs(request).is_empty()
}

/// Whether the API server refused the job because its definitions are too old.
pub fn is_too_new(request: &Request, error: &ApiError) -> bool {
    // The server gives a cause for a value that it does not know, but for such a field it has only the text.
    is_about_a_new_field(request, &error.message)
        && (error.is_unsupported_value() || error.message.contains("unknown field"))
}

/// Whether an operator failed the job because it is too old. Only the text of its message says so.
pub fn has_failed_as_too_new(request: &Request, job: &Job) -> bool {
    job.status.condition(FINISHED).is_some_and(|end| {
        let is_unknown = is_about_a_new_field(request, &end.message)
            && ["unknown field", "unknown variant"].iter().any(|words| end.message.contains(words));
        let wants_template = request.has_recipe() && end.message.contains("missing field `template`");
        end.reason == EndReason::InvalidSpec.name() && (is_unknown || wants_template)
    })
}

fn is_about_a_new_field(request: &Request, message: &str) -> bool {
    may_be_too_new(request) && NEW_FIELDS.iter().any(|field| message.contains(&format!("spec.{field}")))
}

/// Changes the request to what that release can run, and says so. The error names what it cannot.
pub fn make_do(request: &mut Request, matches: &Matches) -> Result<()> {
    if let needs @ [_, ..] = &needs(request)[..] {
        return Err(too_old_for(&needs.join(" and ")));
    }
    request.spec.plan.pods.owners = None;
    let consequence = match matches.has_strangers {
        true => {
            request.narrow_to(matches.names())?;
            "names the pods that the workload owns now, and enters none that comes later"
        }
        false => "goes by the workload's selector, which picks no other's pods now",
    };
    complain(&format!("Note: the ejob in this cluster is too old for spec.owners, so the job {consequence}."));
    Ok(())
}
