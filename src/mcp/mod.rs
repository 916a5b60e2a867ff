//! The MCP wire format, for our client and our server alike. No I/O.

mod revision;

pub(crate) use revision::Revision;
