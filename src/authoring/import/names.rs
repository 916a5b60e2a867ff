//! Names for what is imported: valid, distinct, and the same on every run.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};

/// Hands out each name once. Case does not count, as on many file systems, nor does `.` against `_`.
#[derive(Default)]
pub(super) struct Names {
    /// With the last number that was tried after each.
    taken: HashMap<String, usize>,
}

impl Names {
    /// `wanted`, shortened to `limit` bytes, and numbered if it is taken.
    pub(super) fn claim(&mut self, wanted: &str, limit: usize) -> String {
        let fold = |name: &str| name.replace('.', "_").to_lowercase();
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
