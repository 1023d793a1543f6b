//! The recipes of the folder `recipes`.

use serde_json::Value;

const FILES: [&str; 12] = [
    include_str!("../../../recipes/capture.yaml"),
    include_str!("../../../recipes/checksum.yaml"),
    include_str!("../../../recipes/connections.yaml"),
    include_str!("../../../recipes/disk.yaml"),
    include_str!("../../../recipes/dns.yaml"),
    include_str!("../../../recipes/find-file.yaml"),
    include_str!("../../../recipes/jvm-threads.yaml"),
    include_str!("../../../recipes/memory.yaml"),
    include_str!("../../../recipes/open-files.yaml"),
    include_str!("../../../recipes/processes.yaml"),
    include_str!("../../../recipes/python-stacks.yaml"),
    include_str!("../../../recipes/reach.yaml"),
];

/// Their manifests.
pub fn all() -> impl Iterator<Item = Value> {
    FILES.iter().map(|file| serde_saphyr::from_str(file).expect("a test reads every one"))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::plugin::recipes::lookup::parse;

    #[test]
    fn every_file_is_a_recipe_that_is_bounded_and_names_its_privileges() {
        let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes")).unwrap();
        let files = folder.filter_map(|it| Some(it.unwrap().file_name().to_str()?.strip_suffix(".yaml")?.to_owned()));
        let mut files: Vec<_> = files.collect();
        files.sort();
        let recipes: Vec<_> = all().map(|manifest| parse(&manifest).unwrap()).collect();
        assert_eq!(Vec::from_iter(recipes.iter().map(|it| &*it.name)), files);
        for recipe in recipes {
            let limits = recipe.version.limits;
            assert!(limits.parallelism.is_some() && limits.pod_timeout_seconds.is_some(), "{}", recipe.name);
            assert!(recipe.spec.description.contains("\nPrivileges: "), "{}", recipe.name);
        }
    }
}
