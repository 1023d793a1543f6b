//! What a test runs in: a namespace of its own, an operator that serves it, and a monitor that watches it.
//!
//! When the test ends, the world checks the operator's log and the monitor, prints all it knows if the test has
//! failed, and cleans up.

pub mod api;
pub mod chart;
mod jobs;
mod monitor;
pub mod operator;
pub mod plugin;
pub mod pods;
pub mod proxy;
pub mod waiting;

use std::{
    fs::File,
    io::{Read, Seek, Write},
    process::{Child, Command, ExitStatus, Output},
    rc::Rc,
    sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

pub use jobs::{Job, merge, shell};
pub use pods::HELD;
use serde_json::{Value, json};
pub use waiting::{consistently, eventually};

use self::{api::Api, monitor::Monitor, operator::Operator};

pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set. Run `make e2e`, or see docs/testing.md."))
}

pub fn image() -> String {
    setting("EJOB_E2E_IMAGE")
}

const NAMESPACE_PREFIX: &str = "ejob-e2e-";

/// Tests share the cluster, except those that do something to all of it.
static CLUSTER: RwLock<()> = RwLock::new(());

#[expect(dead_code, reason = "held for as long as the world lives")]
enum Tenancy {
    Shared(RwLockReadGuard<'static, ()>),
    Alone(RwLockWriteGuard<'static, ()>),
}

pub struct World {
    pub api: Api,
    pub namespace: String,
    pub group: &'static str,
    pub operator: Operator,
    pub monitor: Monitor,
    tenancy: Rc<Tenancy>,
}

impl World {
    /// Served by the chart's operator.
    pub fn new() -> World {
        World::without_operator().under_chart()
    }

    /// Served by a process of the test's own.
    pub fn with_process() -> World {
        let mut world = World::without_operator();
        world.operator.start();
        world
    }

    /// For a process that has not been started.
    pub fn without_operator() -> World {
        World::create(
            Rc::new(Tenancy::Shared(CLUSTER.read().unwrap_or_else(PoisonError::into_inner))),
            chart::ensure_installed,
        )
    }

    /// For what needs nothing installed.
    pub fn without_ejob() -> World {
        World::create(Rc::new(Tenancy::Shared(CLUSTER.read().unwrap_or_else(PoisonError::into_inner))), |_| {})
    }

    /// With no other test running, and the process not started.
    pub fn alone_with_chart() -> World {
        World::alone(chart::ensure_installed)
    }

    /// The same, in a cluster that has nothing of ejob.
    pub fn alone_with_nothing() -> World {
        World::alone(|_| chart::remove_all())
    }

    /// The same, for a test that has no use for whatever is installed.
    pub fn alone_without_ejob() -> World {
        World::alone(|_| {})
    }

    fn alone(prepare: fn(&Api)) -> World {
        World::create(Rc::new(Tenancy::Alone(CLUSTER.write().unwrap_or_else(PoisonError::into_inner))), prepare)
    }

    /// A second namespace for the same test.
    pub fn beside(&self) -> World {
        World::create(self.tenancy.clone(), |_| {})
    }

    pub fn under_chart(mut self) -> World {
        (self.group, self.operator.in_cluster) = ("apps.kruise.io", true);
        self
    }

    fn create(tenancy: Rc<Tenancy>, prepare: fn(&Api)) -> World {
        let api = Api::connect();
        prepare(&api);
        let created = api.create("/api/v1/namespaces", json!({"metadata": {"generateName": NAMESPACE_PREFIX}}));
        let namespace = text(&created["metadata"]["name"]).to_owned();
        let account = format!("/api/v1/namespaces/{namespace}/serviceaccounts/default");
        eventually("the namespace can have pods", || api.find(&account));
        let monitor = Monitor::start(&api, &namespace);
        World { operator: Operator::new(&api, &namespace), api, namespace, group: "ejob.dev", monitor, tenancy }
    }

    /// In this namespace. `resource` is as kubectl takes it.
    pub fn grant(&self, user: &str, verb: &str, resource: &str) {
        let role = format!("granted-{}", fastrand::u32(..));
        self.kubectl(&["create", "role", &role, "--verb", verb, "--resource", resource], "").unwrap();
        self.kubectl(&["create", "rolebinding", &role, "--role", &role, "--user", user], "").unwrap();
        eventually("the right is in force", || self.api.may(user, &self.namespace, verb, resource));
    }

    /// An object that has no namespace. It gets this one's name, and goes with it.
    pub fn create_global(&self, collection: &str, object: Value) {
        let uid = self.api.get(&format!("/api/v1/namespaces/{}", self.namespace))["metadata"]["uid"].take();
        let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": self.namespace, "uid": uid});
        self.api.create(
            collection,
            merge(object, json!({"metadata": {"name": self.namespace, "ownerReferences": [owner]}})),
        );
    }

    /// As it is written, but for the image.
    pub fn apply_example(&self, example: &str) {
        let manifest = std::fs::read_to_string(format!("{}/examples/{example}.yaml", env!("CARGO_MANIFEST_DIR")));
        self.kubectl(&["apply", "-f", "-"], &manifest.unwrap().replace("busybox:1.37", &image())).unwrap();
    }

    /// `collection` is `pods`, say, or `apps/v1/deployments`.
    pub fn path(&self, collection: &str) -> String {
        match collection.split_once("/v1") {
            Some((group, rest)) => {
                let (version, rest) = rest.split_once('/').unwrap();
                format!("/apis/{group}/v1{version}/namespaces/{}/{rest}", self.namespace)
            }
            None => format!("/api/v1/namespaces/{}/{collection}", self.namespace),
        }
    }

    pub fn kubectl(&self, arguments: &[&str], input: &str) -> Result<String, String> {
        kubectl(&[&["--namespace", &self.namespace], arguments].concat(), input)
    }

    /// The reason and note of each event about a job.
    pub fn events(&self) -> Vec<(String, String)> {
        let events = self.api.list(&self.path("events.k8s.io/v1/events"));
        let ours = events.iter().filter(|event| event["regarding"]["kind"] == "EphemeralJob");
        ours.map(|event| (text(&event["reason"]).into(), text(&event["note"]).into())).collect()
    }

    fn print_evidence(&self) {
        eprintln!("--- the operator's log\n{}", self.operator.log());
        let kinds = format!("ephemeraljobs.{},ejobresults", self.group);
        let statuses = r#"jsonpath={range .items[*]}{.metadata.name} {.status.ephemeralContainerStatuses}{"\n"}{end}"#;
        for arguments in
            [&["get", &kinds, "-o", "yaml"][..], &["get", "pods"], &["get", "pods", "-o", statuses], &["events"]]
        {
            eprintln!("--- kubectl {}\n{}", arguments.join(" "), self.kubectl(arguments, "").unwrap_or_else(|it| it));
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let problems = [self.operator.stop_and_check(), self.monitor.problems()].concat();
        if std::thread::panicking() || !problems.is_empty() {
            self.print_evidence();
        }
        // Finalizers that a test left on would keep the namespace for ever.
        for kind in ["pods", &format!("{}/v1alpha1/ephemeraljobs", self.group)] {
            let objects = self.api.try_call("GET", &self.path(kind), &Value::Null).unwrap_or_default();
            for object in items(&objects["items"]).iter().filter(|it| !it["metadata"]["finalizers"].is_null()) {
                let path = format!("{}/{}", self.path(kind), name(object));
                _ = self.api.try_call("PATCH", &path, &json!({"metadata": {"finalizers": null}}));
            }
        }
        for workloads in ["apps/v1/deployments", "apps/v1/statefulsets"] {
            _ = self.api.try_call("DELETE", &self.path(workloads), &Value::Null);
        }
        _ = self.api.try_call("DELETE", &format!("/api/v1/namespaces/{}", self.namespace), &Value::Null);
        assert!(std::thread::panicking() || problems.is_empty(), "{}", problems.join("\n"));
    }
}

pub fn install(manifests: &str) {
    kubectl(&["apply", "-f", "-"], manifests).unwrap();
    eventually("the definitions are served", || {
        kubectl(&["wait", "--for=condition=Established", "crd", "-l", "app.kubernetes.io/name=ejob"], "")
    });
}

pub fn kubectl(arguments: &[&str], input: &str) -> Result<String, String> {
    output(Command::new("kubectl").arg("--kubeconfig").arg(setting("EJOB_E2E_KUBECONFIG")).args(arguments), input)
}

/// Standard output, or standard error if it fails.
fn output(command: &mut Command, input: &str) -> Result<String, String> {
    let output = run(command, input);
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// A command that hangs fails its test instead of stalling the suite.
pub fn run(command: &mut Command, input: &str) -> Output {
    let [mut stdin, mut stdout, mut stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    command.stdin(stdin).stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
    let mut child = Process(command.spawn().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")));
    let status = waiting::within(120, &format!("{command:?} exits"), || child.exit());
    let content = |file: &mut File| {
        let mut content = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut content)).unwrap();
        content
    };
    Output { status, stdout: content(&mut stdout), stderr: content(&mut stderr) }
}

/// A child that does not outlive its test.
pub struct Process(pub Child);

impl Process {
    pub fn exit(&mut self) -> Result<ExitStatus, String> {
        self.0.try_wait().unwrap().ok_or_else(|| "it runs".into())
    }

    pub fn signal(&self, signal: &str) {
        run(Command::new("sh").args(["-c", r#"kill -s "$0" "$1""#, signal, &self.0.id().to_string()]), "");
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn time(value: &Value) -> k8s_openapi::jiff::Timestamp {
    text(value).parse().unwrap_or_else(|_| panic!("{value} is not a time"))
}
