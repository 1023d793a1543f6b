//! `put`: one file into each pod.

use std::{
    fs::{self, File, Metadata},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use crate::{
    plugin::{
        connection::ConnectionFlags,
        display::{formats, progress::Progress, terminal::complain},
        exec::{
            execution::{Execution, Intent},
            input,
            output::Outputs,
            put, retry,
            sweep::Sweep,
            visit::Visit,
        },
        failure::{Result, cannot},
        flags::transfer::Transfer,
        interrupt::Interrupt,
    },
    transfer::put::Upload,
};

/// That of a new file whose content comes from a pipe.
const USUAL_MODE: u32 = 0o644;
/// The script's answer is one line.
const LONGEST_ANSWER: u32 = 16 << 10;

pub async fn put(connection: &ConnectionFlags, mut flags: Transfer) -> Result<()> {
    let [file, path] = flags.take_paths("put deploy/web ca.pem /etc/ssl/ca.pem")?;
    if flags.fleet.container.volumes_only {
        return Err(cannot("--volumes-only mounts the volumes read-only, so put cannot take it"));
    }
    let (upload, Transfer { fleet, view, .. }) = (&read(&file, &path, &flags)?, flags);
    let execution = &Execution::prepare(connection, &fleet, Intent::of_transfer("put", &fleet)?).await?;
    let is_dry = fleet.dry_run.is_given();
    if is_dry && execution.toolbox.is_some() {
        complain("Note: a dry run adds no toolbox, so with --image it cannot say which files would change.");
        return execution.dry_run(view.output).await;
    }
    let limits = execution.limits.for_scheduler();
    execution.allow_open_files(limits.parallelism, 2, "lower --parallelism")?;
    let (outputs, mut interrupt) = (&Outputs::new(LONGEST_ANSWER, None, false)?, Interrupt::catch(true)?);
    let task = async |visit: &Visit| match is_dry {
        true => put::rehearse(visit, upload, outputs).await,
        false => put::write(visit, upload, outputs).await,
    };
    let report = Sweep::new(execution, limits).run(Progress::new("put"), interrupt.first(), task).await?;
    drop(interrupt);
    formats::show(&report, &view).map_err(|failure| retry::with_hint(failure, execution, &fleet.pods, &report))
}

/// A path that ends in a slash is a folder, in which the file keeps its name.
fn read(file: &str, path: &str, flags: &Transfer) -> Result<Upload> {
    let about = |error| cannot(format!("{file}: {error}"));
    let facts = (file != "-").then(|| fs::metadata(file)).transpose().map_err(about)?;
    if facts.as_ref().is_some_and(Metadata::is_dir) {
        return Err(cannot(format!("{file} is a folder, and put takes one file")));
    }
    let mode = facts.filter(Metadata::is_file).map(|facts| facts.permissions().mode());
    let name = Path::new(file).file_name().filter(|_| mode.is_some() && path.ends_with('/'));
    let path = format!("{path}{}", name.unwrap_or_default().to_string_lossy());
    let no_name = || cannot(format!("{path} is a folder: give the file's name too"));
    if path.ends_with('/') || path.ends_with("/.") {
        return Err(no_name());
    }
    let content = if file == "-" { input::from_stdin()? } else { input::read(File::open(file).map_err(about)?, file)? };
    // The command before the pipe has most likely failed.
    if content.is_empty() && mode.is_none() && file != "/dev/null" {
        return Err(cannot("the input is empty, so nothing was written. To empty the file, put /dev/null"));
    }
    Upload::new(&flags.pod_path(&path)?, content, mode.unwrap_or(USUAL_MODE)).ok_or_else(no_name)
}
