//! What the flags of the operator and of the plugin have in common.

use std::{env, path::PathBuf};

use clap::{ValueEnum, builder::PossibleValue};
use kube::{
    Config,
    config::{self, KubeConfigOptions, KubeconfigError},
};

use crate::{api::Group, executor::NoCluster};

impl ValueEnum for Group {
    fn value_variants<'a>() -> &'a [Group] {
        &[Group::Kruise, Group::Own]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(self.name()).help(match self {
            Group::Kruise => "OpenKruise's group: its manifests and clients work unchanged",
            Group::Own => "For running beside an installed OpenKruise",
        }))
    }
}

#[derive(clap::Args)]
pub struct Kubeconfig {
    /// The kubeconfig file [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

impl Kubeconfig {
    /// Finds the cluster without kubectl's help. The result has yet to be [made safe](crate::executor::made_safe).
    pub async fn load(&self) -> Result<Config, NoCluster> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        Ok(match self.read_named()? {
            Some(file) => Config::from_custom_kubeconfig(file, &options).await?,
            None if self.context.is_some() => Config::from_kubeconfig(&options).await?,
            None => Config::infer().await?,
        })
    }

    /// The files that the flag or `KUBECONFIG` names, merged. None if there are none.
    pub fn read_named(&self) -> Result<Option<config::Kubeconfig>, KubeconfigError> {
        // kubectl passes over a file in the list that is not there, and kube does not.
        let listed =
            || env::split_paths(&env::var_os("KUBECONFIG").unwrap_or_default()).filter(|it| it.exists()).collect();
        let paths: Vec<_> = self.kubeconfig.clone().map_or_else(listed, |path| vec![path]);
        let merge = |merged: config::Kubeconfig, path| merged.merge(config::Kubeconfig::read_from(path)?);
        (!paths.is_empty()).then(|| paths.iter().try_fold(config::Kubeconfig::default(), merge)).transpose()
    }
}
