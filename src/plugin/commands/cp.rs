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
    failure::{Result, cannot, cannot_write},
    flags::exec::Cp,
    interrupt::Interrupt,
};

pub async fn cp(connection: &ConnectionFlags, Cp { paths, mut fleet, view }: Cp) -> Result<()> {
    let (source, folder) = (&paths[paths.len() - 2], Path::new(&paths[paths.len() - 1]));
    if let [workload, _, _] = &paths[..] {
        fleet.pods.workload = Some(workload.parse().map_err(|forms| cannot(format!("{workload}: {forms}")))?);
    }
    if !fleet.pods.are_given() {
        return Err(cannot("no pods are chosen. For example: kubectl ejob cp deploy/web /var/dumps ./dumps"));
    }
    if source.is_empty() || fleet.container.image.is_some() && !source.starts_with('/') {
        return Err(cannot("give the path in the pod from its root, as in /var/dumps"));
    }
    view.warn_of_earlier_name();
    let execution = &Execution::prepare(connection, &fleet, Intent::of_shells("cp", &fleet)?).await?;
    if fleet.dry_run.is_given() {
        return execution.dry_run(view.output).await;
    }
    let limits = execution.limits.for_scheduler();
    execution.allow_open_files(limits.parallelism, 3, "lower --parallelism")?;
    fs::create_dir_all(folder).map_err(cannot_write(folder))?;
    let mut interrupt = Interrupt::catch(true)?;
    let report = Sweep::new(execution, limits)
        .run(Progress::new("cp"), interrupt.first(), async |visit| copy::fetch(visit, source, folder).await)
        .await?;
    drop(interrupt);
    formats::show(&report, &view).map_err(|failure| retry::with_hint(failure, execution, &fleet.pods, &report))
}
