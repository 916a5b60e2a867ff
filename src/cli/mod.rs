//! The command line. Each command is one file, with an `Args` that has
//! `fn run(self, &Global) -> Result<Outcome, Failure>`.
//!
//! Results and findings go to stdout, everything else to stderr.

mod add;
mod call;
mod caller;
mod completions;
mod demo;
mod diff;
mod explain;
mod failure;
mod findings;
mod global;
mod import;
mod next_steps;
mod output;
mod schema;
mod serve;
mod session;
mod signals;
mod sync;
mod telemetry;
mod test;
mod tools;
mod validate;
mod withheld;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use failure::{Failure, Outcome};
use global::Global;
use output::{note, print};

/// A declarative connector engine for AI agents: YAML manifests decide which tools, arguments and
/// result fields reach a model.
#[derive(Parser)]
#[command(name = "toolgate", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 fine; 1 findings, or the call failed; 2 wrong usage, or manifests that cannot be loaded.";

/// A command's help is the comment on its `Args`.
macro_rules! commands {
    ($($variant:ident($args:ty),)+) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant(Box<$args>),)+
        }

        impl Command {
            fn run(self, global: &Global) -> Result<Outcome, Failure> {
                match self {
                    $(Self::$variant(args) => args.run(global),)+
                }
            }
        }
    };
}

commands! {
    Demo(demo::Args),
    Validate(validate::Args),
    Call(call::Args),
    Tools(tools::Args),
    Serve(serve::Args),
    Sync(sync::Args),
    Add(add::Args),
    Import(import::Args),
    Test(test::Args),
    Diff(diff::Args),
    Schema(schema::Args),
    Completions(completions::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { global, command } = Cli::parse();
    start_log();
    match command.run(&global) {
        Ok(outcome) => outcome.into(),
        Err(failure) => failure.report(),
    }
}

fn start_log() {
    let filter = EnvFilter::try_from_default_env()
        .unwrap_or_else(|_| EnvFilter::new("warn,toolgate=info,toolgate::audit=off"));
    let colour = anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never;
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(colour)
        .finish()
        // Whatever RUST_LOG says: a dependency's events may hold a URL or a header.
        .with(filter_fn(|event| event.target().starts_with("toolgate")))
        .init();
}
