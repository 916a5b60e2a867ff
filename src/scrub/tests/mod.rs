//! The scrubber's guarantees. Every number and secret here is invented.

mod corpora;
mod credentials;
mod formats;
mod generated;
mod patterns;

use super::{Kind, Scrubber};

fn all_kinds() -> Scrubber {
    Scrubber::new(Kind::ALL, []).unwrap()
}

/// Splits a text in which `«kind value»` marks each find into the input and the expected output.
fn unmark(marked: &str) -> (String, String) {
    let (mut input, mut output) = (String::new(), String::new());
    for (i, part) in marked.split(['«', '»']).enumerate() {
        match part.split_once(' ').filter(|_| i % 2 == 1) {
            Some((kind, value)) => (input, output) = (input + value, format!("{output}[{kind}]")),
            None => (input, output) = (input + part, output + part),
        }
    }
    (input, output)
}

#[track_caller]
fn assert_scrubs(marked: &str, member_name: Option<&str>) {
    let (input, output) = unmark(marked);
    assert_eq!(all_kinds().scrub(&input, member_name), output, "{input} in {member_name:?}");
}

impl Scrubber {
    /// Returns `text` with each find replaced, borrowed if there is none.
    fn scrub<'t>(&self, text: &'t str, member_name: Option<&str>) -> std::borrow::Cow<'t, str> {
        let mut finds = Vec::new();
        self.find(text, member_name, &mut finds);
        super::replace(text, &mut finds)
    }
}
