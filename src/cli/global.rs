//! The flags that every command takes.

use std::path::PathBuf;

use crate::authoring::folder::load_once;
use crate::catalog::{Environment, Folder, LoadOptions, Loaded};
use crate::manifest::LoadError;

#[derive(clap::Args)]
#[command(next_help_heading = "Manifests")]
pub(crate) struct GlobalArgs {
    /// The folder of manifests
    #[arg(
        short,
        long,
        global = true,
        value_name = "DIR",
        env = "TOOLGATE_MANIFESTS",
        default_value = "tool-manifests"
    )]
    pub(crate) manifests: PathBuf,
    /// A file of Policy documents that apply besides those in the folder (repeat it, or separate with commas)
    #[arg(
        long = "policy",
        global = true,
        value_name = "FILE",
        env = "TOOLGATE_POLICY",
        value_delimiter = ','
    )]
    pub(crate) policy_files: Vec<PathBuf>,
    /// Offer this stdio upstream, or this tool with `readOnly: false` (repeat it, or separate with commas)
    #[arg(
        long,
        global = true,
        value_name = "NAME",
        env = "TOOLGATE_ALLOW_SENSITIVE",
        value_delimiter = ','
    )]
    allow_sensitive: Vec<String>,
}

impl GlobalArgs {
    /// These options read the environment variables, and do not verify callers.
    pub(crate) fn load_options(&self) -> LoadOptions {
        let names =
            self.allow_sensitive.iter().map(|name| name.trim()).filter(|name| !name.is_empty());
        LoadOptions {
            environment: Environment::default(),
            allow_sensitive: names.map(str::to_owned).collect(),
            verify_callers: false,
            policy_files: self.policy_files.clone(),
        }
    }

    /// These options read no variable, and include the disabled and sensitive tools.
    pub(crate) fn offline_options(&self) -> LoadOptions {
        LoadOptions { environment: Environment::Offline, ..self.load_options() }
    }

    /// Loads offline for a command that works on a folder with errors. It fails only on an error in a
    /// policy file.
    pub(crate) fn load_for_authoring(&self) -> Result<Loaded, LoadError> {
        let loaded = self.load(self.offline_options());
        let errors: Vec<_> = (loaded.diagnostics.iter())
            .filter(|it| it.is_error() && self.policy_files.iter().any(|file| file == it.file()))
            .cloned()
            .collect();
        if errors.is_empty() { Ok(loaded) } else { Err(LoadError::new(errors)) }
    }

    pub(crate) fn load(&self, options: LoadOptions) -> Loaded {
        load_once(Folder::Disk(self.manifests.clone()), options)
    }
}
