//! The recipes of the folder `recipes`.

use serde_json::Value;

const FILES: [&str; 20] = [
    include_str!("../../../recipes/capture.yaml"),
    include_str!("../../../recipes/capture-file.yaml"),
    include_str!("../../../recipes/checksum.yaml"),
    include_str!("../../../recipes/connections.yaml"),
    include_str!("../../../recipes/crash-files.yaml"),
    include_str!("../../../recipes/disk.yaml"),
    include_str!("../../../recipes/dns.yaml"),
    include_str!("../../../recipes/find-file.yaml"),
    include_str!("../../../recipes/go-profile.yaml"),
    include_str!("../../../recipes/jvm-heap.yaml"),
    include_str!("../../../recipes/jvm-profile.yaml"),
    include_str!("../../../recipes/jvm-threads.yaml"),
    include_str!("../../../recipes/jvm-threads-file.yaml"),
    include_str!("../../../recipes/memory.yaml"),
    include_str!("../../../recipes/memory-limit.yaml"),
    include_str!("../../../recipes/open-files.yaml"),
    include_str!("../../../recipes/processes.yaml"),
    include_str!("../../../recipes/python-profile.yaml"),
    include_str!("../../../recipes/python-stacks.yaml"),
    include_str!("../../../recipes/reach.yaml"),
];

/// Their manifests.
pub fn all() -> impl Iterator<Item = Value> {
    FILES.iter().map(|file| serde_saphyr::from_str(file).expect("a test reads every one"))
}

#[cfg(test)]
mod tests {
    use std::{
        fs,
        os::unix::fs::{PermissionsExt, symlink},
        process::Command,
    };

    use tempfile::TempDir;

    use super::*;
    use crate::plugin::recipes::lookup::{built_in, parse};

    #[test]
    fn every_file_is_a_recipe_that_is_bounded_and_names_its_privileges_and_memory() {
        let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes")).unwrap();
        let files = folder.filter_map(|it| Some(it.unwrap().file_name().to_str()?.strip_suffix(".yaml")?.to_owned()));
        let mut files: Vec<_> = files.collect();
        files.sort();
        let recipes: Vec<_> = all().map(|manifest| parse(&manifest).unwrap()).collect();
        assert_eq!(Vec::from_iter(recipes.iter().map(|it| &*it.name)), files);
        for recipe in recipes {
            let limits = recipe.version.limits;
            assert!(limits.parallelism.is_some() && limits.pod_timeout_seconds.is_some(), "{}", recipe.name);
            for subject in ["\nPrivileges: ", "\nMemory: "] {
                assert!(recipe.spec.description.contains(subject), "{}", recipe.name);
            }
        }
    }

    /// A made-up node, in which the app's first process is 7.
    struct Node(TempDir);

    impl Node {
        fn new(own_cgroup: &str, apps_cgroup: &str) -> Node {
            let node = Node(tempfile::tempdir().unwrap());
            node.write("proc/self/cgroup", own_cgroup);
            node.add_process(7, apps_cgroup, 1);
            node.write("app/etc/passwd", "");
            symlink(node.0.path().join("app"), node.0.path().join("proc/7/root")).unwrap();
            node
        }

        /// `APP`, `OWN`, `SIDE` and `NODE` stand for containers' IDs, in both the path and the text.
        fn write(&self, path: &str, text: &str) {
            let with_ids = |text: &str| {
                let ids = [("APP", "a"), ("OWN", "b"), ("SIDE", "c"), ("NODE", "d")];
                ids.iter().fold(text.to_owned(), |text, (name, digit)| text.replace(name, &digit.repeat(64)))
            };
            let path = self.0.path().join(with_ids(path));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, with_ids(text) + "\n").unwrap();
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }

        fn add_process(&self, pid: u32, cgroup: &str, resident: u32) {
            self.write(&format!("proc/{pid}/cgroup"), cgroup);
            self.write(&format!("proc/{pid}/status"), &format!("VmRSS: {resident} kB"));
        }

        /// Runs the recipe's last script. Returns whether it succeeded, and all that it printed.
        fn run(&self, recipe: &str) -> (bool, String) {
            let manifest = built_in(recipe).unwrap();
            let command = &manifest["spec"]["job"]["template"]["ephemeralContainers"][0]["command"];
            let script = command.as_array().unwrap().last().unwrap().as_str().unwrap();
            let top = self.0.path().display();
            let script = script.replace("/proc/", &format!("{top}/proc/")).replace(" /sys/", &format!(" {top}/sys/"));
            let output = Command::new("sh")
                .args(["-c", &format!("exec 2>&1; PATH={top}/bin:$PATH\n{script}")])
                .envs([("TARGET_PID", "7"), ("HOST", "db"), ("PORT", "5432"), ("NAME", "passwd")])
                .env("TARGET_ROOT", format!("{top}/proc/7/root"))
                .output()
                .unwrap();
            (output.status.success(), String::from_utf8(output.stdout).unwrap())
        }
    }

    #[test]
    fn the_apps_processes_are_found_under_every_form_of_cgroup() {
        let forms = [
            ("0::/", "0::/../cri-containerd-ID.scope"),
            ("0::/", "0::/../../crio-ID.scope/container"),
            ("0::/", "0::/../ID"),
            ("0::/kubepods.slice/cri-containerd-OWN.scope", "0::/kubepods.slice/cri-containerd-ID.scope"),
            ("9:cpu:/\n8:pids:/kubepods/pod1/OWN\n0::/", "9:cpu:/\n8:pids:/kubepods/pod1/ID\n0::/"),
            ("8:pids:/docker/NODE/kubelet/OWN\n0::/docker/NODE", "8:pids:/docker/NODE/kubelet/ID\n0::/docker/NODE"),
        ];
        for (own, form) in forms {
            let node = Node::new(own, &form.replace("ID", "APP"));
            node.add_process(8, &form.replace("ID.scope", "APP.scope/child").replace("ID", "APP/child"), 20);
            node.add_process(1, &form.replace("ID", "SIDE"), 300);
            node.add_process(9, own, 4000);
            node.add_process(10, "0::/../../crio-conmon-APP.scope", 50000);
            assert_eq!(node.run("memory"), (true, "21 KiB resident, 0 KiB anonymous, processes: 2\n".into()), "{form}");
        }
    }

    #[test]
    fn a_sandbox_that_shows_our_own_process_as_the_apps_is_said() {
        for cgroup in ["", "0::/", "7:pids:/OWN"] {
            let node = Node::new(cgroup, cgroup);
            let root = node.0.path().join("proc/7/root");
            fs::remove_file(&root).unwrap();
            symlink("/", root).unwrap();
            let about_files = ["checksum", "disk", "find-file", "memory-limit", "open-files"];
            for recipe in about_files.into_iter().chain([
                "jvm-profile",
                "jvm-threads",
                "memory",
                "processes",
                "python-profile",
                "python-stacks",
            ]) {
                let (succeeded, said) = node.run(recipe);
                assert!(!succeeded && said.contains("a sandbox such as gVisor hides"), "{recipe}: {said}");
            }
        }
    }

    #[test]
    fn memory_limit_leaves_out_cache_and_finds_a_privileged_apps_cgroup() {
        const MIB: u64 = 1 << 20;
        let answer = |files: &[(&str, String)]| {
            let node = Node::new("0::/", "0::/../cri-containerd-APP.scope");
            files.iter().for_each(|(path, text)| node.write(path, text));
            node.run("memory-limit")
        };
        let half = (true, "50.0% of the limit: 4096 of 8192 MiB, without 3072 MiB of cache\n".to_owned());
        let v2_stat = ["active_file", "inactive_file", "slab_reclaimable"].map(|it| format!("{it} {}", 1024 * MIB));
        let v2 = |folder: &str, limit: &str, of_pod: &str| {
            let paths = ["stat", "current", "max"].map(|it| format!("app/sys/fs/cgroup/{folder}/memory.{it}"));
            answer(&[
                (&paths[0], v2_stat.join("\n")),
                (&paths[1], (7168 * MIB).to_string()),
                (&paths[2], limit.into()),
                ("sys/fs/cgroup/memory.max", of_pod.into()),
            ])
        };
        let limit = (8192 * MIB).to_string();
        assert_eq!(v2(".", &limit, "max"), half);
        assert_eq!(v2("kubepods.slice/pod1.slice/cri-containerd-APP.scope", &limit, "max"), half);
        assert_eq!(v2(".", "max", "max"), (true, "no memory limit is set\n".into()));
        let (_, said) = v2(".", &limit, &limit);
        assert!(said.starts_with("50.0%") && said.contains("The pod has 8192 MiB for all its containers"), "{said}");

        // Of the cache, 1024 MiB are in tmpfs, and so on neither list of files.
        let v1_stat = [("rss", 3072), ("cache", 4096), ("active_file", 1024), ("inactive_file", 2048)]
            .map(|(name, size)| format!("{name} 0\ntotal_{name} {}", size * MIB));
        let none = "9223372036854771712";
        let v1 = |limit: &str| {
            answer(&[
                ("app/sys/fs/cgroup/memory/memory.stat", v1_stat.join("\n")),
                ("app/sys/fs/cgroup/memory/memory.limit_in_bytes", limit.into()),
                ("sys/fs/cgroup/memory/memory.limit_in_bytes", none.into()),
            ])
        };
        assert_eq!(v1(&limit), half);
        assert_eq!(v1(none), (true, "no memory limit is set\n".into()));
        let (succeeded, said) = answer(&[]);
        assert!(!succeeded && said.contains("does not show its memory"), "{said}");
    }

    #[test]
    fn reach_gives_the_cause_with_the_nc_of_the_official_busybox() {
        let node = Node::new("", "");
        let stand_in = r#"#!/bin/sh
            case $1 in
              --help) printf '\t-v\tVerbose\n' >&2 ;;
              -vv) printf 'nc: db (10.0.0.9:5432): Connection refused\nsent 0, rcvd 0\n' >&2 ;;
            esac
            exit 1"#;
        node.write("bin/nc", stand_in);
        assert_eq!(node.run("reach"), (false, "db port 5432 is not reached: Connection refused\n".into()));
    }

    #[test]
    fn find_file_loses_no_name_beyond_those_that_it_sorts() {
        let node = Node::new("", "");
        node.write("bin/find", "#!/bin/sh\nseq 22000 -1 10001 | sed 's|^|./|'");
        let names = (12001..=22000).chain((10001..=12000).rev()).map(|number| format!("/{number}\n"));
        assert_eq!(node.run("find-file"), (true, names.collect()));
        node.write("bin/find", "#!/bin/sh\nexit 137");
        assert_eq!(node.run("find-file"), (false, String::new()));
    }
}
