//! The admission policies that keep a job from lending the operator's rights to its author.

use kube::core::ApiResource;
use serde_json::{Value, json};

use super::{
    AUTHOR_ANNOTATION, Group, STOP_FINALIZER, cluster_jobs, cluster_pages, downloads, full_name, pages, recipes,
    trigger::TRIGGER_LABEL, triggers,
};

/// A policy for jobs that has a variable of this name checks the verb `use`. That of the first release has none.
pub const RECIPE_VARIABLE: &str = "recipe";

const FILES_NEED_LOGS: &str = "files brings data out of pods, so you need the right to get pods/log";

/// Where a right has to be held.
#[derive(Clone, Copy)]
enum Scope {
    Namespace,
    Cluster,
    /// That of the job whose files are asked for. For a cluster job it is empty, which stands for all.
    OfDownload,
}

impl Scope {
    fn in_check(self) -> &'static str {
        match self {
            Scope::Namespace => ".namespace(request.namespace)",
            Scope::Cluster => "",
            Scope::OfDownload => ".namespace(variables.job.place)",
        }
    }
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

/// A recipe lends the operator's rights in any namespace, so whoever writes one must have them.
pub fn recipes_policy() -> [Value; 2] {
    let enters = may("patch", "", "pods", "ephemeralcontainers", Scope::Cluster);
    let reads = may("get", "", "pods", "log", Scope::Cluster);
    let validations = [
        rule(
            &enters,
            "a recipe runs containers in pods, so you need the right to patch pods/ephemeralcontainers",
            Scope::Cluster,
        ),
        rule(
            &format!("!dyn(object).?spec.?job.?captureLogs.hasValue() || {reads}"),
            "captureLogs reads logs, so you need the right to get pods/log",
            Scope::Cluster,
        ),
        rule(&format!("!dyn(object).?spec.?job.?files.hasValue() || {reads}"), FILES_NEED_LOGS, Scope::Cluster),
    ];
    let is_new = json!({"name": "spec-is-new", "expression": changes(&["spec"])});
    policy(&recipes(), json!({"matchConditions": [is_new], "validations": validations}))
}

/// Whoever could run a job may download its files. The operator checks that the recipe named here is the job's.
pub fn downloads_policy() -> [Value; 2] {
    let scope = Scope::OfDownload;
    let (enters, reads) =
        (may("patch", "", "pods", "ephemeralcontainers", scope), may("get", "", "pods", "log", scope));
    // An expression can afford two checks of rights, and so this takes two rules.
    let validations = [enters, reads].map(|right| {
        rule(
            &format!("variables.recipe != '' && {} || {right}", may_use_recipe(scope)),
            "to download these files, you need ' + (variables.recipe == '' ? '' : 'the right to use recipe ' + variables.recipe + ', or ') \
             + 'the rights to patch pods/ephemeralcontainers and to get pods/log",
            scope,
        )
    });
    let is_the_users = json!({
        "expression": "dyn(object).spec.user == request.userInfo.username",
        "message": "spec.user can only be the creator's user name",
        "reason": "Forbidden",
    });
    let spec = json!({
        "matchConditions": [{"name": "spec-is-new", "expression": changes(&["spec"])}],
        "variables": [
            // `namespace` is a reserved word in CEL.
            {"name": "job", "expression": "{'place': string(dyn(object).spec['namespace']), 'name': string(dyn(object).spec.job)}"},
            {"name": RECIPE_VARIABLE, "expression": "string(dyn(object).spec.recipe)"},
        ],
        "validations": [validations[0], validations[1], is_the_users],
        "auditAnnotations": [{"key": "job", "valueExpression": "variables.job.place + '/' + variables.job.name"}],
    });
    policy(&downloads(), spec)
}

/// Whoever writes a trigger must have what creating its jobs would take. Suspending one takes nothing.
pub fn triggers_policy() -> [Value; 2] {
    let scope = Scope::Namespace;
    let creates = [Group::Kruise, Group::Own].map(|group| may("create", group.name(), &group.jobs().plural, "", scope));
    let author = format!("metadata.?annotations[?'{AUTHOR_ANNOTATION}']");
    let keeps_work = format!(
        "oldObject != null && dyn(object).?{author} == dyn(oldObject).?{author} \
         && variables.new.?recipe == variables.old.?recipe && variables.new.?selector == variables.old.?selector"
    );
    let validations = [
        rule(
            &format!("variables.onlyHalts || {}", may_use_recipe(scope)),
            "you need the right to use recipe ' + variables.recipe + '",
            scope,
        ),
        rule(
            &format!("variables.onlyHalts || {}", creates.join(" || ")),
            "a trigger creates jobs, so you need the right to create ephemeraljobs",
            scope,
        ),
        json!({
            "expression": format!("dyn(object).?{author}.orValue('') == request.userInfo.username || {keeps_work}"),
            "messageExpression": format!(
                "'a trigger\\'s jobs show who chose its recipe and its pods, so it needs the annotation {AUTHOR_ANNOTATION}: ' \
                 + request.userInfo.username"
            ),
            "reason": "Forbidden",
        }),
    ];
    let only_suspends = format!("{} && dyn(object).?{author} == dyn(oldObject).?{author}", only_sets("['suspend']"));
    let spec = json!({
        "matchConditions": [{"name": "spec-is-new", "expression": changes(&["spec", &author])}],
        "variables": variables(&only_suspends),
        "validations": validations,
        "auditAnnotations": [{"key": "recipe", "valueExpression": "string(variables.recipe)"}],
    });
    policy(&triggers(), spec)
}

/// Whether an update does no more than set some of these fields of the spec to true.
fn only_sets(fields: &str) -> String {
    format!(
        "request.operation == 'UPDATE' \
         && variables.old.all(key, key in variables.new) \
         && variables.new.all(key, key in {fields} && variables.new[key] == true \
         || key in variables.old && variables.new[key] == variables.old[key])"
    )
}

fn variables(only_halts: &str) -> Value {
    json!([
        {"name": "new", "expression": "dyn(object).?spec.orValue({})"},
        {"name": "old", "expression": "oldObject == null ? {} : dyn(oldObject).?spec.orValue({})"},
        {"name": "onlyHalts", "expression": only_halts},
        {"name": RECIPE_VARIABLE, "expression": "string(variables.new.?recipe.?name.orValue(''))"},
    ])
}

/// Updates that change nothing that it guards, such as the garbage collector's, do not reach it.
fn for_jobs(jobs: &ApiResource, scope: Scope) -> [Value; 2] {
    let author = format!("metadata.?annotations[?'{AUTHOR_ANNOTATION}']");
    let holds = |object| format!("'{STOP_FINALIZER}' in dyn({object}).?metadata.?finalizers.orValue([])");
    // The job could then be deleted with its commands running, and nothing would stop them at the recipe's timeout.
    let lets_go = format!(
        "oldObject != null && dyn(oldObject).?spec.?recipe.hasValue() && {} && !({})",
        holds("oldObject"),
        holds("object")
    );
    // The garbage collector deletes a job whose owner does not exist.
    let owners = |object| format!("dyn({object}).?metadata.?ownerReferences");
    let changes_owner = format!("oldObject != null && {} != {}", owners("object"), owners("oldObject"));
    let deletes = may("delete", &jobs.group, &jobs.plural, "", scope);
    let (enters, reads) =
        (may("patch", "", "pods", "ephemeralcontainers", scope), may("get", "", "pods", "log", scope));
    let uses = may_use_recipe(scope);
    // The operator gives a trigger's job the trigger's author. It is known by two rights, as it is for results.
    let is_fired = format!(
        "dyn(object).metadata.?labels[?'{TRIGGER_LABEL}'].hasValue() && {} && {enters}",
        may("patch", &triggers().group, &triggers().plural, "status", scope)
    );
    let validations = [
        rule(
            &format!("variables.onlyHalts || variables.recipe != '' && !('template' in variables.new) || {enters}"),
            "a job without a recipe runs any container in pods, so you need the right to patch pods/ephemeralcontainers",
            scope,
        ),
        rule(
            &format!("variables.onlyHalts || !('captureLogs' in variables.new) || {reads}"),
            "captureLogs reads logs, so you need the right to get pods/log",
            scope,
        ),
        rule(&format!("variables.onlyHalts || !('files' in variables.new) || {reads}"), FILES_NEED_LOGS, scope),
        rule(
            &format!("variables.onlyHalts || variables.recipe == '' || {uses}"),
            "you need the right to use recipe ' + variables.recipe + '",
            scope,
        ),
        rule(
            &format!("!({lets_go}) || {enters}"),
            "to take the finalizer off a job that has a recipe, you need the right to patch pods/ephemeralcontainers",
            scope,
        ),
        rule(
            &format!("!({changes_owner}) || {deletes} || {enters}"),
            "an owner can have the job deleted, so to change it you need the right to delete jobs",
            scope,
        ),
        json!({
            "expression": format!(
                "oldObject == null ? dyn(object).?{author}.orValue(request.userInfo.username) == request.userInfo.username \
                 || {is_fired} : dyn(object).?{author} == dyn(oldObject).?{author}"
            ),
            "message": format!("the annotation {AUTHOR_ANNOTATION} can only be the creator's user name, and cannot be changed"),
            "reason": "Forbidden",
        }),
    ];
    let images =
        "variables.new.?template.?ephemeralContainers.orValue([]).map(it, string(it.?image.orValue(''))).join(',')";
    let spec = json!({
        "matchConditions": [{"name": "spec-is-new", "expression": format!("{} || {lets_go} || {changes_owner}", changes(&["spec", &author]))}],
        "variables": variables(&only_sets("['paused', 'cancel']")),
        "validations": validations,
        "auditAnnotations": [
            {"key": "images", "valueExpression": images},
            {"key": "recipe", "valueExpression": "string(variables.recipe)"},
        ],
    });
    policy(jobs, spec)
}

/// The message ends with where the right is needed. It is the inside of a string in CEL.
fn rule(expression: &str, message: &str, scope: Scope) -> Value {
    let place = match scope {
        Scope::Namespace => "in namespace ' + request.namespace",
        Scope::Cluster => "in all namespaces'",
        Scope::OfDownload => {
            "in ' + (variables.job.place == '' ? 'all namespaces' : 'namespace ' + variables.job.place)"
        }
    };
    json!({"expression": expression, "messageExpression": format!("'{message} {place}"), "reason": "Forbidden"})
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
    let namespace = scope.in_check();
    format!(
        "authorizer.group('{group}').resource('{resource}').subresource('{subresource}')\
         {namespace}.check('{verb}').allowed()"
    )
}

/// The policy must have the variable that names the recipe.
fn may_use_recipe(scope: Scope) -> String {
    let (ApiResource { group, plural, .. }, namespace) = (recipes(), scope.in_check());
    format!("authorizer.group('{group}').resource('{plural}').name(variables.recipe){namespace}.check('use').allowed()")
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
