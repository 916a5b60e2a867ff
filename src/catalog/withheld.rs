//! Keeps a caller from filtering or sorting by a field that `requires` withholds from them.
//!
//! Which rows come for `salary__gt=90000`, and in which order for `sort=salary`, gives the field away.
//! Only the upstream knows what an argument does, so this goes by the words in its name.

use std::collections::{BTreeMap, BTreeSet};

use crate::arguments::Parameters;
use crate::error::{Error, ErrorCode};
use crate::grants::Grants;
use crate::json::Json;
use crate::manifest::{among, words};
use crate::projection::walker::FieldList;
use crate::projection::{Projector, Step};

/// An argument whose name has one of these words names fields in its value.
const EXPRESSIONS: &str =
    "column filter filters groupby jql order orderby ordering sort sortby sorts where";
/// An argument whose name has one of these words beside a field's compares that field.
const COMPARISONS: &str = "above after before begin below between by contains end endswith eq equals exact filter \
    from ge greater gt gte has icontains in isnull le least less like lt lte max maximum min minimum most ne not over \
    range since start startswith to under until";

/// The names that only fields with `requires` have, and what each of those requires. A name is kept as
/// its [`terms`], joined.
#[derive(Debug, Default)]
pub(crate) struct WithheldFields {
    by_name: BTreeMap<String, Vec<Grants>>,
    longest: usize,
}

impl WithheldFields {
    pub(super) fn of(projector: &Projector) -> Self {
        let fields = || FieldList::all(projector).flat_map(FieldList::fields);
        if fields().all(|(field, _)| field.requires.is_empty()) {
            return Self::default();
        }
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (field, steps) in fields() {
            for name in names(steps).into_iter().chain(field.rename.clone()) {
                by_name.entry(terms(&name).concat()).or_default().push(field.requires.clone());
            }
        }
        by_name.retain(|_, needs| !needs.iter().any(Grants::is_empty));
        Self { longest: by_name.keys().map(String::len).max().unwrap_or(0), by_name }
    }

    /// The fields that some run of these terms spells.
    fn spelled_by<'a>(&'a self, terms: &[String]) -> impl Iterator<Item = &'a str> {
        let runs = (0..terms.len()).flat_map(move |start| {
            let longer = terms[start..].iter().scan(String::new(), |run, term| {
                run.push_str(term);
                Some(run.clone())
            });
            longer.take_while(|run| run.len() <= self.longest)
        });
        runs.filter_map(|run| Some(self.by_name.get_key_value(&run)?.0.as_str()))
    }

    /// The fields that an argument with this name compares, as `salary` and `minSalary` do.
    fn compared_by(&self, argument: &str) -> Vec<&str> {
        let terms = terms(argument);
        let is_comparison = terms.iter().any(|term| among(COMPARISONS, term));
        self.spelled_by(&terms).filter(|field| is_comparison || *field == terms.concat()).collect()
    }

    /// The first field that these arguments name, at any depth, and that `is_refused`.
    fn named_in(
        &self,
        arguments: &Json,
        is_exempt: &dyn Fn(&str) -> bool,
        is_refused: &dyn Fn(&&str) -> bool,
    ) -> Option<&str> {
        let mut given = arguments.members().iter().filter(|(_, value)| *value != Json::Null);
        given.find_map(|(name, value)| {
            let by_name = self.compared_by(name).into_iter().find(is_refused);
            by_name.filter(|_| !is_exempt(name)).or_else(|| match is_expression(name) {
                true => self.spelled_by(&terms(&value.to_text())).find(is_refused),
                false => self.named_in(value, &|_| false, is_refused),
            })
        })
    }

    /// The declared arguments that compare a field and are let through, each with that field.
    pub(super) fn unchecked<'a>(
        &'a self,
        parameters: &'a Parameters,
    ) -> impl Iterator<Item = (&'a String, &'a str)> {
        let names = parameters.names().iter().filter(|_| self.longest > 0);
        let comparing = names.filter_map(|name| Some((name, *self.compared_by(name).first()?)));
        comparing.filter(|(name, _)| is_always_sent(parameters, name))
    }

    /// Fails if one of a call's validated arguments names a field that its caller does not get.
    pub(crate) fn check(
        &self,
        parameters: &Parameters,
        arguments: &Json,
        holds: &dyn Fn(&Grants) -> bool,
    ) -> Result<(), Error> {
        if self.longest == 0 {
            return Ok(());
        }
        let is_refused = |field: &&str| !self.by_name[*field].iter().any(holds);
        let is_exempt = |name: &str| is_always_sent(parameters, name);
        let Some(field) = self.named_in(arguments, &is_exempt, &is_refused) else { return Ok(()) };
        let message = format!(
            "this caller may not filter or sort by `{field}`; leave that out of the arguments"
        );
        let advice = format!(
            "an argument names `{field}`, whose `requires` the caller does not meet; if it cannot reveal that field, say `accept: [withheld-field-argument]`"
        );
        Err(Error::new(ErrorCode::Forbidden, message).logged_as(advice))
    }

    /// The fields that some caller could not name under the old fields and parameters, and now may.
    pub(super) fn lifted<'a>(
        (old, old_parameters): (&'a Self, &Parameters),
        (new, parameters): (&Self, &Parameters),
    ) -> BTreeSet<&'a str> {
        let is_loosened = |field: &&str| {
            let is_no_weaker = |own: &Grants| old.by_name[*field].iter().any(|it| own.includes(it));
            !new.by_name.get(*field).is_some_and(|needs| needs.iter().all(is_no_weaker))
        };
        let names = || parameters.names().iter().filter(|_| old.longest > 0);
        let may_name_any = parameters.is_open()
            || names().any(|name| is_expression(name) || parameters.may_be_object(name));
        let any =
            old.by_name.keys().map(String::as_str).filter(|_| may_name_any).filter(is_loosened);
        let checked = names().filter(|name| !is_always_sent(old_parameters, name));
        let compared = checked.flat_map(|name| {
            let fields = old.compared_by(name).into_iter();
            fields.filter(|field| is_loosened(field) || is_always_sent(parameters, name))
        });
        any.chain(compared).collect()
    }
}

/// What an argument may call the field at a path: `salary`, or `boss salary` inside `boss`.
fn names(steps: &[Step]) -> Vec<String> {
    let Some(last) = steps.iter().rposition(Step::is_names_only) else { return Vec::new() };
    let parent = steps[..last].last().and_then(|step| step.names().next());
    // Nearly every object has these, so alone they stand for the record's own.
    let alone = steps[last].names().filter(|name| parent.is_none() || !among("id name", name));
    let within = parent
        .into_iter()
        .flat_map(|it| steps[last].names().map(move |name| format!("{it} {name}")));
    alone.map(String::from).chain(within).collect()
}

/// The words and the numbers in a text. Only its number tells `customfield_10020` from the others.
fn terms(text: &str) -> Vec<String> {
    let pieces =
        text.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit());
    let split = |piece: &[u8]| match String::from_utf8_lossy(piece) {
        number if piece[0].is_ascii_digit() => vec![number.into_owned()],
        text => words(&text),
    };
    pieces.flat_map(split).collect()
}

/// Refusing such an argument would refuse every call.
fn is_always_sent(parameters: &Parameters, name: &str) -> bool {
    parameters.required().iter().any(|it| it == name) || parameters.has_default(name)
}

fn is_expression(name: &str) -> bool {
    let words = words(name);
    words.iter().chain([&words.concat()]).any(|word| among(EXPRESSIONS, word))
}
