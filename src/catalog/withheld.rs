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
use crate::template::{Part, Template, Text};

/// An argument whose name has one of these words names fields in its value.
const EXPRESSIONS: &str = "column conditions criteria filter filters groupby jql order orderby \
    ordering sort sortby sorts where";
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
    /// The keys under which `target` sends each argument.
    sent_as: BTreeMap<String, Vec<String>>,
}

impl WithheldFields {
    /// `sent` holds the maps of the tool's `target`.
    pub(super) fn of(projector: &Projector, sent: Vec<&[(String, Template)]>) -> Self {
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
        let mut sent_as = BTreeMap::new();
        sent.into_iter().for_each(|members| note_keys(members, &mut sent_as));
        Self { longest: by_name.keys().map(String::len).max().unwrap_or(0), by_name, sent_as }
    }

    /// An argument's own name, and those that the upstream gets it under.
    fn names_of<'a>(&'a self, argument: &'a str) -> impl Iterator<Item = &'a str> {
        self.sent_as.get(argument).into_iter().flatten().map(String::as_str).chain([argument])
    }

    fn is_expression(&self, argument: &str) -> bool {
        self.names_of(argument)
            .map(words)
            .any(|words| words.iter().chain([&words.concat()]).any(|word| among(EXPRESSIONS, word)))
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
        let mut fields = Vec::new();
        for terms in self.names_of(argument).map(terms) {
            let is_comparison = terms.iter().any(|term| among(COMPARISONS, term));
            fields.extend(
                self.spelled_by(&terms).filter(|it| is_comparison || *it == terms.concat()),
            );
        }
        fields
    }

    /// The fields that a call's validated arguments name, at any depth.
    pub(crate) fn named_in(&self, parameters: &Parameters, arguments: &Json) -> BTreeSet<String> {
        let mut named = BTreeSet::new();
        let mut pending = Vec::from_iter((self.longest > 0).then_some((arguments, true)));
        while let Some((object, is_top)) = pending.pop() {
            for (name, value) in object.members().iter().filter(|(_, it)| *it != Json::Null) {
                let is_checked = |_: &&str| !(is_top && is_always_sent(parameters, name));
                named.extend(self.compared_by(name).into_iter().filter(is_checked));
                match self.is_expression(name) {
                    true => named.extend(self.spelled_by(&terms(&value.to_text()))),
                    false => pending.push((value, false)),
                }
            }
        }
        named.into_iter().map(String::from).collect()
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

    /// Fails if the caller does not get one of the fields that their arguments have `named`.
    pub(crate) fn check(
        &self,
        named: &BTreeSet<String>,
        holds: &dyn Fn(&Grants) -> bool,
    ) -> Result<(), Error> {
        let is_refused = |field: &&String| !self.by_name[*field].iter().any(holds);
        let Some(field) = named.iter().find(is_refused) else { return Ok(()) };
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
            || names().any(|name| old.is_expression(name) || parameters.may_be_object(name));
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

/// Notes, for each argument that these members refer to, the key that holds it.
fn note_keys(members: &[(String, Template)], sent_as: &mut BTreeMap<String, Vec<String>>) {
    for (key, value) in members {
        if let Template::Object(inner) = value {
            note_keys(inner, sent_as);
            continue;
        }
        // In `filter: "name eq '${args.q}'"`, the argument is only a value.
        let has_quote = |part: &Part| matches!(part, Part::Literal(it) if it.contains(['\'', '"']));
        let unquoted = value.texts().into_iter().filter(|text| !text.parts.iter().any(has_quote));
        for name in unquoted.flat_map(Text::arguments).filter_map(|it| it.last()) {
            sent_as.entry(name.clone()).or_default().push(key.clone());
        }
    }
}
