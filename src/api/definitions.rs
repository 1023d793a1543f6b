//! The CustomResourceDefinitions, generated from the types.

use kube::core::{ApiResource, schema};
use schemars::{
    JsonSchema, Schema,
    generate::SchemaSettings,
    transform::{AddNullable, RecursiveTransform},
};
use serde_json::{Value, json};

use super::{
    Group,
    download::DownloadSpec,
    page::Page,
    recipe::RecipeSpec,
    rules,
    spec::{self, Spec},
    status::Status,
    trigger::{TriggerSpec, TriggerStatus},
};

/// OpenKruise's definition lacks it, and anybody may read it from discovery.
pub const OWN_SHORT_NAME: &str = "ejobs";

/// Runs a container inside many running pods, a few at a time, without restarting them, and keeps each pod's result.
/// An injected container shares the pod's memory and can never be removed from the pod.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct EphemeralJob {
    spec: Spec,
    status: Option<Status>,
}

/// A command that people may run in pods on which they have no right. They need the verb use on it.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct EphemeralJobRecipe {
    spec: RecipeSpec,
}

/// A request to download a job's files. kubectl ejob files makes one. It lasts a minute, and the operator then deletes it.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct EphemeralJobDownload {
    spec: DownloadSpec,
}

/// Runs a recipe in a pod as soon as that pod goes bad, within limits. Each firing is an EphemeralJob. It needs the annotation
/// ejob.dev/author, with your user name.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct EphemeralJobTrigger {
    spec: TriggerSpec,
    status: Option<TriggerStatus>,
}

pub fn trigger_definition() -> Value {
    let ready = r#".status.conditions[?(@.type=="Ready")]"#;
    let columns = json!([
        {"name": "READY", "type": "string", "jsonPath": format!("{ready}.status")},
        {"name": "REASON", "type": "string", "jsonPath": format!("{ready}.reason")},
        {"name": "RECIPE", "type": "string", "jsonPath": ".spec.recipe.name"},
        {"name": "FIRED", "type": "integer", "jsonPath": ".status.fired"},
        {"name": "HELD", "type": "integer", "jsonPath": ".status.held"},
        {"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
        {"name": "MESSAGE", "type": "string", "jsonPath": format!("{ready}.message"), "priority": 1},
        {"name": "AUTHOR", "type": "string", "jsonPath": r".metadata.annotations.ejob\.dev/author", "priority": 1},
    ]);
    let mut schema = schema_of::<EphemeralJobTrigger>();
    remove_defaults(&mut schema);
    let message = "a trigger's name has at most 63 characters, since it is a label of its jobs";
    schema["x-kubernetes-validations"] = json!([{"rule": "size(self.metadata.name) <= 63", "message": message}]);
    let version = json!({
        "schema": {"openAPIV3Schema": schema},
        "subresources": {"status": {}},
        "additionalPrinterColumns": columns,
    });
    definition(&super::triggers(), &["ejobtrigger", "ejobtriggers"], version)
}

pub fn download_definition() -> Value {
    let columns = json!([
        {"name": "USER", "type": "string", "jsonPath": ".spec.user"},
        {"name": "NAMESPACE", "type": "string", "jsonPath": ".spec.namespace"},
        {"name": "JOB", "type": "string", "jsonPath": ".spec.job"},
        {"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]);
    let schema = json!({"openAPIV3Schema": schema_of::<EphemeralJobDownload>()});
    definition(&super::downloads(), &["ejobdownload"], json!({"schema": schema, "additionalPrinterColumns": columns}))
}

pub fn recipe_definition() -> Value {
    let columns = json!([
        {"name": "IMAGE", "type": "string", "jsonPath": ".spec.job.template.ephemeralContainers[0].image"},
        {"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    ]);
    let schema = json!({"openAPIV3Schema": schema_of::<EphemeralJobRecipe>()});
    let version = json!({"schema": schema, "additionalPrinterColumns": columns});
    definition(&super::recipes(), &["ejobrecipe", "ejobrecipes"], version)
}

pub fn job_definition(group: Group) -> Value {
    let mut schema = schema_of::<EphemeralJob>();
    remove_properties(&mut schema["properties"]["spec"], &spec::OF_CLUSTER_JOBS);
    jobs(&group.jobs(), &["ejob", OWN_SHORT_NAME], schema, &spec::IMMUTABLE)
}

pub fn cluster_job_definition() -> Value {
    let mut schema = schema_of::<EphemeralJob>();
    schema["description"] =
        "An EphemeralJob over the pods of many namespaces. Its limits hold across all of them.".into();
    let spec = &mut schema["properties"]["spec"];
    let selects = "has(self.allNamespaces) && self.allNamespaces || has(self.namespaceSelector) && (\
        has(self.namespaceSelector.matchLabels) && size(self.namespaceSelector.matchLabels) > 0 || \
        has(self.namespaceSelector.matchExpressions) && size(self.namespaceSelector.matchExpressions) > 0)";
    let rule = rules::at_creation(".namespaceSelector", selects, spec::EMPTY_NAMESPACE_SELECTOR);
    spec["x-kubernetes-validations"].as_array_mut().expect("a spec has rules").push(rule);
    let names = &mut spec["properties"]["podNames"];
    names["description"] =
        "Narrows the selector to these pods, 1 to 5000 of them: NAMESPACE/NAME, or NAME in any. Cannot be changed."
            .into();
    names["items"]["maxLength"] = (63 + 1 + 253).into();
    names["items"]["pattern"] = "^([a-z0-9]([-a-z0-9]*[a-z0-9])?/)?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$".into();
    let immutable = [&spec::IMMUTABLE[..], &spec::OF_CLUSTER_JOBS].concat();
    jobs(&super::cluster_jobs(), &["cejob", "cejobs"], schema, &immutable)
}

fn jobs(resource: &ApiResource, short_names: &[&str], mut schema: Value, immutable: &[&str]) -> Value {
    let finished = r#".status.conditions[?(@.type=="Finished")]"#;
    remove_defaults(&mut schema["properties"]["status"]);
    schema["x-kubernetes-validations"] = immutable.iter().copied().map(rules::immutable).collect();
    definition(
        resource,
        short_names,
        json!({
            "schema": {"openAPIV3Schema": schema},
            "subresources": {"status": {}},
            "additionalPrinterColumns": [
                {"name": "STATUS", "type": "string", "jsonPath": ".status.phase"},
                {"name": "MATCH", "type": "integer", "jsonPath": ".status.match"},
                {"name": "SUCCEED", "type": "integer", "jsonPath": ".status.succeeded"},
                {"name": "FAILED", "type": "integer", "jsonPath": ".status.failed"},
                {"name": "RUNNING", "type": "integer", "jsonPath": ".status.running"},
                {"name": "WAITING", "type": "integer", "jsonPath": ".status.waiting"},
                {"name": "SKIPPED", "type": "integer", "jsonPath": ".status.skipped"},
                {"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
                {"name": "REASON", "type": "string", "jsonPath": format!("{finished}.reason"), "priority": 1},
                {"name": "MESSAGE", "type": "string", "jsonPath": format!("{finished}.message"), "priority": 1},
                {"name": "RECIPE", "type": "string", "jsonPath": ".spec.recipe.name", "priority": 1},
                {"name": "AUTHOR", "type": "string", "jsonPath": r".metadata.annotations.ejob\.dev/author", "priority": 1},
            ],
        }),
    )
}

pub fn page_definition() -> Value {
    let mut schema = schema_of::<Page>();
    remove_properties(&mut schema["properties"]["results"]["items"], &["namespace"]);
    remove_properties(&mut schema["properties"]["journal"]["properties"]["claims"]["items"], &["namespace"]);
    pages(&super::pages(), &["ejobresult", "ejobresults"], schema)
}

pub fn cluster_page_definition() -> Value {
    pages(&super::cluster_pages(), &["cejobresult", "cejobresults"], schema_of::<Page>())
}

fn pages(resource: &ApiResource, short_names: &[&str], mut schema: Value) -> Value {
    remove_defaults(&mut schema);
    definition(
        resource,
        short_names,
        json!({
            "schema": {"openAPIV3Schema": schema},
            "additionalPrinterColumns": [
                {"name": "JOB", "type": "string", "jsonPath": ".metadata.ownerReferences[0].name"},
                {"name": "PAGE", "type": "integer", "jsonPath": ".page"},
                {"name": "AGE", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
            ],
        }),
    )
}

/// By the schema, since a label may have been dropped or left over.
pub fn is_openkruises(definition: &Value) -> bool {
    let fields = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    fields["template"].is_object() && fields["allPods"].is_null()
}

fn definition(resource: &ApiResource, short_names: &[&str], mut version: Value) -> Value {
    version["name"] = resource.version.as_str().into();
    version["served"] = true.into();
    version["storage"] = true.into();
    let has_no_namespace =
        resource.kind.starts_with("Cluster") || [super::recipes(), super::downloads()].contains(resource);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": super::full_name(resource),
            "labels": {"app.kubernetes.io/name": "ejob"},
        },
        "spec": {
            "group": resource.group,
            "scope": if has_no_namespace { "Cluster" } else { "Namespaced" },
            "names": {
                "kind": resource.kind,
                "plural": resource.plural,
                "singular": resource.kind.to_lowercase(),
                "shortNames": short_names,
            },
            "versions": [version],
        },
    })
}

fn schema_of<T: JsonSchema>() -> Value {
    SchemaSettings::openapi3()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(AddNullable::default())
        .with_transform(schema::StructuralSchemaRewriter)
        .with_transform(schema::OptionalEnum)
        .with_transform(RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

fn tidy(schema: &mut Schema) {
    // The server drops a null from a field that is not nullable, so `replicas: null` reads as no replicas.
    for key in ["nullable", "title", "writeOnly"] {
        schema.remove(key);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("default").is_some_and(Value::is_null) {
        schema.remove("default");
    }
    if schema.get("format").is_some_and(|format| format == "uint32") {
        schema.insert("format".into(), "int32".into());
    }
    // `kubectl explain` wraps lines itself.
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

fn remove_properties(schema: &mut Value, names: &[&str]) {
    schema["properties"].as_object_mut().expect("it is an object's schema").retain(|name, _| !names.contains(&&**name));
}

/// Defaults in what the operator writes are for lenient reading; the server has no need to fill them in.
fn remove_defaults(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.remove("default");
        fields.values_mut().for_each(remove_defaults);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The API server would add a new default to every running job, under an operator that does not know the field.
    #[test]
    fn only_fields_of_the_first_release_have_a_default() {
        let definition = job_definition(Group::Own);
        let spec = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
        let fields = spec["properties"].as_object().unwrap().iter();
        let defaulted: Vec<_> = fields.filter(|(_, it)| it.get("default").is_some()).map(|(name, _)| &**name).collect();
        let first = "allPods cancel keep order parallelism paused selector slowStart startTimeoutSeconds stopPolicy \
            ttlSecondsAfterFinished uniqueNames";
        assert_eq!(defaulted.join(" "), first);
    }
}
