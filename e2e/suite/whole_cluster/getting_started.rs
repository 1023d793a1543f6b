//! Runs the commands of docs/getting-started.md, and compares what they print with the page.

use std::{env, fs, path::Path, process::Command};

use regex::Regex;

use crate::world::{World, image, plugin::spawn, setting};

const PAGE: &str = include_str!("../../../docs/getting-started.md");

#[test]
fn the_first_page_prints_what_it_shows() {
    let (_world, folder) = (World::alone_with_nothing(), tempfile::tempdir().unwrap());
    let with_our_image = |text: &str| text.replace("busybox:1.37", &image());
    fs::create_dir(folder.path().join("examples")).unwrap();
    fs::write(folder.path().join("examples/web.yaml"), with_our_image(include_str!("../../../examples/web.yaml")))
        .unwrap();

    let blocks = PAGE.split("```console\n").skip(1).map(|block| block.split_once("```").unwrap().0);
    let (commands, shown): (Vec<_>, Vec<_>) = blocks.flat_map(str::lines).partition(|line| line.starts_with("$ "));
    let script = String::from_iter(commands.iter().map(|line| format!("{}\n", with_our_image(&line[2..]))));
    let programs = Path::new(env!("CARGO_BIN_EXE_kubectl-ejob")).parent().unwrap();
    let mut shell = Command::new("bash");
    shell
        .args(["-e", "-c", &format!("trap 'jobs -p | xargs kill 2>/dev/null || true' EXIT\n{script}")])
        .current_dir(&folder);
    shell.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
    let printed = spawn(shell.env("KUBECONFIG", setting("EJOB_E2E_KUBECONFIG"))).end().fails(0, "");

    // Pods' names are random, and on several nodes a heading may say where they are.
    let varying = Regex::new(r"web-\w+-\w{5}| \(all on [^)]*\)").unwrap();
    let lasting = |text: &str| varying.replace_all(text, "").trim_end().to_owned();
    assert_eq!(lasting(&printed), lasting(&shown.join("\n")));
}
