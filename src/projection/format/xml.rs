//! Writes an XML tree as JSON: elements as members, attributes as `@name`, text as `#text`, and a list
//! wherever a path steps into one.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use super::expected::Expected;
use super::xml_states::{StateId, States, TEXT};
use super::xml_tree::{DOCUMENT, XmlTree, without_prefix};
use crate::json::write_string;
use crate::projection::error::ProjectError;
use crate::projection::fields::FieldError;
use crate::projection::format_error::FormatError;
use crate::projection::linked::Linked;
use crate::projection::path::{Query, Step, member_step};
use crate::projection::policy::{Policies, ResultPolicy};

/// Up to this many kinds of children are told apart by comparing each with each, and more by sorting.
const FEW_NAMES: usize = 32;

pub(super) fn to_json(
    text: &str,
    expected: &Expected,
    policies: &[Arc<ResultPolicy>],
    limit: usize,
) -> Result<Vec<u8>, ProjectError> {
    if text.trim_ascii().is_empty() {
        return Ok(b"null".to_vec());
    }
    let (tree, policies) = (&XmlTree::parse(text, limit)?, Policies { all: policies, lifted: &[] });
    let (mut states, out) = (States::new(expected), Vec::with_capacity(text.len()));
    let top = states.top();
    let mut writer = JsonWriter { tree, expected, states, policies, limit, open_lists: 0, out };
    writer.value(DOCUMENT, top).map_err(|error| ProjectError::Format(error, 0))?;
    Ok(writer.out)
}

/// Fails if a path names a member that is never returned, behind a namespace prefix.
pub(super) fn check_prefixed_names(
    linked: &Linked,
    policies: &[Arc<ResultPolicy>],
) -> Result<(), Vec<FieldError>> {
    let in_views =
        linked.views.iter().flat_map(|it| it.view.fields().map(|(_, path)| (it.origin, path)));
    for (index, path) in linked.paths.iter().enumerate().chain(in_views) {
        for name in path.steps().iter().flat_map(Step::names).filter(|name| name.contains(':')) {
            let local = Query::parse(&format!("${}", member_step(&without_prefix(name))));
            for (policy, local) in policies.iter().zip(local.iter().cycle()) {
                policy.check_path(index, local, None, None).map_err(|error| vec![error])?;
            }
        }
    }
    Ok(())
}

/// A child, under the name that it has in JSON.
type NamedChild<'a> = (Cow<'a, str>, usize);

struct JsonWriter<'a> {
    tree: &'a XmlTree<'a>,
    expected: &'a Expected,
    states: States<'a>,
    policies: Policies<'a>,
    limit: usize,
    /// The number of lists that are being written.
    open_lists: usize,
    out: Vec<u8>,
}

impl<'a> JsonWriter<'a> {
    fn value(&mut self, index: usize, state: StateId) -> Result<(), FormatError> {
        let (node, expected) = (&self.tree.0[index], self.states.get(state));
        if self.out.len() > self.limit {
            return Err(FormatError::TooLargeAsJson);
        }
        // An element has one form whether or not it happens to have attributes or children.
        let is_object = self.tree.children(index).next().is_some()
            || (node.text.is_empty() && expected.is_entered)
            || expected.has_parts;
        if node.is_nil {
            self.out.extend_from_slice(b"null");
        } else if is_object {
            self.object(index, state)?;
        } else {
            write_string(&mut self.out, &node.text);
        }
        Ok(())
    }

    fn object(&mut self, index: usize, state: StateId) -> Result<(), FormatError> {
        let text = &self.tree.0[index].text;
        let mut children = self.named_children(index, &self.states.get(state).at);
        let members = by_name(&mut children);
        self.out.push(b'{');
        for member in &members {
            let state = self.states.member(state, &member[0].0);
            self.member(member, state)?;
        }
        let expected = self.states.get(state);
        if !text.is_empty() {
            write_key(&mut self.out, TEXT);
            write_string(&mut self.out, text);
            self.out.push(b',');
        } else if index != DOCUMENT {
            for &name in &expected.projected_lists {
                let is_absent = members.iter().all(|member| member[0].0 != name);
                if is_absent && !self.may_be_replaced(index, name, &members, &expected.at) {
                    write_key(&mut self.out, name);
                    self.out.extend_from_slice(b"[],");
                }
            }
        }
        self.close(b'}');
        Ok(())
    }

    /// An element that repeats is a list even where no path expects one, so that none is lost.
    fn member(&mut self, elements: &[NamedChild], state: StateId) -> Result<(), FormatError> {
        let expected = self.states.get(state);
        write_key(&mut self.out, &elements[0].0);
        match elements {
            [(_, only)] if !expected.is_list => self.value(*only, state)?,
            _ if !expected.is_list && expected.needs_one => {
                return Err(FormatError::RepeatedElement);
            }
            _ => {
                let items = self.states.items(state);
                self.out.push(b'[');
                self.open_lists += 1;
                for (_, element) in elements {
                    self.value(*element, items)?;
                    self.out.push(b',');
                }
                self.open_lists -= 1;
                self.close(b']');
            }
        }
        self.out.push(b',');
        Ok(())
    }

    fn named_children(&self, parent: usize, at: &[usize]) -> Vec<NamedChild<'a>> {
        let tree = self.tree;
        let written = tree.children(parent).map(|child| (&*tree.0[child].name, child));
        if !written.clone().any(|(name, _)| name.bytes().any(|byte| byte == b':')) {
            return written.map(|(name, child)| (name.into(), child)).collect();
        }
        let siblings = HashSet::from_iter(written.clone().map(|(name, _)| name));
        written.map(|(name, child)| (self.name(name, &siblings, at), child)).collect()
    }

    /// A server may choose any prefix, so a path may leave it out. The name that a policy or a guard
    /// knows comes first, so that the other spelling cannot go round it.
    fn name(&self, written: &'a str, siblings: &HashSet<&str>, at: &[usize]) -> Cow<'a, str> {
        if !written.contains(':') || self.policies.never_returns(written) {
            return written.into();
        }
        let (local, expected) = (without_prefix(written), self.expected);
        let is_guarded = |name| expected.any(&expected.member(at, name), |it| it.is_guarded);
        let is_local = expected.is_named(at, &local)
            && !siblings.contains(&*local)
            && (!expected.is_named(at, written) || (is_guarded(&local) && !is_guarded(written)));
        if is_local || self.policies.never_returns(&local) { local } else { written.into() }
    }

    /// XML writes an empty list by leaving its elements out. But if the upstream renamed them, or sent
    /// an error in their place, an empty list would be a wrong result.
    fn may_be_replaced(
        &self,
        parent: usize,
        list: &str,
        members: &[&[NamedChild]],
        at: &[usize],
    ) -> bool {
        let (tree, expected) = (self.tree, self.expected);
        let item = expected.items(&expected.member(at, list));
        let is_element = |name: &str| !name.starts_with('@');
        let kinds = members.iter().filter(|member| is_element(&member[0].0)).count();
        let mut unnamed = members.iter().filter(|member| !expected.is_named(at, &member[0].0));
        unnamed.any(|member| {
            let (name, first) = (without_prefix(&member[0].0).to_ascii_lowercase(), member[0].1);
            let is_error = matches!(name.trim_start_matches('@'), "error" | "errors" | "fault");
            let is_unexplained = !expected.has_success
                && self.open_lists == 0
                && matches!(name.trim_start_matches('@'), "message" | "msg");
            // A child with its parent's name is a branch of a tree, and has a list of its own.
            let wraps_list = || {
                tree.0[first].name != tree.0[parent].name
                    && tree.children(first).any(|child| without_prefix(&tree.0[child].name) == list)
            };
            let resembles_item = || {
                let wanted: HashSet<_> = expected.names(&item).map(without_prefix).collect();
                let own = tree.children(first).map(|child| without_prefix(&tree.0[child].name));
                let shared: HashSet<_> = own.filter(|name| wanted.contains(name)).collect();
                2 * shared.len() > wanted.len()
            };
            // An empty list would also count as the member that a mask was meant for.
            let could_be_masked = expected.checks_masks
                && expected.any(&expected.member(at, list), |it| it.is_guarded)
                && is_element(&name);
            ((is_error || is_unexplained) && !tree.is_empty(first))
                || wraps_list()
                || (kinds == 1 && member.len() > 1)
                || could_be_masked
                || resembles_item()
        })
    }

    fn close(&mut self, bracket: u8) {
        self.out.pop_if(|last| *last == b',');
        self.out.push(bracket);
    }
}

/// Groups the children that have one name, in the order in which each name first comes.
fn by_name<'c, 'a>(children: &'c mut [NamedChild<'a>]) -> Vec<&'c [NamedChild<'a>]> {
    let is_same = |left: &NamedChild, right: &NamedChild| left.0 == right.0;
    let runs = Vec::from_iter(children.chunk_by(is_same).map(|run| &run[0].0).take(FEW_NAMES));
    let is_repeated = |at: usize| runs[..at].contains(&runs[at]);
    if runs.len() == FEW_NAMES || (1..runs.len()).any(is_repeated) {
        children.sort_unstable();
    }
    let mut members = Vec::from_iter(children.chunk_by(is_same));
    members.sort_unstable_by_key(|member| member[0].1);
    members
}

fn write_key(out: &mut Vec<u8>, name: &str) {
    write_string(out, name);
    out.push(b':');
}
