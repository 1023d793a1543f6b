//! CEL rules that refuse a bad job at `kubectl apply`, yet let the operator report on one that is already stored.
//!
//! A job may have been stored under another schema, and the server runs a definition's rules on every status write.

use serde_json::{Value, json};

/// For a field that cannot be changed. `path` may be empty. Before Kubernetes 1.33, a plain rule would also refuse the
/// status of a stored job that breaks it.
pub fn at_creation(path: &str, rule: &str, message: &str) -> Value {
    let mut rule =
        json!({"rule": format!("oldSelf.hasValue() || {rule}"), "optionalOldSelf": true, "message": message});
    if !path.is_empty() {
        rule["fieldPath"] = path.into();
    }
    rule
}

/// For the object's root: a rule on the field itself would not run when the field is added or removed. Comparing a
/// value of the wrong type is an error, which CEL's `||` forgives once the job has failed for it.
pub fn immutable(field: &str) -> Value {
    json!({
        "rule": format!(
            "has(self.spec.{field}) == has(oldSelf.spec.{field}) \
             && (!has(self.spec.{field}) || self.spec.{field} == oldSelf.spec.{field}) \
             || has(self.status) && has(self.status.conditions) \
             && self.status.conditions.exists(it, has(it.reason) && it.reason == 'InvalidSpec')"
        ),
        "message": "cannot be changed; create a new job",
        "fieldPath": format!(".spec.{field}"),
    })
}
