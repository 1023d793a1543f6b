//! The operator under test: the chart's, in the cluster, or the same program as a child process.
//!
//! A process is for tests that kill it or set its flags. It serves the group `ejob.dev`, which the chart's does not,
//! and has the rights that the chart gives for `watchNamespaces`.

use std::{
    fs::{self, File},
    process::{Command, ExitStatus},
};

use k8s_openapi::jiff::Timestamp;
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{
    NAMESPACE_PREFIX, Process,
    api::{Api, kubeconfig},
    chart, eventually, items, kubectl, name, run, setting, text,
    waiting::within,
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_ejob-operator");

pub fn command() -> Command {
    command_of(PROGRAM)
}

pub fn command_of(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG"));
    command
}

pub fn manifests(flags: &[&str]) -> String {
    String::from_utf8(run(command().arg("manifests").args(flags), "").stdout).unwrap()
}

pub struct Operator {
    pub program: String,
    pub flags: Vec<String>,
    pub kubeconfig: Kubeconfig,
    /// For the chart that gives the process its rights. Null for an administrator's.
    pub values: Value,
    /// Whether the chart's operator is under test.
    pub in_cluster: bool,
    variables: Vec<(&'static str, String)>,
    api: Api,
    namespace: String,
    began: Timestamp,
    rights: Option<String>,
    process: Option<Process>,
    files: [NamedTempFile; 2],
    provoked: Vec<&'static str>,
}

impl Operator {
    pub fn new(api: &Api, namespace: &str) -> Operator {
        let flags = ["--namespace", namespace, "--api-group=ejob.dev", "--log-level=debug", "--listen=off"];
        Operator {
            program: PROGRAM.into(),
            flags: flags.map(String::from).into(),
            kubeconfig: kubeconfig(),
            values: json!({"watchNamespaces": [namespace], "apiGroup": "ejob.dev", "fullnameOverride": "operator"}),
            in_cluster: false,
            variables: Vec::new(),
            api: api.clone(),
            namespace: namespace.into(),
            began: Timestamp::now(),
            rights: None,
            process: None,
            files: [(); 2].map(|()| NamedTempFile::new().unwrap()),
            provoked: Vec::new(),
        }
    }

    /// For a process that has not been started.
    pub fn keep_files_in(&mut self, store: &str, variables: &[(&'static str, String)]) {
        let service = format!("--files-service={}/operator-files", self.namespace);
        self.flags.extend([format!("--files-store={store}"), service, "--files-listen=off".into()]);
        (self.values["files"], self.variables) = (json!({"enabled": true}), variables.into());
    }

    pub fn start(&mut self) {
        self.start_until("watching EphemeralJobs");
    }

    /// Returns when it has logged this once more.
    pub fn start_until(&mut self, line: &str) {
        assert!(self.process.is_none(), "the operator is running already");
        let [log, config] = self.files.each_ref().map(|file| file.path().to_owned());
        if self.rights.is_none() && !self.values.is_null() {
            self.grant_rights();
        }
        fs::write(&config, serde_json::to_vec(&self.kubeconfig).unwrap()).unwrap();
        let before = self.process_log().matches(line).count();
        let log = File::options().append(true).open(log).unwrap();
        self.process = Some(Process(
            command_of(&self.program)
                .env("KUBECONFIG", config)
                .envs(self.variables.clone())
                .args(&self.flags)
                .stderr(log)
                .spawn()
                .unwrap(),
        ));
        eventually(&format!("the operator logs {line:?}"), || self.process_log().matches(line).count() > before);
    }

    fn grant_rights(&mut self) {
        let templates =
            if self.values["files"].is_null() { &["operator-rbac"][..] } else { &["operator-rbac", "exec-policy"] };
        let rights = chart::render(&self.namespace, &self.values, templates);
        kubectl(&["apply", "-f", "-"], &rights).unwrap();
        self.rights = Some(rights);
        let account = format!("system:serviceaccount:{}:operator", self.namespace);
        eventually("the rights are in force", || self.api.may(&account, &self.namespace, "list", "pods"));
        for user in &mut self.kubeconfig.auth_infos {
            user.auth_info.get_or_insert_default().impersonate = Some(account.clone());
        }
    }

    /// Of a process that has been started. Those that `keeps` refuses are taken away, and the rest are given back.
    pub fn set_rights(&self, keeps: impl Fn(&str, &str) -> bool) {
        let objects: Vec<Value> = serde_saphyr::from_multiple(self.rights.as_ref().unwrap()).unwrap();
        let is_main = |it: &Value| it["kind"] == "Role" && it["rules"][0]["resources"] == json!(["pods"]);
        let mut role = objects.into_iter().find(is_main).unwrap();
        let rules = role["rules"].as_array_mut().unwrap();
        for rule in rules.iter_mut() {
            let resource = text(&rule["resources"][0]).to_owned();
            rule["verbs"].as_array_mut().unwrap().retain(|verb| keeps(text(verb), &resource));
        }
        rules.retain(|rule| !items(&rule["verbs"]).is_empty());
        kubectl(&["replace", "-f", "-"], &role.to_string()).unwrap();
        let account = format!("system:serviceaccount:{}:operator", self.namespace);
        let is_in_force =
            |(verb, resource)| self.api.may(&account, &self.namespace, verb, resource) == keeps(verb, resource);
        eventually("the rights are in force", || {
            [("watch", "pods"), ("patch", "pods/ephemeralcontainers")].into_iter().all(is_in_force)
        });
    }

    pub fn kill(&mut self) {
        let mut process = self.process.take().expect("the operator is running");
        assert!(process.exit().is_err(), "the operator had exited by itself");
    }

    pub fn signal(&self, signal: &str) {
        self.process.as_ref().expect("the operator is running").signal(signal);
    }

    pub fn terminate(&mut self) -> ExitStatus {
        self.signal("TERM");
        let mut process = self.process.take().unwrap();
        within(20, "the operator exits", || process.exit())
    }

    /// Warnings with this in them are the test's doing.
    pub fn may_warn(&mut self, about: &'static str) {
        self.provoked.push(about);
    }

    /// Of the chart's operator, what it has logged during this test, less what is about other tests.
    pub fn log(&self) -> String {
        let mut log = self.process_log();
        for pod in self.pods() {
            let since = self.began.strftime("%FT%TZ");
            let path = format!("/api/v1/namespaces/{}/pods/{}/log?sinceTime={since}", chart::NAMESPACE, name(&pod));
            let lines = self.api.text(&path).unwrap_or_default();
            let is_ours = |line: &&str| line.contains(&self.namespace) || !line.contains(NAMESPACE_PREFIX);
            log.extend(lines.split_inclusive('\n').filter(is_ours));
        }
        log
    }

    fn process_log(&self) -> String {
        fs::read_to_string(self.files[0].path()).unwrap()
    }

    fn pods(&self) -> Vec<Value> {
        if self.in_cluster { chart::pods(&self.api) } else { Vec::new() }
    }

    pub fn stop_and_check(&mut self) -> Vec<String> {
        let log = self.log();
        let alarming = log.lines().filter(|line| ["WARN", "ERROR", "panicked"].iter().any(|it| line.contains(it)));
        let unprovoked = alarming.filter(|line| !self.provoked.iter().any(|about| line.contains(about)));
        let mut problems: Vec<_> = unprovoked.map(|line| format!("the operator logged: {line}")).collect();
        let exit = self.process.take().and_then(|mut process| process.exit().ok());
        problems.extend(exit.map(|status| format!("the operator crashed: {status}")));
        for pod in self.pods() {
            let restarted = items(&pod["status"]["containerStatuses"]).iter().filter(|it| it["restartCount"] != 0);
            problems.extend(restarted.map(|status| format!("the operator crashed: {status}")));
        }
        if let Some(rights) = self.rights.take() {
            _ = kubectl(&["delete", "--wait=false", "-f", "-"], &rights);
        }
        problems
    }
}
