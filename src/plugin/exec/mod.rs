//! Works in pods through `pods/exec`: for `exec`, `cp`, `put` and `shell`.
//!
//! An [`execution`] is a plan with its pods, each in a [`site`]. A [`sweep`] goes over the pods within the limits. The
//! [`pod_work`] is a [`visit`] to each container that is asked. There [`entry`] starts a [`remote`] shell that runs our [`scripts`]
//! around the command, in the app's container or in a [`toolbox`]. A [`witness`] then says whether the app has come to harm,
//! and [`readiness`] whether the pod has stayed Ready.

mod app_user;
mod app_watch;
pub mod copy;
pub mod entry;
pub mod execution;
pub mod files;
pub mod folder;
pub mod input;
mod live;
pub mod outcome;
pub mod output;
mod pod_work;
pub mod profiling;
pub mod put;
pub mod question;
mod readiness;
pub mod recipe;
pub mod remote;
pub mod retry;
pub mod sampling;
pub mod scripts;
mod signs;
mod site;
mod summary;
pub mod sweep;
mod toolbox;
mod toolbox_start;
mod underway;
pub mod visit;
mod witness;
