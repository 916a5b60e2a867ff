//! Names for what is drafted: valid, distinct, and the same on every run.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};

use crate::catalog::Tool;

/// The longest name of a tool, or of an argument, that every model provider takes.
pub(crate) const MAX_NAME: usize = 64;
/// Leaves room for a tool's own name after it.
pub(crate) const MAX_UPSTREAM_NAME: usize = 40;

/// Any text as a manifest's `name`.
pub(super) fn safe_name(text: &str) -> String {
    let name = underscored(text, |c| c.is_ascii_alphanumeric() || c == '.');
    let name: String = name.trim_matches(['.', '-']).chars().take(MAX_NAME).collect();
    if name.is_empty() { "unnamed".into() } else { name }
}

/// A name that stays in its folder, is not hidden from the loader, and is no device on Windows.
pub(super) fn safe_file_name(text: &str) -> String {
    let name = safe_name(text).trim_end_matches('.').to_owned();
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let is_device = matches!(&*stem, "con" | "prn" | "aux" | "nul")
        || matches!(stem.as_bytes(), [b'c', b'o', b'm', n] | [b'l', b'p', b't', n] if n.is_ascii_digit());
    if is_device { format!("_{name}") } else { name }
}

/// The runs of `_`, `-` and the characters that are kept, with one `_` for all that stood between.
pub(super) fn underscored(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    let words = text.split(|c| !(is_kept(c) || matches!(c, '_' | '-')));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

/// Hands out each name once. Case does not count, as on many file systems, nor does `.` against `_`.
#[derive(Default)]
pub(super) struct Names {
    /// With the last number that was tried after each.
    taken: HashMap<String, usize>,
}

impl Names {
    /// `wanted`, shortened to `limit` bytes, and numbered if it is taken.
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

/// What is cut off lives on as a digest, so that long names that begin alike still differ.
fn shortened(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.into();
    }
    let digest = digest(&SHA256, name.as_bytes());
    let mark: String = digest.as_ref()[..3].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("{}_{mark}", &name[..name.floor_char_boundary(limit.saturating_sub(mark.len() + 1))])
}

/// The runs of ASCII letters and digits in a text.
pub(super) fn ascii_words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// The variable for something of an upstream's, such as `CRM_API_KEY`.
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
