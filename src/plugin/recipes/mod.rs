//! Finds recipes: in the cluster, in the plugin itself, or in a file.

mod built_in;
pub mod catalogue;
pub mod lookup;
