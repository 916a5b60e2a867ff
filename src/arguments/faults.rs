//! What is wrong with a call's arguments, in a message of bounded size that quotes no value.

use std::collections::HashSet;

use crate::error::{Error, ErrorCode};
use crate::json::Json;
use crate::schema::shorten;

const MAX_FAULTS: usize = 20;
const MAX_NAME_CHARS: usize = 64;
const MAX_PLACE_CHARS: usize = 120;
const MAX_FAULT_CHARS: usize = 600;
/// Once a message is this long, no further fault is added.
const MAX_MESSAGE_BYTES: usize = 3000;

/// Where a value is. Nothing is formatted until a fault is found there.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Top,
    Member(&'a Place<'a>, &'a str),
    Item(&'a Place<'a>, usize),
}

impl Place<'_> {
    fn text(&self) -> String {
        let name = |name: &str| match shorten(name, MAX_NAME_CHARS) {
            short if short.is_empty() => "\"\"".to_owned(),
            short => short.escape_debug().to_string(),
        };
        match self {
            Self::Top => String::new(),
            Self::Member(Self::Top, member) => name(member),
            Self::Member(parent, member) => format!("{}.{}", parent.text(), name(member)),
            Self::Item(parent, index) => format!("{}[{index}]", parent.text()),
        }
    }
}

#[derive(Default)]
pub(super) struct Faults {
    /// Each place, and the rest of the sentence about it.
    found: Vec<(String, String)>,
    bytes: usize,
    /// Whether there are more than were kept.
    cut: bool,
}

impl Faults {
    pub(super) fn add(&mut self, place: &Place, predicate: impl FnOnce() -> String) {
        self.cut |= self.found.len() == MAX_FAULTS || self.bytes > MAX_MESSAGE_BYTES;
        if !self.cut {
            let fault =
                (shorten(&place.text(), MAX_PLACE_CHARS), shorten(&predicate(), MAX_FAULT_CHARS));
            if !self.found.contains(&fault) {
                self.bytes += fault.0.len() + fault.1.len();
                self.found.push(fault);
            }
        }
    }

    pub(super) fn count(&self) -> usize {
        self.found.len()
    }

    /// Whether looking further would add nothing.
    pub(super) fn is_full(&self) -> bool {
        self.cut
    }

    pub(super) fn into_result(self) -> Result<(), Self> {
        if self.found.is_empty() { Ok(()) } else { Err(self) }
    }

    /// Any name but a `declared` one is the caller's own text, which the log does not get.
    pub(super) fn into_error(self, declared: &[String]) -> Error {
        let is_at_fault = |name: &&String| {
            let mut rests =
                self.found.iter().filter_map(|(place, _)| place.strip_prefix(name.as_str()));
            rests.any(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let names: Vec<_> =
            declared.iter().filter(is_at_fault).map(|name| format!("`{name}`")).collect();
        let logged = match names.as_slice() {
            [] => "the arguments hold an unknown name, or do not go together".to_owned(),
            [name] => format!("the argument {name} is missing or wrong"),
            names => format!("the arguments {} are missing or wrong", names.join(", ")),
        };
        Error::new(ErrorCode::InvalidArguments, self.about("the arguments")).logged_as(logged)
    }

    /// The message, where `whole` is what to call the top-level value.
    pub(super) fn about(&self, whole: &str) -> String {
        let sentences = self.found.iter().map(|(place, predicate)| match place.as_str() {
            "" => format!("{whole} {predicate}"),
            place => format!("`{place}` {predicate}"),
        });
        sentences.chain(self.cut.then(|| "and more".to_owned())).collect::<Vec<_>>().join("; ")
    }
}

/// Refuses a name given twice: we would check one value, and an upstream might read the other.
pub(super) fn duplicates(arguments: &Json) -> Result<(), Faults> {
    fn search(value: &Json, place: &Place, faults: &mut Faults) {
        /// Up to here, comparing pairs is quicker than hashing.
        const FEW: usize = 16;
        let members = value.members();
        let mut seen = HashSet::new();
        for (at, (name, member)) in members.iter().enumerate() {
            let place = Place::Member(place, name);
            let repeated = if members.len() <= FEW {
                members[..at].iter().any(|(n, _)| n == name)
            } else {
                !seen.insert(name)
            };
            if repeated {
                return faults.add(&place, || "is given more than once".into());
            }
            search(member, &place, faults);
        }
        for (index, item) in value.items().iter().enumerate() {
            search(item, &Place::Item(place, index), faults);
        }
    }
    let mut faults = Faults::default();
    search(arguments, &Place::Top, &mut faults);
    faults.into_result()
}
