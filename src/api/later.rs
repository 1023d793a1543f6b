//! A spec that a later release has written.
//!
//! What this release does not know may be a limit, and running without a limit is worse than not running. But the job
//! is not wrong either, so it is held, with as much of its spec as can be read: a deadline or a cancel still ends it.

use serde_json::{Map, Value, json};

use super::spec::{self, Spec};

/// None if the spec has no field or value that is unknown here.
pub fn read(json: &str) -> Option<Spec> {
    let fields: Map<String, Value> = serde_json::from_str(json).ok()?;
    let (mut readable, mut unknown) = (json!(Spec::placeholder()), None);
    // One at a time, since a field that does not decode would hide those after it.
    for (name, value) in fields {
        let mut alone = json!(Spec::placeholder());
        alone[&name] = value;
        let (spec, path) = spec::decode::<Spec>(&alone.to_string());
        unknown = unknown.or(path);
        if spec.is_ok() {
            readable[&name] = alone[&name].take();
        }
    }
    Some(Spec { unknown: Some(unknown?), ..serde_json::from_value(readable).ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::limits::Seconds;

    #[test]
    fn the_deadline_and_the_cancel_are_read_beside_whatever_is_new() {
        let template = json!({"ephemeralContainers": [{"name": "a", "image": "i"}]});
        for (new, path) in [
            (json!({"newLimit": 1}), "spec.newLimit"),
            (json!({"inherit": ["Everything"]}), "spec.inherit[0]"),
            (json!({"template": null, "workflow": {}}), "spec.workflow"),
            (json!({"replicas": "10%", "zones": []}), "spec.zones"),
            (json!({"captureLogs": {"head": 1}}), "spec.captureLogs.head"),
        ] {
            let mut spec = json!({"allPods": true, "template": template, "cancel": true, "activeDeadlineSeconds": 9});
            json_patch::merge(&mut spec, &new);
            let spec = read(&spec.to_string()).unwrap();
            assert_eq!(spec.unknown.as_deref(), Some(path));
            assert!(spec.is_held() && spec.cancel && spec.active_deadline_seconds == Some(Seconds(9)), "{path}");
        }
    }

    #[test]
    fn a_spec_that_is_merely_wrong_is_not_from_a_later_release() {
        assert_eq!(read(r#"{"replicas": -1, "template": {"ephemeralContainers": 3}}"#), None);
    }
}
