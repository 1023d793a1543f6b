//! The planner, driven by hand. `rig` stands in for everything around it.

mod choosing;
mod ending;
mod harming;
mod injected;
mod limits;
mod logs;
mod patching;
mod reaching;
mod readiness;
mod recipes;
mod restarting;
mod rig;
mod several_containers;
mod stalling;
mod stopping;
mod targeting;
mod writing;
