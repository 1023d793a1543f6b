//! What is known of a pod besides its result.

use std::collections::HashMap;

use crate::api::Uid;

/// A pod that has gone has none.
pub type TraitsByPod = HashMap<Uid, Traits>;

#[derive(Clone, Default)]
pub struct Traits {
    /// That of the target container.
    pub image: String,
    /// Its controller's kind and name, or empty.
    pub owner: String,
    /// How many containers it has besides one.
    pub other_containers: u32,
    pub addresses: Vec<String>,
}
