//! `spec.files`: what a command leaves in `$EJOB_FILES` is collected, and its record lists it.

use std::{borrow::Cow, fmt, str::FromStr};

use bytesize::{ByteSize, GIB, KIB, MIB};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// The variable that names the folder.
pub const FOLDER_ENV: &str = "EJOB_FILES";
/// The variable that has the pod's limit on ephemeral storage, in bytes. It is not set in a pod that has none.
pub const STORAGE_LIMIT_ENV: &str = "EJOB_STORAGE_LIMIT";
/// The operator may exec only in a container whose name begins with this.
pub const CONTAINER_PREFIX: &str = "ejob-files-";
/// The reason in the result of a pod that left a file which was not kept.
pub const FILES_NOT_COLLECTED: &str = "FilesNotCollected";

/// These two keep a pod's record, and all of a job's, to a size that suits etcd.
pub const MOST_FILES_OF_A_POD: usize = 100;
pub const MOST_FILES_OF_A_JOB: usize = 10_000;
pub const LONGEST_NAME: usize = 255;
/// S3 takes 10,000 parts, and ours have 5 MiB.
const MOST_BYTES: Size = Size(48 * GIB);
const DEFAULT_BYTES: Size = Size(GIB);

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Files {
    /// The most that is kept from one pod, such as 2Gi. The default is 1Gi, and the most is 48Gi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_bytes: Option<Size>,
}

impl Files {
    pub fn most_bytes(self) -> Size {
        self.max_bytes.unwrap_or(DEFAULT_BYTES)
    }

    pub fn check(self) -> Result<(), String> {
        match (Size(1)..=MOST_BYTES).contains(&self.most_bytes()) {
            true => Ok(()),
            false => Err(format!("must be above 0, and at most {MOST_BYTES}")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
pub struct FileRecord {
    /// Its path below $EJOB_FILES. Where a pod gets several containers, it begins with a folder for the container.
    pub name: String,
    /// Its length.
    #[schemars(extend("format" = "int64"))]
    pub bytes: u64,
    /// The SHA-256 of its content.
    pub sha256: String,
}

/// Whether a name can be stored in a record, and can only lead down from a folder.
pub fn is_fit_name(name: &str) -> bool {
    let leads_down = name.split('/').all(|part| !["", ".", ".."].contains(&part));
    leads_down && name.len() <= LONGEST_NAME && !name.contains(char::is_control)
}

/// A number of bytes. In a manifest it is a number, or a quantity such as `2Gi`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Size(pub u64);

#[derive(Deserialize, Serialize)]
#[serde(untagged, expecting = "a number of bytes, or a quantity such as 2Gi")]
enum Written {
    Number(u64),
    Quantity(String),
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Size, &'static str> {
        text.parse().map(|ByteSize(bytes)| Size(bytes)).map_err(|_| "expected a size such as 500Mi or 2Gi")
    }
}

/// It is exact, so it takes the largest unit that leaves no fraction.
impl fmt::Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut units = [(GIB, "Gi"), (MIB, "Mi"), (KIB, "Ki")].into_iter();
        let (unit, suffix) = units.find(|(unit, _)| self.0 > 0 && self.0.is_multiple_of(*unit)).unwrap_or((1, ""));
        write!(out, "{}{suffix}", self.0 / unit)
    }
}

impl TryFrom<Written> for Size {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Size, &'static str> {
        match written {
            Written::Number(bytes) => Ok(Size(bytes)),
            Written::Quantity(text) => text.parse(),
        }
    }
}

impl From<Size> for Written {
    fn from(size: Size) -> Written {
        Written::Quantity(size.to_string())
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1, "pattern": r"^[0-9]+(\.[0-9]+)?([KMG]i|[kMG])?$"})
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_size_means_what_it_does_in_kubernetes() {
        for (written, bytes, again) in [
            (json!("2Gi"), 2 << 30, "2Gi"),
            (json!("1.5Gi"), 3 << 29, "1536Mi"),
            (json!("1k"), 1000, "1000"),
            (json!("5M"), 5_000_000, "5000000"),
            (json!(2048), 2048, "2Ki"),
        ] {
            let size: Size = serde_json::from_value(written).unwrap();
            assert_eq!((size.0, json!(size)), (bytes, json!(again)));
        }
    }

    #[test]
    fn a_name_can_only_lead_down() {
        assert!(["heap.hprof", "a/b c/..d", "-rf", "é"].into_iter().all(is_fit_name));
        for name in ["", "/etc/passwd", "../a", "a/../../b", "a//b", "a/", ".", "a\nb", "\x1b[2J", &"a".repeat(256)] {
            assert!(!is_fit_name(name), "{name:?}");
        }
    }
}
