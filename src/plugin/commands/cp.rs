//! `cp`: a file or folder from each pod.

use std::{fs, path::Path};

use crate::plugin::{
    connection::ConnectionFlags,
    display::{formats, progress::Progress},
    exec::{
        copy,
        execution::{Execution, Intent},
        retry,
        sweep::Sweep,
    },
    failure::{Result, cannot_write},
    flags::transfer::Transfer,
    interrupt::Interrupt,
};

pub async fn cp(connection: &ConnectionFlags, mut flags: Transfer) -> Result<()> {
    let [source, folder] = flags.take_paths("cp deploy/web '/var/dumps/*.hprof' ./dumps")?;
    let (source, folder, Transfer { fleet, view, .. }) = (&flags.pod_path(&source)?, Path::new(&folder), flags);
    let execution = &Execution::prepare(connection, &fleet, Intent::of_transfer("cp", &fleet)?).await?;
    if fleet.dry_run.is_given() {
        return execution.dry_run(view.output).await;
    }
    let limits = execution.limits.for_scheduler();
    execution.allow_open_files(limits.parallelism, 4, "lower --parallelism")?;
    fs::create_dir_all(folder).map_err(cannot_write(folder))?;
    let mut interrupt = Interrupt::catch(true)?;
    let report = Sweep::new(execution, limits)
        .run(Progress::new("cp"), interrupt.first(), async |visit| copy::fetch(visit, source, folder).await)
        .await?;
    drop(interrupt);
    formats::show(&report, &view).map_err(|failure| retry::with_hint(failure, execution, &fleet.pods, &report))
}
