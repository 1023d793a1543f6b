//! `-f`: finds the job in a file of manifests.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::request::{Metadata, fresh_name};
use crate::{
    api::{cluster_jobs, names},
    plugin::{
        display::terminal::{complain, one_line},
        failure::{Result, cannot},
        flags::{
            text_file,
            yaml_file::{MOST_KIB, objects},
        },
        plan::job::{JobSpec, without_nulls},
        session::Session,
    },
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SavedMetadata {
    #[serde(flatten)]
    kept: Metadata,
    generate_name: Option<String>,
    namespace: String,
}

/// Returns the job's metadata and spec, and may move the session to the job's namespace. Of several jobs, `name` picks
/// one.
pub fn read(path: &Path, name: Option<&str>, session: &mut Session) -> Result<(Metadata, JobSpec)> {
    let about = |problem: String| cannot(format!("{}: {problem}", path.display()));
    let text = text_file::read(path, MOST_KIB).map_err(|error| about(error.to_string()))?;
    let (mut job, others) = pick(&text, name).map_err(about)?;
    if others > 0 {
        complain(&format!("Note: only the job is run, and not the {others} more in the file."));
    }
    let spec = JobSpec::read(&job["spec"]).map_err(about)?;
    let saved = serde_json::from_value::<Option<SavedMetadata>>(without_nulls(job["metadata"].take()));
    let SavedMetadata { kept: mut metadata, generate_name, namespace } =
        saved.map_err(|error| about(format!("metadata: {error}")))?.unwrap_or_default();
    if spec.plan.pods.selection().fitting(job["kind"] == cluster_jobs().kind).map_err(about)?.spans_namespaces() {
        if session.namespace_is_given {
            return Err(about("a ClusterEphemeralJob has no namespace, and -n would not narrow it".into()));
        }
        session.span_namespaces();
    } else if !namespace.is_empty() && session.scope().is_some_and(|ours| ours != namespace) {
        if session.namespace_is_given {
            return Err(about(format!("its namespace is {namespace}, not {}", session.namespace)));
        }
        session.namespace =
            names::label(&namespace).map_err(|why| about(format!("metadata.namespace: {why}")))?.to_string();
    }
    if metadata.name.is_empty() {
        metadata.name = fresh_name(generate_name.as_deref().unwrap_or("run"));
    }
    Ok((metadata, spec))
}

/// Also returns how many other objects the file has.
fn pick(text: &str, name: Option<&str>) -> std::result::Result<(Value, usize), String> {
    let objects = objects(text)?;
    let jobs: Vec<_> =
        objects.iter().filter(|it| it["kind"] == "EphemeralJob" || it["kind"] == cluster_jobs().kind).collect();
    let job = match (&jobs[..], jobs.iter().find(|job| name.is_some() && job["metadata"]["name"].as_str() == name)) {
        ([job], _) | (_, Some(job)) => *job,
        ([], _) => return Err("it has no object of kind EphemeralJob".into()),
        _ => {
            let names: Vec<_> = jobs.iter().filter_map(|job| job["metadata"]["name"].as_str()).collect();
            return Err(format!(
                "it has {} jobs; pick one with --name: {}",
                jobs.len(),
                one_line(&names.join(", "), 500)
            ));
        }
    };
    if !job["spec"].is_object() {
        return Err("the job has no spec".into());
    }
    Ok((job.clone(), objects.len() - 1))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const JOB: &str = include_str!("../../../examples/read-config.yaml");

    fn job(bytes: impl AsRef<[u8]>) -> std::result::Result<Value, String> {
        let (job, _) = pick(&text_file::decode(bytes.as_ref()).unwrap(), None)?;
        JobSpec::read(&job["spec"]).map(|_| job)
    }

    #[test]
    fn a_file_as_people_save_it_is_the_same_job() {
        let clean = job(JOB).unwrap();
        let crlf = JOB.replace('\n', "\r\n");
        let json = serde_json::to_string_pretty(&clean).unwrap();
        for text in [
            crlf.clone(),
            format!("\u{feff}{crlf}"),
            JOB.trim_end().into(),
            format!("---\n# nothing\n---\nkind: ConfigMap\n---\n{JOB}\n---\n"),
            format!("\u{feff}{}", json.replace("  ", "\t").replace('\n', "\r\n")),
            json!({"kind": "List", "items": [clean]}).to_string(),
        ] {
            assert_eq!(job(&text).as_ref(), Ok(&clean), "{text}");
        }
        let utf16: Vec<u8> = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(job(utf16), Ok(clean));
    }

    #[test]
    fn aliases_have_one_budget_for_the_whole_file() {
        let level = |name: char, of: &str| format!("{name}: &{name} [{}]\n", [of; 9].join(","));
        let nested = [level('a', "x"), level('b', "*a"), level('c', "*b"), level('d', "*c")].concat();
        let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), ["*a"; 50].join(","));
        for document in [nested, long] {
            let file = |documents| format!("{}{JOB}", format!("{document}---\n").repeat(documents));
            assert!(job(file(1)).is_ok());
            assert!(job(file(30)).is_err_and(|error| error.contains("aliases")));
        }
        assert!(job(format!("{}{JOB}", "kind: ConfigMap\n---\n".repeat(2000))).is_ok());
    }

    #[test]
    fn a_file_that_cannot_be_used_says_why() {
        let two = format!("{JOB}---\n{}", JOB.replace("name: read-config", "name: other"));
        for (text, cause) in [
            ("", "no object of kind"),
            ("just words", "no object of kind"),
            ("kind: EphemeralJob", "no spec"),
            ("a: [\nb: }", "line"),
            (&JOB.replace("command:", "comand:"), "comand: unknown field"),
            (&two, "--name: read-config, other"),
        ] {
            assert!(job(text).is_err_and(|error| error.contains(cause)), "{text}: {:?}", job(text));
        }
        assert_eq!(pick(&two, Some("other")).unwrap().0["metadata"]["name"], "other");
    }
}
