//! YAML files as typed documents that remember where each value stood.
//!
//! Nothing here stops at the first problem: a value that cannot be read is reported and marked, and
//! the rest of its document still reaches the compiler.

mod code;
mod credential;
#[macro_use]
mod decode;
mod diagnostic;
mod document;
mod folder;
mod identity;
mod node;
mod personal;
mod setting;
mod snippet;
mod suggest;
mod syntax;
mod test;
mod tool;
mod upstream;
mod yaml;

pub(crate) use code::Code;
pub use code::Severity;
pub(crate) use credential::{is_credential_field, is_credential_header, is_credential_variable};
pub(crate) use decode::{Field, List, Map, Mapping};
pub use diagnostic::{Diagnostic, LoadError};
pub(crate) use diagnostic::{Report, Source};
pub(crate) use document::{Body, Document, File, Kind, schema_of};
pub(crate) use folder::{Folder, Scan, Scanner, Stamp};
pub(crate) use identity::{
    AgentDoc, ClaimsDoc, IdentityDoc, IssuerDoc, ProfileDoc, Texts, Waivable,
};
pub(crate) use node::{Node, Span, Value};
pub(crate) use personal::{looks_like_identity, looks_personal, words};
pub(crate) use setting::{Bytes, Choice, Quantity, Rate, Setting};
pub(crate) use suggest::did_you_mean;
pub(crate) use test::{AnswerDoc, CallerDoc, CaseDoc, ExpectDoc, TestDoc};
pub(crate) use tool::{
    ConditionDoc, ErrorsDoc, MethodDoc, ProjectionDoc, ResultDoc, TargetDoc, ToolDoc,
};
pub(crate) use upstream::{
    AuthDoc, AuthType, ClientAuth, RateLimitDoc, SessionMode, TlsDoc, TransportKind, UpstreamDoc,
};
#[cfg(feature = "cli")]
pub(crate) use yaml::read_value;
