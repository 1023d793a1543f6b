//! The flags that name a recipe in place of a command.

use clap::Args;
use serde_json::{Value, json};

use crate::plugin::failure::{Result, cannot};

#[derive(Args)]
#[command(next_help_heading = "What to run")]
pub struct RecipeFlags {
    /// A recipe in place of a command: see `kubectl ejob recipes`. With your own rights it may be a file
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(conflicts_with_all = ["command", "sh", "script", "filename", "profile", "inherit"])]
    pub recipe: Option<String>,
    /// A value for one of the recipe's parameters; can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

impl RecipeFlags {
    /// Sets `spec.recipe`, or changes the values in that of a manifest.
    pub fn apply(&self, spec: &mut Value) -> Result<()> {
        if let Some(name) = &self.recipe {
            spec["recipe"] = json!({"name": name});
        }
        for (index, given) in self.set.iter().enumerate() {
            // clap would quote the text, which may be a secret.
            let (name, value) = given.split_once('=').ok_or_else(|| cannot("--set takes NAME=VALUE"))?;
            if spec["recipe"].is_null() {
                return Err(cannot("--set is for a recipe's parameters, so it needs --recipe"));
            }
            if self.set[..index].iter().any(|earlier| earlier.starts_with(&given[..=name.len()])) {
                return Err(cannot(format!("--set {name} is given twice")));
            }
            spec["recipe"]["parameters"][name] = value.into();
        }
        Ok(())
    }
}
