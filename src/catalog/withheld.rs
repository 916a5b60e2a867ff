//! Keeps a caller from filtering or sorting by a field that `requires` withholds from them.
//!
//! Which rows come for `salary__gt=90000`, and in which order for `sort=salary`, gives the field away.
//! Only the upstream knows what an argument does, so this goes by the words in its name.

use std::collections::BTreeMap;

use crate::arguments::Parameters;
use crate::error::{Error, ErrorCode};
use crate::grants::Grants;
use crate::json::Json;
use crate::manifest::keywords::words;
use crate::projection::walker::FieldList;
use crate::projection::{Projector, Step};

/// An argument whose name has one of these words names fields in its value.
const EXPRESSION_WORDS: [&str; 11] = [
    "filter", "filters", "group", "groupby", "order", "orderby", "ordering", "sort", "sortby",
    "sorts", "where",
];

/// The words of each name that only fields with `requires` have, and what each of those requires.
#[derive(Debug, Default)]
pub(crate) struct WithheldFields {
    by_words: BTreeMap<Vec<String>, Vec<Grants>>,
    most_words: usize,
}

impl WithheldFields {
    pub(super) fn of(projector: &Projector) -> Self {
        let fields = || FieldList::all(projector).flat_map(FieldList::fields);
        if fields().all(|(field, _)| field.requires.is_empty()) {
            return Self::default();
        }
        let mut by_words = BTreeMap::<_, Vec<_>>::new();
        for (field, steps) in fields() {
            let last_named = steps.iter().rfind(|step| step.is_names_only());
            for name in last_named.into_iter().flat_map(Step::names).chain(field.rename.as_deref())
            {
                by_words.entry(words(name)).or_default().push(field.requires.clone());
            }
        }
        by_words.retain(|_, needs| !needs.iter().any(Grants::is_empty));
        Self { most_words: by_words.keys().map(Vec::len).max().unwrap_or(0), by_words }
    }

    /// The first field that a text names, and that a caller who `holds` these rights does not get.
    fn named_in(&self, text: &str, holds: &dyn Fn(&Grants) -> bool) -> Option<String> {
        let words = words(text);
        let mut runs = (1..=self.most_words).flat_map(|length| words.windows(length));
        let is_withheld =
            |run: &&[String]| self.by_words.get(*run).is_some_and(|it| !it.iter().any(holds));
        runs.find(is_withheld).map(|run| run.join(" "))
    }

    /// The declared arguments that name a field and are let through, each with that field.
    pub(super) fn unchecked<'a>(
        &'a self,
        parameters: &'a Parameters,
    ) -> impl Iterator<Item = (&'a String, String)> {
        let names = parameters.names().iter().filter(|_| self.most_words > 0);
        let named = names.filter_map(|name| Some((name, self.named_in(name, &|_| false)?)));
        named.filter(|(name, _)| is_always_sent(parameters, name))
    }

    /// Fails if one of a call's validated arguments names a field that its caller does not get.
    pub(crate) fn check(
        &self,
        parameters: &Parameters,
        arguments: &Json,
        holds: &dyn Fn(&Grants) -> bool,
    ) -> Result<(), Error> {
        let given = if self.most_words == 0 { &[] } else { arguments.members() };
        for (name, value) in given.iter().filter(|(_, value)| *value != Json::Null) {
            let by_name = self.named_in(name, holds).filter(|_| !is_always_sent(parameters, name));
            let by_value = || self.named_in(&is_expression(name).then(|| value.to_text())?, holds);
            if let Some(field) = by_name.or_else(by_value) {
                let message = format!(
                    "this caller may not filter or sort by `{field}`; leave that out of the arguments"
                );
                let advice = format!(
                    "an argument names `{field}`, whose `requires` the caller does not meet; if it cannot reveal that field, say `accept: [withheld-field-argument]`"
                );
                return Err(Error::new(ErrorCode::Forbidden, message).logged_as(advice));
            }
        }
        Ok(())
    }

    /// The fields that some caller could not filter by, and can with the `new` fields and parameters.
    pub(super) fn lifted<'a>(
        (old, old_parameters): (&'a Self, &'a Parameters),
        (new, parameters): (&'a Self, &'a Parameters),
    ) -> impl Iterator<Item = String> {
        let is_lifted = move |(name, needs): &(&Vec<String>, &Vec<Grants>)| {
            let is_no_weaker = |own: &Grants| needs.iter().any(|before| own.includes(before));
            let is_kept = new.by_words.get(*name).is_some_and(|it| it.iter().all(is_no_weaker));
            let gets_through = |argument: &String| {
                let is_named = words(argument).windows(name.len().max(1)).any(|run| run == *name);
                let is_unchecked = !is_kept || is_always_sent(parameters, argument);
                (is_named && is_unchecked && !is_always_sent(old_parameters, argument))
                    || (!is_kept && is_expression(argument))
            };
            (!is_kept && parameters.is_open()) || parameters.names().iter().any(gets_through)
        };
        old.by_words.iter().filter(is_lifted).map(|(name, _)| name.join(" "))
    }
}

/// Refusing such an argument would refuse every call.
fn is_always_sent(parameters: &Parameters, name: &str) -> bool {
    parameters.required().iter().any(|it| it == name) || parameters.has_default(name)
}

fn is_expression(name: &str) -> bool {
    words(name).iter().any(|word| EXPRESSION_WORDS.contains(&word.as_str()))
}
