//! Triggers, on pods that a test can make sick.

mod alerts;
mod boundary;
mod causes;

use serde_json::{Value, json};

use crate::world::{Job, World, eventually, image, items, merge, shell, text};

/// A pod that is Ready until it has /tmp/unready, and alive until it has /tmp/hung. Its restart is slow to come, because a busy
/// kubelet sends its events late.
pub fn patient() -> Value {
    let probe = |file: &str, failures: u32| json!({"exec": {"command": ["test", "!", "-e", file]}, "periodSeconds": 1, "timeoutSeconds": 5, "failureThreshold": failures});
    let app = json!({"readinessProbe": probe("/tmp/unready", 1), "livenessProbe": probe("/tmp/hung", 100)});
    // In a cluster that has no DNS, the kubelet's warnings about that would use up the pod's allowance of events.
    json!({"spec": {"containers": [app], "terminationGracePeriodSeconds": 1, "dnsPolicy": "Default"}})
}

/// The operator is a process, and has not been started. The namespace's recipe lists the app's /tmp.
pub fn world_with_a_recipe() -> World {
    let mut world = World::without_operator();
    world.operator.flags.push("--trigger-min-cooldown=0".into());
    let container = merge(json!({"name": "look", "image": image()}), shell("ls $TARGET_ROOT/tmp; echo end"));
    let job = json!({"defaultTarget": true, "inherit": ["Process"], "captureLogs": {}, "template": {"ephemeralContainers": [container]}});
    world.create_recipe(json!({"job": job, "parameters": [{"name": "DEPTH", "pattern": "[0-9]", "default": "1"}]}));
    world
}

impl World {
    pub fn user_name(&self) -> String {
        self.kubectl(&["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"], "").unwrap()
    }

    /// For the `app=web` pods, with this namespace's recipe and no cooldown.
    pub fn trigger_manifest(&self, author: &str, spec: Value) -> Value {
        let base = json!({"selector": {"matchLabels": {"app": "web"}}, "recipe": {"name": self.namespace}, "limits": {"cooldownSeconds": 0}});
        json!({
            "apiVersion": "ejob.dev/v1alpha1",
            "kind": "EphemeralJobTrigger",
            "metadata": {"name": "watch", "annotations": {"ejob.dev/author": author}},
            "spec": merge(base, spec),
        })
    }

    pub fn create_trigger(&self, spec: Value) {
        self.api.create(
            &self.path("ejob.dev/v1alpha1/ephemeraljobtriggers"),
            self.trigger_manifest(&self.user_name(), spec),
        );
    }

    pub fn edit_trigger(&self, spec: Value) {
        self.api.patch(&self.path("ejob.dev/v1alpha1/ephemeraljobtriggers/watch"), json!({"spec": spec}));
    }

    pub fn trigger_status(&self) -> Value {
        self.api.get(&self.path("ejob.dev/v1alpha1/ephemeraljobtriggers/watch"))["status"].take()
    }

    /// Returns the condition's message.
    #[track_caller]
    pub fn trigger_is(&self, reason: &str) -> String {
        eventually(&format!("the trigger is {reason}"), || {
            let ready = self.trigger_status()["conditions"][0].clone();
            if ready["reason"] == reason { Ok(text(&ready["message"]).into()) } else { Err(ready.to_string()) }
        })
    }

    /// Waits until it has fired and held back exactly so many, and returns the latest job.
    #[track_caller]
    pub fn trigger_counts(&self, fired: usize, held: usize) -> Job {
        let status = eventually(&format!("the trigger has fired {fired} and held back {held}"), || {
            let status = self.trigger_status();
            let are_created = items(&status["firings"]).iter().all(|it| it["outcome"] == "Created");
            if status["fired"] == fired && status["held"] == held && are_created {
                Ok(status)
            } else {
                Err(status.to_string())
            }
        });
        self.job(text(&status["firings"][0]["job"]))
    }

    pub fn in_app(&self, pod: &str, script: &str) {
        self.kubectl(&["exec", pod, "-c", "app", "--", "sh", "-c", script], "").unwrap();
    }

    /// Returns once the second has passed in which that began, since a pod's times have no fractions.
    pub fn await_readiness(&self, pod: &str, is_ready: bool) {
        eventually(&format!("{pod} is Ready: {is_ready}"), || {
            let pod = self.pod(pod);
            items(&pod["status"]["conditions"]).iter().any(|it| {
                let is_past = || {
                    crate::world::time(&it["lastTransitionTime"]).as_second()
                        < k8s_openapi::jiff::Timestamp::now().as_second()
                };
                it["type"] == "Ready" && (it["status"] == "True") == is_ready && is_past()
            })
        });
    }

    pub fn create_patients(&self, names: &[&str]) {
        names.iter().for_each(|name| _ = self.create_pod(name, patient()));
        names.iter().for_each(|name| self.await_readiness(name, true));
    }
}
