//! Files that outlive the pod.

mod boundary;
mod bucket;
mod keeping;
mod store_faults;
mod without_operator;

use std::{fs, path::Path};

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::world::{World, chart, eventually, items, kubectl, merge, text};

/// The chart's operator in a namespace of its own, with files on, for one test. Only a pod can be behind a Service's proxy.
pub struct Installation {
    pub home: World,
    manifests: String,
}

impl Installation {
    /// Without a store in the values, it has a volume.
    pub fn serving(world: &World, values: Value) -> Installation {
        let home = world.beside();
        home.enforce("restricted");
        let base = json!({
            "watchNamespaces": [world.namespace], "apiGroup": "ejob.dev", "fullnameOverride": "operator", "replicaCount": 1,
            "files": {"enabled": true, "volume": {"emptyDir": {}}},
        });
        let templates = ["operator-rbac", "exec-policy", "downloads", "deployment"];
        let manifests = chart::render(&home.namespace, &merge(base, values), &templates);
        kubectl(&["apply", "-f", "-"], &manifests).unwrap();
        let installation = Installation { home, manifests };
        eventually("the operator leads", || installation.log().contains("watching EphemeralJobs"));
        installation
    }

    pub fn log(&self) -> String {
        self.home.kubectl(&["logs", "deployment/operator"], "").unwrap_or_default()
    }

    pub fn account(&self) -> String {
        format!("system:serviceaccount:{}:operator", self.home.namespace)
    }

    pub fn pod(&self) -> Value {
        self.home.pods().remove(0)
    }
}

impl Drop for Installation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the log of the operator that keeps files\n{}", self.log());
        }
        _ = kubectl(&["delete", "--wait=false", "-f", "-"], &self.manifests);
    }
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    digest(&SHA256, bytes.as_ref()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The names in a result's `files`.
fn names(result: &Value) -> Vec<&str> {
    items(&result["files"]).iter().map(|file| text(&file["name"])).collect()
}

/// Every file below a folder, by its path from there.
pub fn saved(folder: &Path) -> Vec<String> {
    let all = glob::glob(&format!("{}/**/*", folder.display())).unwrap().map(Result::unwrap);
    all.filter(|path| !path.is_dir()).map(|path| path.strip_prefix(folder).unwrap().display().to_string()).collect()
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// Until no container of a job's runs in any pod. Each removes its files before it ends.
fn await_no_keeper(world: &World) {
    eventually("the containers have ended", || {
        let pods = world.pods();
        let mut statuses = pods.iter().flat_map(|pod| items(&pod["status"]["ephemeralContainerStatuses"]));
        statuses.all(|it| it["state"]["terminated"].is_object())
    });
}
