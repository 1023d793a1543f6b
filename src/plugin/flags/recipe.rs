//! The flags that name a recipe in place of a command.

use clap::Args;

use crate::{
    api::recipe_call::RecipeCall,
    plugin::{
        failure::{Result, cannot},
        plan::work::Work,
    },
};

#[derive(Args)]
#[command(next_help_heading = "What to run")]
pub struct RecipeFlags {
    /// An approved command in place of yours: see `kubectl ejob recipes`
    ///
    /// With your own rights, that is with exec or --local, it may be a file.
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    #[arg(conflicts_with_all = ["command", "sh", "script", "filename", "profile", "inherit"])]
    pub recipe: Option<String>,
    /// A value for one of the recipe's parameters; can be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

impl RecipeFlags {
    /// The recipe that `--recipe` names, as yet without values.
    pub fn work(&self, target: Option<String>) -> Option<Work> {
        Some(Work::Recipe { recipe: RecipeCall { name: self.recipe.clone()?, target, ..RecipeCall::default() } })
    }

    /// The values take the place of a manifest's.
    pub fn set_parameters(&self, work: &mut Work) -> Result<()> {
        for (index, given) in self.set.iter().enumerate() {
            // clap would quote the text, which may be a secret.
            let (name, value) = given.split_once('=').ok_or_else(|| cannot("--set takes NAME=VALUE"))?;
            let Work::Recipe { recipe } = work else {
                return Err(cannot("--set is for a recipe's parameters, so it needs --recipe"));
            };
            if self.set[..index].iter().any(|earlier| earlier.starts_with(&given[..=name.len()])) {
                return Err(cannot(format!("--set {name} is given twice")));
            }
            recipe.parameters.insert(name.into(), value.into());
        }
        Ok(())
    }
}
