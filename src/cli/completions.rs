//! `toolgate completions`.

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Failure, Global, Outcome, print};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(toolgate completions bash)
  toolgate completions fish > ~/.config/fish/completions/toolgate.fish")]
pub(crate) struct Args {
    /// Which shell
    shell: Shell,
}

impl Args {
    pub(crate) fn run(self, _: &Global) -> Result<Outcome, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "toolgate", &mut script);
        print(String::from_utf8_lossy(&script).trim_end())?;
        Ok(Outcome::Fine)
    }
}
