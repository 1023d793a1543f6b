//! The shells that a container may have as `sh`, for the tests of our scripts.

use std::{path::PathBuf, process::Command, sync::LazyLock};

/// Each one's name and program. One that this machine lacks is fetched.
pub static SHELLS: LazyLock<[(&str, PathBuf); 3]> = LazyLock::new(|| {
    [("dash", "dash"), ("bash", "bash"), ("busybox", "busybox-static")].map(|(name, package)| {
        let mut tool = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/tool"));
        let found = tool.args([name, &format!("deb:{package}")]).output().unwrap();
        assert!(found.status.success(), "{found:?}");
        (name, String::from_utf8(found.stdout).unwrap().trim().into())
    })
});
