//! What `validate` says of a `page`.

use serde_json::json;

use super::{BY_PATH, OWN_ROWS, layers};
use crate::support::{Manifests, Mock, READ, Wire, run, toolgate};

/// Each case is the YAML over [`BY_PATH`] and `base`, and the codes that it should give.
async fn expect(wire: Wire, files: &[(&str, &str)], base: &str, cases: &[(&str, &str)]) {
    let mock = Mock::start(wire).await;
    let (folder, mut wrong) = (Manifests::of(files).upstream("crm", &mock, ""), Vec::new());
    for (yaml, codes) in cases {
        folder.save_tool(READ, &mock, &layers(&[BY_PATH, base, yaml]));
        let ran = run(toolgate(&folder).args(["validate", "--format", "json"])).await;
        if ran.codes().join(" ") != *codes {
            wrong.push(format!("{yaml}\n{}", ran.stdout));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

#[tokio::test]
async fn a_page_must_fit_its_tool() {
    expect(Wire::Rest, &[], "", &[
        ("", ""),
        ("page: {size: null}", ""),
        ("page: {size: 0}", "invalid-value"),
        ("readOnly: false", "misplaced-key"),
        ("parameters: {properties: {cursor: {type: string}}}", "argument-collision"),
        ("projection: [$.id]", "invalid-value"),
        ("projection: text", "invalid-value"),
        ("projection: ['$.a[*].id', '$.b[*].id']", "invalid-value"),
        ("projection: [\"$['a','b'][*].id\"]", "invalid-value"),
        ("page: null", "misplaced-reference"),
        ("page: {next: null}", "misplaced-reference"),
        ("target: {query: null}", "missing-key"),
        ("target: {query: null}\npage: {next: null, size: null}", "missing-key"),
        ("target: {query: null}\npage: {next: null, more: {path: $.a, equals: 1}}", "misplaced-key"),
        ("page: {next: {path: null}}", "missing-key"),
        ("page: {next: {link: page}}", "misplaced-key"),
        ("page: {next: numbers}", "invalid-value"),
        ("page: {next: {path: null, header: Set-Cookie}}", "invalid-header"),
        ("page: {next: number}", "invalid-value"),
        ("page: {next: offset}\ntarget: {query: {after: '${page.token:-a}'}}", "invalid-value"),
        ("target: {query: {again: '${page.token:-1}'}}", "invalid-value"),
        ("target: {path: '/list/${page.token}'}", "invalid-value"),
        ("target: {query: {after: '${args.q} ${page.token}'}}", "invalid-value"),
        ("target: {query: {after: 'public=1 AND id>${page.token:-0}'}}", "unconstrained-argument"),
        (
            "target: {query: {after: 'public=1 AND id>${page.token}'}}\naccept: [unconstrained-argument]",
            "invalid-value",
        ),
        ("target: {scope: '${page.token}'}", "misplaced-reference"),
        ("target: {query: {after: '${caller.tenant}:${page.token:-0}'}}", "unconstrained-argument"),
        ("target: {query: {after: '${caller.tenant}:${page.token:-0}'}}\npage: {next: offset}", ""),
    ])
    .await;
}

#[tokio::test]
async fn a_page_reads_nothing_that_is_hidden() {
    let policy = "{apiVersion: toolgate/v1, kind: Policy, name: p, neverReturn: [idCard]}";
    let guarded = "
projection:
  - $.items[*].id
  - {path: '$.items[*].key', mask: last4, unmaskFor: {capabilities: [a]}}
  - {path: $.stats, subtree: true, requires: {capabilities: [a]}}
  - {path: $.last, view: {projection: [$.id, {path: $.key, mask: redact}]}}";
    let hidden = "page-reads-hidden";
    expect(
        Wire::Rest,
        &[("p.yaml", policy)],
        guarded,
        &[
            ("page: {next: {path: '$.items[-1].id'}}", ""),
            ("page: {next: {path: $.last.id}}", ""),
            ("page: {next: {path: '$.items[-1].key'}}", hidden),
            ("page: {next: {path: '$.items[-1]'}}", hidden),
            ("page: {next: {path: '$.items[?@.key > 5].id'}}", hidden),
            ("page: {next: {path: '$.links[?$.stats.n > 5].id'}}", hidden),
            ("page: {next: {path: $.last.key}}", hidden),
            ("page: {total: {path: $.stats.count}}", hidden),
            ("page: {more: {path: $.stats.count, equals: 1}}", hidden),
            ("page: {next: {path: $..id}}", "invalid-path"),
            ("page: {next: {path: '$.items[-1].id_card'}}", "never-return"),
            ("page: {next: {path: null, link: idCard}}", "never-return"),
            ("page: {next: {path: \"$['hr:idCard']\"}}", "never-return"),
        ],
    )
    .await;
    expect(
        Wire::Rest,
        &[],
        OWN_ROWS,
        &[
            ("", ""),
            ("page: {next: {path: '$.items[-1].id'}}", hidden),
            ("result: {root: $.a}\npage: {next: {path: '$.a.items[-1].id'}}", hidden),
            ("result: {root: $.a}\npage: {next: {path: '$.items[-1].id'}}", ""),
            ("page: {total: {header: X-Total}}", "hidden-rows-counted"),
            ("page: {total: {path: $.total}}\naccept: [hidden-rows-counted]", ""),
        ],
    )
    .await;
}

#[tokio::test]
async fn an_mcp_page_is_held_against_the_lock_file() {
    let closed = |properties| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let input = closed(json!({"q": {"type": "string"}, "after": {"type": "string"}}));
    let output = closed(json!({"items": {"type": "array"}, "next": {"type": "string"}}));
    let tool = json!({"name": "list", "inputSchema": input, "outputSchema": output});
    let lock = json!({"version": 1, "tools": [tool]}).to_string();
    let base = "target: {query: null, arguments: {after: '${page.token}'}}";
    expect(
        Wire::Stateless,
        &[("crm.lock.json", &lock)],
        base,
        &[
            ("", ""),
            ("page: {next: {path: $.nextCursor}}", "unknown-field"),
            ("target: {arguments: {after: '${page.token:-1}'}}", "argument-type"),
            ("page: {next: {path: null, link: page}}", "misplaced-key"),
            ("page: {total: {header: X-Total}}", "misplaced-key"),
        ],
    )
    .await;
}
