//! What only a node with cgroup v2, memory limits, AppArmor and containerd 2 can show. `make cgroup-v2` has one.

mod isolation;
mod memory;
