//! YAML files as typed documents that remember where each value stood.
//!
//! Nothing here stops at the first problem: a value that cannot be read is reported and marked, and
//! the rest of its document still reaches the compiler.

mod code;
mod credential;
mod decode;
#[macro_use]
mod mapping;
mod diagnostic;
mod disk;
mod document;
mod file;
mod folder;
mod identity;
mod node;
mod personal;
#[cfg(feature = "cli")]
mod schema;
mod setting;
mod snippet;
mod syntax;
mod test;
mod tool;
mod upstream;
mod words;
mod yaml;

pub use code::{Code, Severity};
pub(crate) use credential::{is_credential_field, is_credential_header, is_credential_variable};
pub(crate) use decode::{Field, List, Map};
pub use diagnostic::{Diagnostic, LoadError};
pub(crate) use diagnostic::{Report, Source};
pub(crate) use disk::{Stamp, inspect, read_within};
pub(crate) use document::{Body, Document, Kind};
pub(crate) use file::File;
pub(crate) use folder::{Folder, Scan, Scanner};
pub(crate) use identity::{
    AgentDoc, ClaimsDoc, IdentityDoc, IssuerDoc, ProfileDoc, Texts, Waivable,
};
pub(crate) use mapping::Mapping;
pub(crate) use node::{Node, Span, Value};
pub(crate) use personal::{looks_like_identity, looks_personal};
#[cfg(feature = "cli")]
pub(crate) use schema::schema_of;
pub(crate) use setting::{Bytes, Choice, Quantity, Rate, Setting};
pub(crate) use test::TestDoc;
#[cfg(feature = "cli")]
pub(crate) use test::{AnswerDoc, CallerDoc, CaseDoc, ExpectDoc};
pub(crate) use tool::{
    ConditionDoc, ErrorsDoc, MethodDoc, ProjectionDoc, ResultDoc, TargetDoc, ToolDoc,
};
pub use upstream::TransportKind;
pub(crate) use upstream::{
    AuthDoc, AuthType, ClientAuth, RateLimitDoc, SessionMode, TlsDoc, UpstreamDoc,
};
pub(crate) use words::{among, words};
#[cfg(feature = "cli")]
pub(crate) use yaml::read_value;
