//! `EphemeralJobRecipe`: a command that a platform team has approved, for people who may run no other.

mod approved;
mod object;
mod parameter;
#[cfg(test)]
mod tests;

pub use approved::Approved;
pub use object::{Recipe, RecipeSpec};
pub use parameter::Parameter;
