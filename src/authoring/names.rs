//! Makes names for drafts that are valid, unique and the same on every run.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};

use crate::catalog::Tool;

/// Every model provider accepts a tool name or an argument name of this length.
pub(crate) const MAX_NAME: usize = 64;
/// An upstream's name is a prefix of its tools' names, so it must leave room for the rest.
pub(crate) const MAX_UPSTREAM_NAME: usize = 40;

/// Turns any text into a valid manifest `name`.
pub(super) fn safe_name(text: &str) -> String {
    let name = underscored(text, |c| c.is_ascii_alphanumeric() || c == '.');
    let name: String = name.trim_matches(['.', '-']).chars().take(MAX_NAME).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}

/// Makes a file name that cannot escape its folder, is not hidden, and is not a Windows device.
pub(super) fn safe_file_name(text: &str) -> String {
    let name = safe_name(text).trim_end_matches('.').to_owned();
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_device = matches!(&*stem, "con" | "prn" | "aux" | "nul")
        || matches!(stem.as_bytes(), [b'c', b'o', b'm', n] | [b'l', b'p', b't', n] if n.is_ascii_digit());
    if is_device { format!("_{name}") } else { name }
}

/// Replaces each run of characters other than `_`, `-` and those that `is_kept` allows with one
/// `_`.
pub(super) fn underscored(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    let words = text.split(|c| !(is_kept(c) || matches!(c, '_' | '-')));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Hands out unique names. It ignores case, as many file systems do, and treats `.` as `_`.
#[derive(Default)]
pub(super) struct NameAllocator {
    /// Maps each taken name to the last numeric suffix that was tried for it.
    taken: HashMap<String, usize>,
}

impl NameAllocator {
    /// Returns `wanted`, shortened to `limit` bytes, with a number appended if it is taken.
    pub(super) fn claim(&mut self, wanted: &str, limit: usize) -> String {
        let fold = |name: &str| Tool::provider_name(name).to_lowercase();
        let mut name = shortened(wanted, limit);
        let first = fold(&name);
        while self.taken.contains_key(&fold(&name)) {
            let number =
                self.taken.entry(first.clone()).and_modify(|number| *number += 1).or_default();
            name = shortened(&format!("{wanted}_{number}"), limit);
        }
        self.taken.insert(fold(&name), 1);
        name
    }
}

/// Ends a shortened name with a hash, so that long names with the same prefix stay distinct.
fn shortened(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.into();
    }
    let digest = digest(&SHA256, name.as_bytes());
    let mark: String = digest.as_ref()[..3].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}_{mark}", &name[..name.floor_char_boundary(limit.saturating_sub(mark.len() + 1))])
}

/// Splits a text into its runs of ASCII letters and digits.
pub(super) fn ascii_words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Names an environment variable for an upstream, such as `CRM_API_KEY`.
pub(super) fn variable(upstream: &str, what: &str) -> String {
    let [upstream, what] = [upstream, what].map(|text| ascii_words(text).join("_").to_uppercase());
    let what = what.strip_prefix("X_").unwrap_or(if what.is_empty() { "SECRET" } else { &what });
    let name = if what.starts_with(&format!("{upstream}_")) {
        what.into()
    } else {
        format!("{upstream}_{what}")
    };
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

/// Checks the value of a `--name` flag.
pub(crate) fn parse_name<const MAX: usize>(text: &str) -> Result<String, String> {
    let fix = || format!("use at most {MAX} ASCII letters, digits, `_`, `-` and `.`");
    (safe_name(text) == text && text.len() <= MAX).then(|| text.into()).ok_or_else(fix)
}
