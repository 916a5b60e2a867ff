//! Evaluating paths and filters, in the same way over a parsed value and over unparsed bytes.

use std::cell::{OnceCell, RefCell};
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ptr;
use std::rc::Rc;

use super::Tree;
use super::compare::Scalar;
use super::filter::{Comparison, Operand, Subpath, Test};
use super::pattern::Pattern;
use super::{Filter, Selector, Step};
use crate::json::{Canonical, Json};

enum Value<'a, N> {
    Nothing,
    Scalar(Scalar<'a>),
    Count(usize),
    /// Parsed only if it is compared with another of its kind.
    Container(N, OnceCell<Canonical>),
}

/// An operand that starts at `$`, with its value.
type Remembered<'a, N> = (&'a Operand, Rc<Value<'a, N>>);

/// Evaluates against one document. `'q` is the life of the paths, and `'a` that of the document.
pub(in crate::projection) struct Evaluator<'q, 'a: 'q, T: Tree<'a>> {
    pub(in crate::projection) tree: T,
    root: T::Node,
    /// Without this, a filter that mentions `$` would read the document again for every item.
    remembered: RefCell<Vec<Remembered<'q, T::Node>>>,
    /// Patterns that the document supplied, the last one for each test.
    patterns: RefCell<Vec<Supplied<'q>>>,
    document: PhantomData<&'a ()>,
}

struct Supplied<'q> {
    by: &'q Operand,
    source: Vec<u8>,
    pattern: Option<Pattern>,
}

impl<'q, 'a, T: Tree<'a>> Evaluator<'q, 'a, T> {
    pub(in crate::projection) fn new(tree: T, root: T::Node) -> Self {
        Self {
            tree,
            root,
            remembered: RefCell::default(),
            patterns: RefCell::default(),
            document: PhantomData,
        }
    }

    /// Visits the nodes that `steps` select from `node`, in the standard's order.
    pub(in crate::projection) fn select(
        &self,
        steps: &'q [Step],
        node: T::Node,
        visit: &mut dyn FnMut(T::Node),
    ) {
        let Some((step, rest)) = steps.split_first() else { return visit(node) };
        for selector in &step.selectors {
            self.apply(selector, node, &mut |child| self.select(rest, child, visit));
        }
        if step.descendant {
            self.tree.children(node, &mut |child| self.select(steps, child, visit));
        }
    }

    fn apply(&self, selector: &'q Selector, node: T::Node, visit: &mut dyn FnMut(T::Node)) {
        match selector {
            Selector::Name(name) => self.tree.member(node, name).into_iter().for_each(visit),
            Selector::Wildcard => self.tree.children(node, visit),
            Selector::Filter(filter) => self.tree.children(node, &mut |child| {
                if self.passes(filter, child) {
                    visit(child);
                }
            }),
            Selector::Index(_) | Selector::Slice { .. } if self.tree.is_list(node) => {
                let length = if selector.counts_backwards() {
                    self.count_children(node) as i64
                } else {
                    i64::MAX
                };
                let (mut index, mut taken) = (0, Vec::new());
                self.tree.children(node, &mut |child| {
                    taken.extend(selector.takes(index, length).then_some(child));
                    index += 1;
                });
                if matches!(selector, Selector::Slice { step: ..0, .. }) {
                    taken.reverse();
                }
                taken.into_iter().for_each(visit);
            }
            Selector::Index(_) | Selector::Slice { .. } => {}
        }
    }

    pub(in crate::projection) fn count_children(&self, node: T::Node) -> usize {
        let mut count = 0;
        self.tree.children(node, &mut |_| count += 1);
        count
    }

    pub(in crate::projection) fn passes(&self, filter: &'q Filter, node: T::Node) -> bool {
        self.test(&filter.test, node)
    }

    /// Whether `steps` select, from the root, a value that equals one of `wanted`.
    pub(in crate::projection) fn finds(&self, steps: &'q [Step], wanted: &[Json]) -> bool {
        let mut found = false;
        self.select(steps, self.root, &mut |node| {
            let scalar = self.tree.scalar(node);
            found |= wanted.iter().any(|wanted| match (&scalar, Scalar::of(wanted)) {
                (Some(scalar), Some(wanted)) => scalar.compare(&wanted) == Some(Ordering::Equal),
                (None, None) => self.canonical(node) == wanted.into(),
                _ => false,
            });
        });
        found
    }

    fn test(&self, test: &'q Test, node: T::Node) -> bool {
        match test {
            Test::Any(tests) => tests.iter().any(|test| self.test(test, node)),
            Test::All(tests) => tests.iter().all(|test| self.test(test, node)),
            Test::Not(test) => !self.test(test, node),
            Test::Exists(count) => {
                self.with(count, node, |count| matches!(count, Value::Count(1..)))
            }
            Test::Compare(left, comparison, right) => {
                let order = self.with(left, node, |left| {
                    self.with(right, node, |right| self.compare(left, right))
                });
                match comparison {
                    Comparison::Equal => order.is_some_and(Ordering::is_eq),
                    Comparison::NotEqual => !order.is_some_and(Ordering::is_eq),
                    Comparison::Less => order.is_some_and(Ordering::is_lt),
                    Comparison::LessOrEqual => order.is_some_and(Ordering::is_le),
                    Comparison::Greater => order.is_some_and(Ordering::is_gt),
                    Comparison::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
                }
            }
            Test::Matches(subject, pattern) => {
                self.with_text(subject, node, |text| pattern.is_match(text))
            }
            Test::MatchesOperand { subject, pattern, whole } => {
                self.with_text(subject, node, |text| {
                    self.with_text(pattern, node, |source| {
                        self.matches_supplied(text, pattern, source, *whole)
                    })
                })
            }
        }
    }

    fn matches_supplied(&self, text: &[u8], by: &'q Operand, source: &[u8], whole: bool) -> bool {
        let mut patterns = self.patterns.borrow_mut();
        let known =
            patterns.iter().position(|known| ptr::eq(known.by, by) && known.source == source);
        let index = known.unwrap_or_else(|| {
            patterns.retain(|known| !ptr::eq(known.by, by));
            let pattern = Pattern::new(&String::from_utf8_lossy(source), whole).ok();
            patterns.push(Supplied { by, source: source.to_vec(), pattern });
            patterns.len() - 1
        });
        patterns[index].pattern.as_ref().is_some_and(|pattern| pattern.is_match(text))
    }

    fn compare(&self, left: &Value<'q, T::Node>, right: &Value<'q, T::Node>) -> Option<Ordering> {
        let number = |count: &usize| Scalar::Number(count.to_string().into_bytes().into());
        match (left, right) {
            (Value::Scalar(left), Value::Scalar(right)) => left.compare(right),
            (Value::Count(left), Value::Scalar(right)) => number(left).compare(right),
            (Value::Scalar(left), Value::Count(right)) => left.compare(&number(right)),
            (Value::Count(left), Value::Count(right)) => Some(left.cmp(right)),
            (Value::Nothing, Value::Nothing) => Some(Ordering::Equal),
            (Value::Container(left, left_value), Value::Container(right, right_value)) => {
                let left = left_value.get_or_init(|| self.canonical(*left));
                (left == right_value.get_or_init(|| self.canonical(*right)))
                    .then_some(Ordering::Equal)
            }
            _ => None,
        }
    }

    fn canonical(&self, node: T::Node) -> Canonical {
        (&self.tree.to_json(node)).into()
    }

    fn with_text(
        &self,
        operand: &'q Operand,
        node: T::Node,
        test: impl FnOnce(&[u8]) -> bool,
    ) -> bool {
        self.with(
            operand,
            node,
            |value| matches!(value, Value::Scalar(Scalar::String(text)) if test(text)),
        )
    }

    fn with<R>(
        &self,
        operand: &'q Operand,
        node: T::Node,
        then: impl FnOnce(&Value<'q, T::Node>) -> R,
    ) -> R {
        if !operand.reads_root() {
            return then(&self.evaluate(operand, node));
        }
        let known = self
            .remembered
            .borrow()
            .iter()
            .find(|(by, _)| ptr::eq(*by, operand))
            .map(|(_, value)| value.clone());
        let value = known.unwrap_or_else(|| {
            let value = Rc::new(self.evaluate(operand, node));
            self.remembered.borrow_mut().push((operand, value.clone()));
            value
        });
        then(&value)
    }

    fn evaluate(&self, operand: &'q Operand, node: T::Node) -> Value<'q, T::Node> {
        match operand {
            Operand::Literal(value) => Scalar::of(value).map_or(Value::Nothing, Value::Scalar),
            Operand::Count(path) => Value::Count(self.tally(path, node).0),
            Operand::Value(path) => match self.tally(path, node) {
                (1, Some(node)) => self
                    .tree
                    .scalar(node)
                    .map_or_else(|| Value::Container(node, OnceCell::new()), Value::Scalar),
                _ => Value::Nothing,
            },
            Operand::Length(inner) => match self.evaluate(inner, node) {
                Value::Scalar(Scalar::String(text)) => {
                    Value::Count(String::from_utf8_lossy(&text).chars().count())
                }
                Value::Container(node, _) => Value::Count(self.count_children(node)),
                _ => Value::Nothing,
            },
        }
    }

    /// How many nodes a path selects, and the last of them.
    fn tally(&self, path: &'q Subpath, node: T::Node) -> (usize, Option<T::Node>) {
        let (mut start, mut steps) =
            (if path.from_root { self.root } else { node }, &path.steps[..]);
        // Nearly every path in a filter is names alone, which need no visitor.
        while let [Step { selectors, descendant: false }, rest @ ..] = steps
            && let [Selector::Name(name)] = &selectors[..]
        {
            let Some(member) = self.tree.member(start, name) else { return (0, None) };
            (start, steps) = (member, rest);
        }
        if steps.is_empty() {
            return (1, Some(start));
        }
        let mut tally = (0, None);
        self.select(steps, start, &mut |node| tally = (tally.0 + 1, Some(node)));
        tally
    }
}
