//! Writing manifests, and holding them against upstreams, tests and each other.

pub(crate) mod add;
mod credentials;
pub(crate) mod diff;
pub(crate) mod import;
mod input;
mod order;
mod refs;
pub(crate) mod sync;
pub(crate) mod test;
pub(crate) mod yaml;
pub(crate) mod yaml_file;
