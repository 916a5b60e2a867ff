//! `toolgate demo`.

use super::session::block_on;
use super::{Failure, Global, Outcome, print};
use crate::demo::{self, Crm};

/// Run the shipped manifests against a built-in sample CRM; needs no set-up
#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self, _: &Global) -> Result<Outcome, Failure> {
        block_on(async {
            let crm = Crm::start().await?;
            let engine = demo::builder(&crm).build().await?;
            print(demo::tour(&engine, &crm).await.map_err(|error| Failure::Other(error.into()))?)?;
            Ok(Outcome::Fine)
        })?
    }
}
