//! The tables of CPU time for one call.

use std::collections::HashMap;

use crate::case::{Api, Case, Gateway, Keep, Size, USUAL, Wire};
use crate::records::{Data, Shape};
use crate::rig::Rig;

#[derive(Clone, Copy)]
enum Against {
    Nothing,
    /// This row of a peer's.
    Peer(&'static str),
    /// The usual call through toolgate.
    Usual,
    Nginx,
}

struct Row {
    key: &'static str,
    title: &'static str,
    case: Case,
    against: Against,
}

#[rustfmt::skip]
fn tables() -> [(&'static str, Vec<Row>); 6] {
    use Against::{Nginx, Nothing, Peer, Usual};

    let row = |key, title, case, against| Row { key, title, case, against };
    let peer = |key, title, case| row(key, title, Case { gateway: Gateway::McpProxy, ..case }, Nothing);
    let text = Case { shape: Shape::TextOnly, ..USUAL };
    let sessions = Case { api: Api::Sessions, ..text };
    let events = Case { wire: Wire::Events, ..text };
    let of = |data| Case { data, ..text };
    let stdio = Case { wire: Wire::Stdio, ..text };
    let python = |client, tasks| Case { gateway: Gateway::Python(client, tasks), ..USUAL };
    [
        ("CPU µs a call (times less than mcp-proxy)", vec![
            peer("proxy-text", "JSON in a text block: mcp-proxy 0.6.0", text),
            row("text", "JSON in a text block: toolgate, 4 of 12 fields kept", text, Peer("proxy-text")),
            peer("proxy", "With `structuredContent` too: mcp-proxy", USUAL),
            row("four", "With `structuredContent` too: toolgate, 4 kept", USUAL, Peer("proxy")),
            row("twelve", "With `structuredContent` too: toolgate, all 12 kept", Case { keep: Keep::Twelve, ..USUAL }, Peer("proxy")),
        ]),
        ("CPU µs a call (times nginx)", vec![
            row("nginx", "nginx, parsing nothing", Case { gateway: Gateway::Nginx, ..USUAL }, Nothing),
            row("rest", "toolgate with a REST upstream", Case { wire: Wire::Rest, shape: Shape::Rest, ..USUAL }, Nginx),
        ]),
        ("CPU µs a call, from a text block (times less than mcp-proxy)", vec![
            peer("proxy-sessions", "2025-11-25 sessions: mcp-proxy", sessions),
            row("sessions", "2025-11-25 sessions", sessions, Peer("proxy-sessions")),
            peer("proxy-events", "Event-stream responses: mcp-proxy", events),
            row("events", "Event-stream responses", events, Peer("proxy-events")),
            peer("proxy-stdio", "A stdio upstream: mcp-proxy", stdio),
            row("stdio", "A stdio upstream", stdio, Peer("proxy-stdio")),
            peer("proxy-pretty", "Pretty-printed: mcp-proxy", of(Data::Pretty)),
            row("pretty", "Pretty-printed", of(Data::Pretty), Peer("proxy-pretty")),
            peer("proxy-nested", "Nested, with many URLs: mcp-proxy", of(Data::Nested)),
            row("nested", "Nested, with many URLs", of(Data::Nested), Peer("proxy-nested")),
            peer("proxy-prose", "Long prose: mcp-proxy", of(Data::Prose)),
            row("prose", "Long prose", of(Data::Prose), Peer("proxy-prose")),
            peer("proxy-chinese", "Chinese: mcp-proxy", of(Data::Chinese)),
            row("chinese", "Chinese", of(Data::Chinese), Peer("proxy-chinese")),
            peer("proxy-numbers", "Many small numbers: mcp-proxy", of(Data::Numbers)),
            row("numbers", "Many small numbers", of(Data::Numbers), Peer("proxy-numbers")),
        ]),
        ("CPU µs a call (times less than mcp-proxy), with `structuredContent`", vec![
            row("v1", "`/v1`", Case { api: Api::V1, ..USUAL }, Peer("proxy")),
            row("mask", "A fifth field, masked", Case { keep: Keep::FourAndMask, ..USUAL }, Peer("proxy")),
            row("rs256", "RS256 tokens, 1,000 users", Case { rs256: true, users: 1_000, ..USUAL }, Peer("proxy")),
            row("ensure", "10,000 users with `ensure`", Case { ensure: true, users: 10_000, ..USUAL }, Peer("proxy")),
        ]),
        ("CPU µs a call (times the usual call through toolgate)", vec![
            row("filter", "A filter that every record passes", Case { keep: Keep::Filtered, ..USUAL }, Usual),
            row("view", "A view with two conditions and a mask", Case { keep: Keep::Viewed, ..USUAL }, Usual),
            row("scrub", "That view, scrubbed for every kind", Case { keep: Keep::Scrubbed, ..USUAL }, Usual),
            row("cache", "A cache hit", Case { cache: true, ..USUAL }, Usual),
            row("tools", "10,000 tools", Case { tools: 10_000, ..USUAL }, Usual),
            row("sse", "An HTTP+SSE upstream", Case { wire: Wire::HttpSse, ..USUAL }, Usual),
            row("library", "The library", Case { gateway: Gateway::Library, ..USUAL }, Usual),
        ]),
        ("CPU µs a call from Python (times less than the official MCP client)", vec![
            row("python-sdk", "The official client, 32 calls at once", python("sdk", 32), Nothing),
            row("python", "`call`, 32 at once", python("async", 32), Peer("python-sdk")),
            row("python-sdk-one", "The official client, one call at a time", python("sdk", 1), Nothing),
            row("python-one", "`call`, one at a time", python("async", 1), Peer("python-sdk-one")),
            row("python-sync", "`call_sync`", python("sync", 1), Peer("python-sdk-one")),
        ]),
    ]
}

pub fn keys() -> Vec<&'static str> {
    tables().iter().flat_map(|(_, rows)| rows).map(|row| row.key).collect()
}

pub fn case(key: &str) -> Option<Case> {
    tables().iter().flat_map(|(_, rows)| rows).find(|row| row.key == key).map(|row| row.case)
}

/// Measures the rows that `keys` name, and those that they are compared with.
pub async fn print(keys: &[&str], sizes: &[Size]) {
    let tables = tables();
    let named = tables.iter().flat_map(|(_, rows)| rows).filter(|row| keys.contains(&row.key));
    let wanted: Vec<_> = named.flat_map(|row| [Some(row.key), row.against.key()]).collect();
    let mut costs = HashMap::new();
    for (heading, mut rows) in tables {
        rows.retain(|row| wanted.contains(&Some(row.key)));
        if rows.is_empty() {
            continue;
        }
        let names: String = sizes.iter().map(|size| format!(" {} |", size.name)).collect();
        println!("| {heading} |{names}\n|---|{}", "--:|".repeat(sizes.len()));
        for row in rows {
            let mut rig = Rig::start(row.case).await;
            if row.case.users > 1 {
                rig.log_everyone_in().await;
            }
            let mut cells = String::new();
            for &size in sizes {
                let cost = rig.cost(size).await;
                costs.insert((row.key, size.name), cost);
                let other = row.against.key().and_then(|key| costs.get(&(key, size.name)));
                let ratio = other.map(|&other| row.against.ratio(cost, other));
                cells += &format!(" {cost:.0}{} |", ratio.unwrap_or_default());
            }
            println!("| {} |{cells}", row.title);
        }
        println!();
    }
}

impl Against {
    fn key(self) -> Option<&'static str> {
        match self {
            Self::Nothing => None,
            Self::Peer(key) => Some(key),
            Self::Usual => Some("four"),
            Self::Nginx => Some("nginx"),
        }
    }

    fn ratio(self, cost: f64, other: f64) -> String {
        let ratio = if matches!(self, Self::Peer(_)) { other / cost } else { cost / other };
        format!(" ({ratio:.1}×)")
    }
}
