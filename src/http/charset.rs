//! Finds the charset of a response, and converts its body to UTF-8.

use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use mime::Mime;
use regex::bytes::Regex;
use reqwest::Response;

use super::HttpError;

#[derive(Clone, Copy)]
pub(super) enum Charset {
    Known(&'static Encoding),
    /// Only a body in ASCII can be read.
    Unknown,
    Unreadable,
}

impl Charset {
    /// The charset that the manifest has set for a response, or else the one in its `Content-Type`.
    pub(super) fn of(response: &Response) -> Option<Self> {
        response.extensions().get().copied().or_else(|| Self::in_header(response.headers()))
    }

    fn in_header(headers: &HeaderMap) -> Option<Self> {
        let content_type = headers.get(CONTENT_TYPE)?.to_str().ok();
        let media_type: Mime = content_type.filter(|value| value.contains('='))?.parse().ok()?;
        let label = media_type.get_param(mime::CHARSET)?;
        Some(Encoding::for_label(label.as_str().as_bytes()).map_or(Self::Unknown, Self::Known))
    }

    /// The charset that a byte order mark or an XML declaration states, or else UTF-8.
    pub(super) fn declared_in(body: &[u8]) -> Self {
        static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?-u)\A\s*<\?xml\s[^>]*?encoding\s*=\s*["']([^"'>]*)"#)
                .expect("the pattern is valid")
        });
        match (Encoding::for_bom(body), DECLARATION.captures(body)) {
            (Some((encoding, _)), _) => Self::Known(encoding),
            // ISO-2022-JP is written in ASCII bytes, with escapes.
            (None, Some(found)) if !body.is_ascii() || body.contains(&0x1B) => {
                // .NET declares UTF-16 in a text that is then sent as UTF-8. Real UTF-16 cannot match.
                Encoding::for_label_no_replacement(&found[1])
                    .map_or(Self::Unreadable, |encoding| Self::Known(encoding.output_encoding()))
            }
            (None, _) => Self::Known(UTF_8),
        }
    }

    /// Returns `None` if the body needs no conversion.
    pub(super) fn decode(self, body: &[u8]) -> Result<Option<String>, HttpError> {
        match self {
            Self::Known(encoding) if encoding == UTF_8 => Ok(None),
            Self::Known(encoding) => match encoding.decode(body) {
                (text, _, false) => Ok(Some(text.into_owned())),
                (.., true) => Err(HttpError::Undecodable),
            },
            Self::Unknown if body.is_ascii() => Ok(None),
            Self::Unknown | Self::Unreadable => Err(HttpError::Undecodable),
        }
    }
}
