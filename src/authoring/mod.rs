//! Writing manifests, and holding them against upstreams, tests and each other.

pub(crate) mod add;
pub(crate) mod sync;
pub(crate) mod yaml;
pub(crate) mod yaml_file;
