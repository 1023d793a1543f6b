//! `-f`: finds the job in a file of manifests.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use serde_json::{Value, json};

use super::{fresh_name, parse_without_inherit};
use crate::{
    api::names,
    plugin::{
        failure::{Result, cannot},
        session::Session,
        show::{complain, text::one_line},
    },
};

/// The API server takes no larger request.
const MOST_BYTES: usize = 3 << 20;

/// The job's metadata and spec. Of several jobs, `name` picks one.
pub fn read(path: &Path, name: Option<&str>, session: &mut Session) -> Result<(Value, Value)> {
    let about = |problem: String| cannot(format!("{}: {problem}", path.display()));
    let (job, others) = pick(&bytes(path).map_err(|error| about(error.to_string()))?, name).map_err(about)?;
    if others > 0 {
        complain(&format!("Note: only the job is run; {others} more in the file are not applied."));
    }
    let meta = &job["metadata"];
    if let Some(namespace) = meta["namespace"].as_str().filter(|it| !it.is_empty() && *it != session.namespace) {
        if session.namespace_is_given {
            return Err(about(format!("its namespace is {namespace}, not {}", session.namespace)));
        }
        session.namespace =
            names::label(namespace).map_err(|why| about(format!("metadata.namespace: {why}")))?.to_string();
    }
    let name =
        meta["name"].as_str().map_or_else(|| fresh_name(meta["generateName"].as_str().unwrap_or("run")), String::from);
    // What `kubectl get -o yaml` adds is left behind.
    Ok((json!({"name": name, "labels": meta["labels"], "annotations": meta["annotations"]}), job["spec"].clone()))
}

fn bytes(path: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MOST_BYTES { Err(io::Error::other("it is larger than 3 MiB")) } else { Ok(bytes) }
}

/// With the number of other objects.
fn pick(mut bytes: &[u8], name: Option<&str>) -> std::result::Result<(Value, usize), String> {
    let mut objects = Vec::new();
    for document in serde_saphyr::read::<_, Value>(&mut bytes) {
        match document.map_err(|error| one_line(&error.without_snippet().to_string(), 500))? {
            Value::Null => {}
            list if list["items"].is_array() => objects.extend(list["items"].as_array().into_iter().flatten().cloned()),
            object => objects.push(object),
        }
    }
    let jobs: Vec<_> = objects.iter().filter(|object| object["kind"] == "EphemeralJob").collect();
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
    // Flags are about to change it, and need its shape to be right.
    if !job["spec"].is_object() {
        return Err("the job has no spec".into());
    }
    parse_without_inherit(&job["spec"])?;
    Ok((job.clone(), objects.len() - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    const JOB: &str = include_str!("../../../examples/read-config.yaml");

    fn job(bytes: impl AsRef<[u8]>) -> std::result::Result<Value, String> {
        pick(bytes.as_ref(), None).map(|(job, _)| job)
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
        assert_eq!(pick(two.as_bytes(), Some("other")).unwrap().0["metadata"]["name"], "other");
    }
}
