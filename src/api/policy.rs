//! The admission policies that keep a job from lending the operator's rights to its author.

use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{Group, cluster_jobs, cluster_pages, full_name, pages};

/// Where a right has to be held.
#[derive(Clone, Copy)]
enum Scope {
    Namespace,
    Cluster,
}

/// Each of these is a policy and its binding.
pub fn jobs_policy(group: Group) -> [Value; 2] {
    for_jobs(&group.jobs(), Scope::Namespace)
}

pub fn results_policy() -> [Value; 2] {
    for_pages(&pages(), &[Group::Kruise.jobs(), Group::Own.jobs()], Scope::Namespace)
}

pub fn cluster_policies() -> Vec<Value> {
    [for_jobs(&cluster_jobs(), Scope::Cluster), for_pages(&cluster_pages(), &[cluster_jobs()], Scope::Cluster)].concat()
}

/// Updates that leave the spec alone, such as the garbage collector's, do not reach it.
fn for_jobs(jobs: &ApiResource, scope: Scope) -> [Value; 2] {
    let only_halts = "request.operation == 'UPDATE' \
        && variables.old.all(key, key in variables.new) \
        && variables.new.all(key, key in ['paused', 'cancel'] && variables.new[key] == true \
        || key in variables.old && variables.new[key] == variables.old[key])";
    let place = match scope {
        Scope::Namespace => "in namespace ' + request.namespace",
        Scope::Cluster => "in all namespaces'",
    };
    let rule = |unless: &str, verb: &str, subresource: &str, what: &str| {
        json!({
            "expression": format!("{unless} || {}", may(verb, "", "pods", subresource, scope)),
            "messageExpression": format!("'{what}, so you need the right to {verb} pods/{subresource} {place}"),
            "reason": "Forbidden",
        })
    };
    let spec = json!({
        "matchConditions": [{"name": "spec-is-new", "expression": changes(&["spec"])}],
        "variables": [
            {"name": "new", "expression": "dyn(object).?spec.orValue({})"},
            {"name": "old", "expression": "oldObject == null ? {} : dyn(oldObject).?spec.orValue({})"},
            {"name": "onlyHalts", "expression": only_halts},
        ],
        "validations": [
            rule("variables.onlyHalts", "patch", "ephemeralcontainers", "a job runs containers in pods"),
            rule("variables.onlyHalts || !('captureLogs' in variables.new)", "get", "log", "captureLogs reads logs"),
        ],
    });
    policy(jobs, spec)
}

/// An operator is known by its rights, the first of which nobody else needs, so that it can run under any name.
fn for_pages(pages: &ApiResource, jobs: &[ApiResource], scope: Scope) -> [Value; 2] {
    let operators: Vec<_> = jobs.iter().map(|jobs| may("patch", &jobs.group, &jobs.plural, "status", scope)).collect();
    let message = format!(
        "only the operator writes results; it is known by its rights to patch {}/status and pods/ephemeralcontainers",
        jobs[0].plural
    );
    let rule = |expression: String| json!({"expression": expression, "message": message, "reason": "Forbidden"});
    let is_new = changes(&["page", "results", "journal", "metadata.?labels"]);
    let spec = json!({
        "matchConditions": [{"name": "content-is-new", "expression": is_new}],
        "validations": [rule(operators.join(" || ")), rule(may("patch", "", "pods", "ephemeralcontainers", scope))],
    });
    policy(pages, spec)
}

fn may(verb: &str, group: &str, resource: &str, subresource: &str, scope: Scope) -> String {
    let namespace = match scope {
        Scope::Namespace => ".namespace(request.namespace)",
        Scope::Cluster => "",
    };
    format!(
        "authorizer.group('{group}').resource('{resource}').subresource('{subresource}')\
         {namespace}.check('{verb}').allowed()"
    )
}

fn changes(fields: &[&str]) -> String {
    let changes: String = fields.iter().map(|it| format!(" || dyn(object).?{it} != dyn(oldObject).?{it}")).collect();
    format!("request.operation == 'CREATE'{changes}")
}

fn policy(resource: &ApiResource, mut spec: Value) -> [Value; 2] {
    let (name, ApiResource { group, plural, .. }) = (full_name(resource), resource);
    spec["failurePolicy"] = "Fail".into();
    spec["matchConstraints"] = json!({"resourceRules": [{
        "apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [plural],
    }]});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": kind,
            "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "ejob"}},
            "spec": spec,
        })
    })
}
