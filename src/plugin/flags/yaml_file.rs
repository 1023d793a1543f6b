//! Reads the objects in a file of manifests.

use serde_json::Value;

use crate::plugin::display::terminal::one_line;

/// The API server takes no larger request.
pub const MOST_KIB: usize = 3 << 10;
/// These two limit the whole file with its aliases expanded, since a few lines of aliases can stand for gigabytes.
const MOST_VALUES: usize = 150_000;
const MOST_TEXT: usize = 16 << 20;

pub fn objects(text: &str) -> Result<Vec<Value>, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_nodes: MOST_VALUES,
            max_documents: MOST_VALUES,
            max_total_scalar_bytes: MOST_TEXT,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple_with_options(text, options).map_err(explain)?;
    let mut objects = Vec::new();
    for mut document in documents.into_iter().filter(|document| !document.is_null()) {
        match document.get_mut("items").and_then(Value::as_array_mut) {
            Some(items) => objects.append(items),
            None => objects.push(document),
        }
    }
    Ok(objects)
}

fn explain(error: serde_saphyr::Error) -> String {
    match error {
        serde_saphyr::Error::AliasError { error, .. } | serde_saphyr::Error::WithSnippet { error, .. } => {
            explain(*error)
        }
        serde_saphyr::Error::Budget { .. } => format!(
            "it is too large or too deep: with its aliases expanded, a file may have {MOST_VALUES} values and {} MiB \
             of text",
            MOST_TEXT >> 20
        ),
        error => one_line(&error.to_string(), 500),
    }
}
