//! Removes rights from a live document whose file is held. The edits are made to the document
//! itself, so they last for as long as the file is held, whatever is saved next.

use std::collections::{HashMap, HashSet};

use crate::catalog::tool_patterns::matches;
use crate::manifest::{Body, Document, IdentityDoc, Node, Value};

pub(super) fn disable(root: &Node) -> Node {
    root.with("enabled", Value::Scalar { text: "false".into(), plain: true })
}

/// Returns a live Identity or Agent with only the rights that its `saved` version still grants.
pub(super) fn to_rights_of(live: &Node, saved: &Document) -> Node {
    let mut live = live.clone();
    if let Body::Identity(doc) = &saved.body {
        live = to_callers_of(live, doc);
    }
    let keys: &[&str] = match &saved.body {
        // An Identity with no roles and no issuers is an unfinished edit, so it revokes nothing.
        Body::Identity(doc) if doc.roles.is_set || has_issuer(doc) => &["roles"],
        Body::Agent(_) => &["tools", "capabilities"],
        _ => &[],
    };
    keys.iter().fold(live.clone(), |root, &key| match live.get(key) {
        Some(node) => root.with(key, common(node, saved.root.get(key), key == "tools")),
        None => root,
    })
}

fn has_issuer(doc: &IdentityDoc) -> bool {
    doc.issuers.iter().len() + doc.gateways.iter().len() > 0
}

/// Applies a saved Identity's `requireAgent`, and drops the gateways that it no longer lists.
fn to_callers_of(mut live: Node, saved: &IdentityDoc) -> Node {
    if saved.require_agent.get() == Some(&true) {
        live = live.with("requireAgent", Value::Scalar { text: "true".into(), plain: true });
    }
    let names = saved.gateways.iter().filter_map(|gateway| gateway.get()?.name.get());
    let names: HashSet<_> = names.map(String::as_str).collect();
    let is_listed = |gateway: &&Node| {
        gateway.get("name").and_then(Node::text).is_some_and(|it| names.contains(it))
    };
    match live.get("gateways").map(|node| &node.value) {
        Some(Value::List(all)) if has_issuer(saved) || saved.gateways.is_set => {
            live.with("gateways", Value::List(all.iter().filter(is_listed).cloned().collect()))
        }
        _ => live,
    }
}

/// The entries of a map, or the items of a list, that both versions have.
fn common(live: &Node, saved: Option<&Node>, are_patterns: bool) -> Value {
    match &live.value {
        Value::Map(entries) => {
            let saved = saved.into_iter().flat_map(Node::entries);
            let saved: HashMap<_, _> = saved.map(|entry| (&entry.name, &entry.node)).collect();
            let kept = entries.iter().filter_map(|entry| {
                let mut entry = entry.clone();
                entry.node.value = common(&entry.node, Some(saved.get(&entry.name)?), false);
                Some(entry)
            });
            Value::Map(kept.collect())
        }
        Value::List(live) => {
            let saved = saved.map_or(&[][..], Node::items);
            let mut kept = covered(live, saved, are_patterns);
            let texts: HashSet<_> = live.iter().map(Node::text).collect();
            let narrower = covered(saved, live, are_patterns);
            kept.extend(narrower.into_iter().filter(|item| !texts.contains(&item.text())));
            Value::List(kept.into())
        }
        other => other.clone(),
    }
}

/// Returns the `items` that are in `others`, or that match a pattern in `others`.
fn covered(items: &[Node], others: &[Node], are_patterns: bool) -> Vec<Node> {
    let others: HashSet<_> = others.iter().filter_map(Node::text).collect();
    let patterns: Vec<_> =
        others.iter().filter(|text| are_patterns && text.contains('*')).collect();
    let is_covered =
        |text: &str| others.contains(text) || patterns.iter().any(|pattern| matches(pattern, text));
    items.iter().filter(|item| item.text().is_some_and(is_covered)).cloned().collect()
}
