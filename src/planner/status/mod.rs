//! What the job object should show: its status and finalizers, and the events about it.

mod activity;
pub mod finalizers;
pub mod notices;
pub mod report;
