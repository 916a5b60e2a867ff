//! Writing a path's steps.

use crate::json::Json;

/// A path's step to the member of this name: `.name`, or `['any name']`.
pub(crate) fn member_step(name: &str) -> String {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c.is_alphabetic();
    if name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_word) {
        return format!(".{name}");
    }
    let quoted = Json::from(name).to_string();
    if name.contains(['\'', '"']) {
        format!("[{quoted}]")
    } else {
        format!("['{}']", &quoted[1..quoted.len() - 1])
    }
}
