//! Parses typed scalars: booleans, durations, sizes, counts, rates and enums.

use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::time::Duration;

use jiff::SignedDuration;
use schemars::{Schema, json_schema};

use super::decode::{Decode, FieldLabel};
use super::{Code, Node, Report};
use crate::mcp::Revision;
use crate::suggest::{did_you_mean, one_of};

/// A year is long enough for any setting, and can be added to an `Instant` without overflow.
const MAX_DURATION: Duration = Duration::from_hours(365 * 24);

pub(crate) trait ScalarValue: Sized {
    /// Returns the words that complete the message "this must be …".
    fn expected() -> String;

    fn parse(text: &str) -> Option<Self>;

    /// Returns the suggested fix for the invalid text `written`.
    fn fix(written: &str) -> String;

    fn schema() -> Schema;
}

/// Decodes a literal value. Use [`Setting`] for one that may contain a `${…}` reference.
impl<T: ScalarValue> Decode for T {
    fn decode(node: &Node, label: FieldLabel, report: &mut Report) -> Option<Self> {
        let Some(text) = node.text() else {
            return label.expected(&T::expected(), node, &T::fix(""), report);
        };
        let value = T::parse(text.trim());
        if value.is_none() {
            let message = format!("`{}` must be {}", label.name, T::expected());
            report.add(Code::InvalidValue, label.span, message, T::fix(text));
        }
        value
    }

    fn schema() -> Schema {
        <T as ScalarValue>::schema()
    }
}

/// The text of a `T` that may contain `${…}` references. It is parsed after they are expanded.
#[derive(Debug)]
pub(crate) struct Setting<T> {
    pub(crate) name: String,
    pub(crate) text: String,
    kind: PhantomData<T>,
}

impl<T: ScalarValue> Decode for Setting<T> {
    fn decode(node: &Node, label: FieldLabel, report: &mut Report) -> Option<Self> {
        match node.text() {
            Some(text) => {
                Some(Self { name: label.name.into(), text: text.into(), kind: PhantomData })
            }
            None => label.expected(&T::expected(), node, &T::fix(""), report),
        }
    }

    fn schema() -> Schema {
        json_schema!({"anyOf": [<T as ScalarValue>::schema(), {"type": "string", "pattern": "\\$\\{"}]})
    }
}

/// An enum that is written as one of a few words. `choice!` implements this.
pub(crate) trait Choice: Copy + PartialEq + 'static {
    const WORDS: &[&str];
    const VALUES: &[Self];

    fn word(self) -> &'static str {
        Self::VALUES.iter().position(|value| *value == self).map_or("", |at| Self::WORDS[at])
    }
}

impl<T: Choice> ScalarValue for T {
    fn expected() -> String {
        format!("one of `{}`", T::WORDS.join("`, `"))
    }

    fn parse(text: &str) -> Option<Self> {
        T::WORDS.iter().position(|word| word.eq_ignore_ascii_case(text)).map(|at| T::VALUES[at])
    }

    fn fix(written: &str) -> String {
        did_you_mean(written, T::WORDS.iter().copied())
            .unwrap_or_else(|| "choose one of these".into())
    }

    fn schema() -> Schema {
        json_schema!({"enum": T::WORDS})
    }
}

impl ScalarValue for bool {
    fn expected() -> String {
        "true or false".into()
    }

    fn parse(text: &str) -> Option<Self> {
        match &*text.to_ascii_lowercase() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    fn fix(written: &str) -> String {
        one_of(written, &["true", "false"])
    }

    fn schema() -> Schema {
        json_schema!({"type": "boolean"})
    }
}

impl ScalarValue for Duration {
    fn expected() -> String {
        "a duration with a unit, above zero and at most a year".into()
    }

    fn parse(text: &str) -> Option<Self> {
        let duration = Self::try_from(text.to_lowercase().parse::<SignedDuration>().ok()?).ok()?;
        (!duration.is_zero() && duration <= MAX_DURATION).then_some(duration)
    }

    fn fix(_: &str) -> String {
        "write it like `500ms`, `10s`, `5m` or `24h`".into()
    }

    fn schema() -> Schema {
        json_schema!({"type": "string", "examples": ["500ms", "10s", "5m", "24h"]})
    }
}

impl ScalarValue for NonZeroU32 {
    fn expected() -> String {
        "a whole number from 1 to 4294967295".into()
    }

    fn parse(text: &str) -> Option<Self> {
        text.replace('_', "").parse().ok()
    }

    fn fix(_: &str) -> String {
        "write it in digits, with no unit and no comma".into()
    }

    fn schema() -> Schema {
        json_schema!({"type": "integer", "minimum": 1})
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Bytes(pub(crate) usize);

impl ScalarValue for Bytes {
    fn expected() -> String {
        "a size from one byte to 2 GiB".into()
    }

    fn parse(text: &str) -> Option<Self> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit: u32 = match &*unit.to_ascii_lowercase() {
            "" | "b" => 1,
            "k" | "kb" => 1_000,
            "m" | "mb" => 1_000_000,
            "g" | "gb" => 1_000_000_000,
            "ki" | "kib" => 1 << 10,
            "mi" | "mib" => 1 << 20,
            "gi" | "gib" => 1 << 30,
            _ => return None,
        };
        let number = number.trim().replace('_', "");
        // Refuse `1.000` bytes, which means a thousand in some locales and one in others.
        if unit == 1 && number.contains('.') {
            return None;
        }
        let bytes = number.parse::<f64>().ok()? * f64::from(unit);
        (1.0..=f64::from(1u32 << 31)).contains(&bytes).then_some(Self(bytes as usize))
    }

    fn fix(_: &str) -> String {
        "write it like `65536`, `512KiB` or `32MiB`".into()
    }

    fn schema() -> Schema {
        json_schema!({"type": ["string", "integer"], "examples": ["512KiB", "32MiB"]})
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rate {
    pub(crate) calls: NonZeroU32,
    pub(crate) period: Duration,
}

impl ScalarValue for Rate {
    fn expected() -> String {
        "a number of calls and a period".into()
    }

    fn parse(text: &str) -> Option<Self> {
        let (calls, period) = text.split_once('/')?;
        let period = match period.trim() {
            "d" | "day" => Duration::from_hours(24),
            unit if unit.starts_with(char::is_alphabetic) => {
                ScalarValue::parse(&format!("1{unit}"))?
            }
            period => ScalarValue::parse(period)?,
        };
        Some(Self { calls: ScalarValue::parse(calls.trim())?, period })
    }

    fn fix(_: &str) -> String {
        "write it like `100/s`, `60/min`, `5/10s`, `1000/h` or `5000/day`".into()
    }

    fn schema() -> Schema {
        json_schema!({"type": "string", "pattern": "^[0-9_]+ */", "examples": ["100/s", "60/min"]})
    }
}

mapping! {
    /// How often it may be called.
    RateLimitDoc {
        /// By one user, such as 60/min.
        optional "perUser" per_user: Setting<Rate>,
        /// By all users of one tenant together, such as 100/s.
        optional "perTenant" per_tenant: Setting<Rate>,
    }
}

fn protocols() -> Vec<&'static str> {
    ["auto"].into_iter().chain(Revision::ALL.map(Revision::as_str)).collect()
}

/// `auto` is parsed as `None`.
impl ScalarValue for Option<Revision> {
    fn expected() -> String {
        "`auto` or an MCP revision".into()
    }

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("auto") { Some(None) } else { Revision::parse(text).map(Some) }
    }

    fn fix(_: &str) -> String {
        one_of("", &protocols())
    }

    fn schema() -> Schema {
        json_schema!({"enum": protocols()})
    }
}
