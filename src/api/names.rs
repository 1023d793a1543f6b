//! Names that users type and that go into URLs.

use std::sync::Arc;

fn is_label(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    !text.is_empty() && text.bytes().all(is_allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// Of a namespace or a container.
pub fn label(name: &str) -> Result<Arc<str>, &'static str> {
    (name.len() <= 63 && is_label(name))
        .then(|| name.into())
        .ok_or("a name has 1 to 63 lower-case letters, digits and inner hyphens")
}

/// Of most other things.
pub fn subdomain(name: &str) -> Result<String, &'static str> {
    let is_valid = name.len() <= 253 && name.split('.').all(is_label);
    is_valid.then(|| name.into()).ok_or("a name has 1 to 253 lower-case letters, digits, inner hyphens and dots")
}
