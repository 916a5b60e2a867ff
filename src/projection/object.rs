//! The part of the pass that projects an object's members.

use std::collections::HashMap;
use std::ops::Range;

use super::error::{FieldIndex, Kind, ProjectError};
use super::node::{self, Coverage, Node, ValueOptions};
use super::output::{Member, OpenObject};
use super::pass::{Pass, Position};
use super::plan::ViewPlan;
use super::raw::MemberIndex;
use super::scan::{End, MAX_DEPTH};
use super::string::{Quoted, utf8};

/// Where more nodes than this reach an object, as when many filters pass it, their names are merged.
const MAX_SEARCHED_NODES: usize = 8;

type ChildrenByName<'a> = HashMap<&'a [u8], Vec<&'a Node>>;

/// An object that is being projected.
pub(super) struct Object<'a> {
    nodes: Range<usize>,
    options: ValueOptions,
    pub(super) depth: usize,
    /// The members that lead to a main list and have not been seen yet.
    missing: Vec<&'a (String, FieldIndex)>,
    member_index: Option<MemberIndex<'a>>,
    /// The children of all its nodes by name, if there are many and they have no other steps.
    merged: Option<Box<ChildrenByName<'a>>>,
    pub(super) out: OpenObject,
}

impl Object<'_> {
    #[inline(always)]
    pub(super) fn new(
        nodes: Range<usize>,
        options: ValueOptions,
        depth: usize,
        out: OpenObject,
    ) -> Self {
        Self { nodes, options, depth, missing: Vec::new(), member_index: None, merged: None, out }
    }
}

impl<'a> Pass<'a> {
    #[inline(never)]
    pub(super) fn object(
        &mut self,
        at: usize,
        nodes: Range<usize>,
        options: ValueOptions,
        depth: usize,
    ) -> End {
        let mut object = Object::new(nodes, options, depth, self.out.open_object());
        object.member_index = self.root_members.take_if(|_| depth == 0);
        let reached = &self.reached[object.nodes.clone()];
        for node in reached {
            if let Some(field) = node.needs_list {
                return Err(ProjectError::UnreviewedKeys(field));
            }
            self.has_matched |= node.is_main_list && node.suits(Kind::Object);
            if !node.required.is_empty() {
                object.missing.extend(&node.required);
            }
        }
        let is_plain =
            self.is_plain(options) && object.missing.is_empty() && object.member_index.is_none();
        let mut emptied_list = None;
        let end = match *reached {
            [node] if is_plain && node.non_name_children.is_empty() => {
                self.named_members(at, node, None, &mut object)?
            }
            _ => self.general_members(at, &mut object, &mut emptied_list)?,
        };
        self.out.close_object(&object.out);
        if let Some(mut member_index) = object.member_index {
            member_index.finish(at);
            self.evaluator.tree.member_index = member_index;
        }
        let mut missing = None;
        for (_, field) in object.missing {
            if self.plan.lookups.contains(field) {
                self.is_not_found = true;
            } else {
                missing.get_or_insert(ProjectError::MissingList(*field));
            }
        }
        missing.or(emptied_list).map_or(Ok(end), Err)
    }

    /// Whether a value is an object that [`Self::named_object`] can take.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn has_members(&self, at: usize, depth: usize) -> bool {
        self.json.byte(at) == b'{' && (1..MAX_DEPTH).contains(&depth) && !self.json.is_empty(at)
    }

    /// Projects an object that only `node` reaches, whose members it only names, and that no option
    /// covers. If it is a record of `view`, it notes the members that the row rules may read.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn named_object(
        &mut self,
        at: usize,
        node: &'a Node,
        view: Option<&ViewPlan>,
        depth: usize,
    ) -> End {
        let (first, options) = (self.reached.len(), ValueOptions::default());
        self.reached.push(node);
        let mut object = Object::new(first..first + 1, options, depth, self.out.open_object());
        let end = self.named_members(at, node, view, &mut object)?;
        self.out.close_object(&object.out);
        self.reached.truncate(first);
        Ok(end)
    }

    /// Projects an object's members in the general case. A map under `anyKey` can be a main list, so
    /// this also checks that its items keep some member.
    #[inline(never)]
    fn general_members(
        &mut self,
        at: usize,
        object: &mut Object<'a>,
        emptied_list: &mut Option<ProjectError>,
    ) -> End {
        let (json, reached) = (self.json, &self.reached[object.nodes.clone()]);
        if reached.len() > MAX_SEARCHED_NODES {
            object.merged = merged(reached);
        }
        let Some(field) = reached.iter().find_map(|node| node.needs_items) else {
            return json.members(at, |key, value| self.member(key, value, object));
        };
        let (mut kept, mut emptied) = (0_usize, 0);
        let end = json.members(at, |key, value| {
            let (start, left_out) = (self.out.text.len(), self.left_out);
            let end = self.member(key, value, object)?;
            let written = self.out.text.get(start..).unwrap_or_default();
            kept += usize::from(!written.is_empty());
            let is_emptied = written.ends_with(b":{},") && !json.is_empty(value);
            emptied += usize::from(is_emptied && self.left_out == left_out);
            Ok(end)
        })?;
        *emptied_list = (kept > 0 && emptied == kept).then_some(ProjectError::EmptiedList(field));
        Ok(end)
    }

    /// Makes a key the name that the scrubber takes as context, and returns the one before.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn enter_member(&mut self, key: Quoted<'a>) -> Option<Quoted<'a>> {
        // It is the element's name that tells the scrubber what an XML text is.
        let is_text = self.evaluator.is_untyped && key.is("#text");
        let keeps_outer = is_text || (self.scrubs && self.is_labelled(key));
        if keeps_outer { self.member_name } else { self.member_name.replace(key) }
    }

    #[inline(never)]
    pub(super) fn member(&mut self, key: Quoted<'a>, value: usize, object: &mut Object<'a>) -> End {
        let (name, nodes, depth) = (key.decoded()?, object.nodes.clone(), object.depth + 1);
        let searched = self.push_named_nodes(&name, object);
        let is_unnamed = self.reached.len() == nodes.end;
        let is_policed = is_unnamed && !self.policies.all.is_empty();
        let tested = self.push_matching_nodes(searched, Position::Member(&name), value, depth)?;
        if object.options.hides_keys
            && object.options.coverage != Coverage::None
            && self.reached.len() == nodes.end
            && let Some(field) = self.reached.iter().find_map(|node| node.hiding_keys)
        {
            return Err(ProjectError::MaskedKeys(field));
        }
        let end = if self.reached.len() == nodes.end && object.options.coverage == Coverage::None {
            tested.map_or_else(|| self.skip(None, value, depth), Ok)?
        } else if is_policed && self.policies.never_returns(utf8(&name)?) {
            self.reached.truncate(nodes.end);
            self.leave_out(value, depth)?
        } else {
            object.missing.retain(|(required, _)| *required.as_bytes() != *name);
            let scrubbed_keys = object.out.scrubbed_keys;
            let (member, bucket) = self.start_key(key, &name, is_policed, object)?;
            let outer_name = self.enter_member(key);
            let end = self.value(value, nodes.end, object.options, depth)?;
            self.member_name = outer_name;
            if self.out.drop_if_unwritten(member) {
                // A gap in the numbers of scrubbed keys would count the hidden records.
                object.out.scrubbed_keys = scrubbed_keys;
            } else if self.trace.is_none() {
                // An explanation skips this, since a value that broke a rule is half written.
                if is_unnamed {
                    self.check_name_is_free(&name, nodes)?;
                }
                self.out.end_member(&mut object.out, member, bucket)?;
            }
            end
        };
        if let Some(member_index) = &mut object.member_index {
            member_index.note(key, value, end);
        }
        Ok(end)
    }

    /// Pushes the plan nodes that take a member by its name. Returns the object's nodes that may also
    /// take it by another step.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push_named_nodes(&mut self, name: &[u8], object: &Object<'a>) -> Range<usize> {
        if let Some(merged) = &object.merged {
            self.reached.extend(merged.get(name).into_iter().flatten());
            return 0..0;
        }
        let bucket = node::bucket(name);
        for index in object.nodes.clone() {
            let node = self.reached[index];
            if let Some(named) = node.named(name, bucket) {
                self.reached.extend(named.children.iter().map(|&child| &node.children[child]));
            }
        }
        object.nodes.clone()
    }

    /// Writes the key that a member has in the result, and returns its bucket too. This is apart from
    /// [`Self::member`] to keep the frames of a debug build's recursion small.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn start_key(
        &mut self,
        key: Quoted<'a>,
        name: &[u8],
        is_policed: bool,
        object: &mut Object<'a>,
    ) -> Result<(Member, usize), ProjectError> {
        let reached = &self.reached[object.nodes.end..];
        if let Some(new_name) = reached.iter().find_map(|node| node.new_name.as_deref()) {
            return Ok((self.out.start_renamed_member(new_name), new_name.bucket));
        }
        if is_policed
            && self.scrubs
            && let Some(new_key) = self.scrubbed_key(name, &mut object.out)?
        {
            return Ok((
                self.out.start_scrubbed_member(&new_key),
                node::bucket(new_key.as_bytes()),
            ));
        }
        Ok((self.out.start_member(key), node::bucket(name)))
    }

    /// Fails if a member that passes unnamed has a name that `rename` gives to another. Even where the
    /// other is absent, this one would be taken for it.
    #[inline]
    fn check_name_is_free(&self, name: &[u8], nodes: Range<usize>) -> Result<(), ProjectError> {
        let taken = self.reached[nodes].iter().find_map(|node| node.renaming_to(name));
        taken.map_or(Ok(()), |field| Err(ProjectError::NameTaken(field)))
    }
}

fn merged<'a>(nodes: &[&'a Node]) -> Option<Box<ChildrenByName<'a>>> {
    if nodes.iter().any(|node| !node.non_name_children.is_empty()) {
        return None;
    }
    let mut merged = Box::<ChildrenByName<'a>>::default();
    for (name, child) in nodes.iter().flat_map(|node| node.children_by_name()) {
        merged.entry(name).or_default().push(child);
    }
    Some(merged)
}
