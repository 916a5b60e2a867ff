//! The reasons why an operation cannot become a tool.

use crate::schema::RefError;

#[derive(Debug, thiserror::Error)]
pub(super) enum OperationError {
    #[error(transparent)]
    Reference(#[from] RefError),
    #[error("it takes {0}, and toolgate sends only JSON bodies")]
    Body(String),
    #[error("it answers with {0}, which is neither JSON nor text")]
    SuccessResponse(String),
    #[error("it answers in prose, and {0}")]
    ForbiddenProse(String),
    #[error("it needs the {0} parameter `{1}`, which a tool cannot send")]
    Parameter(String, String),
    #[error("it needs the security scheme `{0}`, which toolgate cannot use")]
    Security(String),
}
