//! Reads a file that the user names: a recorded response, an API description or a client's
//! settings.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::json::{Json, ParseError, without_bom};

const MAX_BYTES: u64 = 64 << 20;

/// The message never quotes the input, which may contain credentials.
#[derive(Debug, thiserror::Error)]
pub(crate) enum JsonError {
    #[error("line {0}: {1}")]
    Syntax(usize, jiter::JiterErrorType),
    #[error("nested deeper than {0}")]
    TooDeep(usize),
}

/// Reads a UTF-8 file, and drops its byte order mark.
pub(super) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        let message = format!("it is larger than {} MiB", MAX_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    let text = str::from_utf8(without_bom(&bytes)).map_err(|_| {
        let message = "it is not UTF-8; save it as that, not as UTF-16, GBK or a Windows code page";
        io::Error::new(io::ErrorKind::InvalidData, message)
    })?;
    Ok(text.to_owned())
}

/// Parses hand-written JSON. A syntax error carries its line number.
pub(crate) fn parse_json(text: &[u8], max_depth: usize) -> Result<Json, JsonError> {
    Json::parse(text, max_depth).map_err(|error| match error {
        ParseError::Syntax(error) => {
            JsonError::Syntax(error.get_position(&jiter::Jiter::new(text)).line, error.error_type)
        }
        ParseError::TooDeep(depth) => JsonError::TooDeep(depth),
    })
}
