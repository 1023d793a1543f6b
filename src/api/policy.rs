//! The admission policies that keep a job from lending the operator's rights to its author.

use serde_json::{Value, json};

use super::{Group, OWN_GROUP};

pub const RESULTS_POLICY: &str = "ephemeraljobresults.ejob.dev";

pub fn jobs_policy_name(group: Group) -> String {
    format!("ephemeraljobs.{}", group.name())
}

/// A policy and its binding. Updates that leave the spec alone, such as the garbage collector's, do not reach it.
pub fn jobs_policy(group: Group) -> [Value; 2] {
    let only_halts = "request.operation == 'UPDATE' \
        && variables.old.all(key, key in variables.new) \
        && variables.new.all(key, key in ['paused', 'cancel'] && variables.new[key] == true \
        || key in variables.old && variables.new[key] == variables.old[key])";
    let rule = |unless: &str, verb: &str, subresource: &str, what: &str| {
        json!({
            "expression": format!("{unless} || {}", may(verb, "", "pods", subresource)),
            "messageExpression": format!(
                "'{what}, so you need the right to {verb} pods/{subresource} in namespace ' + request.namespace"
            ),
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
    policy(&jobs_policy_name(group), group.name(), "ephemeraljobs", spec)
}

/// An operator is known by its rights, the first of which nobody else needs, so that it can run under any name.
pub fn results_policy() -> [Value; 2] {
    let operators = [Group::Kruise, Group::Own].map(|group| may("patch", group.name(), "ephemeraljobs", "status"));
    let message = "only the operator writes results; it is known by its rights to patch ephemeraljobs/status and \
        pods/ephemeralcontainers";
    let rule = |expression: String| json!({"expression": expression, "message": message, "reason": "Forbidden"});
    let is_new = changes(&["page", "results", "journal", "metadata.?labels"]);
    let spec = json!({
        "matchConditions": [{"name": "content-is-new", "expression": is_new}],
        "validations": [rule(operators.join(" || ")), rule(may("patch", "", "pods", "ephemeralcontainers"))],
    });
    policy(RESULTS_POLICY, OWN_GROUP, "ephemeraljobresults", spec)
}

fn may(verb: &str, group: &str, resource: &str, subresource: &str) -> String {
    format!(
        "authorizer.group('{group}').resource('{resource}').subresource('{subresource}')\
         .namespace(request.namespace).check('{verb}').allowed()"
    )
}

fn changes(fields: &[&str]) -> String {
    let changes: String = fields.iter().map(|it| format!(" || dyn(object).?{it} != dyn(oldObject).?{it}")).collect();
    format!("request.operation == 'CREATE'{changes}")
}

fn policy(name: &str, group: &str, resource: &str, mut spec: Value) -> [Value; 2] {
    spec["failurePolicy"] = "Fail".into();
    spec["matchConstraints"] = json!({"resourceRules": [{
        "apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource],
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
