//! The tables of CPU time for one call.

use std::collections::HashMap;

use crate::case::{Api, Case, Gateway, Keep, SIZES, Size, USUAL, Wire};
use crate::records::{Script, Shape};
use crate::rig::Rig;

/// How many times less than mcp-proxy, at each size.
const FOUR_KEPT: [f64; 3] = [2.0, 8.0, 12.0];
const ALL_KEPT: [f64; 3] = [2.0, 6.0, 8.0];
/// How much more than the usual call's target another form may cost.
const LEEWAY: f64 = 1.25;

#[derive(Clone, Copy)]
enum Against {
    Nothing,
    /// This row of mcp-proxy's, and the least ratio that is aimed at.
    Peer(&'static str, Option<[f64; 3]>),
    /// The usual call through toolgate, and the most that this may cost of it.
    Usual(Option<f64>),
}

struct Row {
    key: &'static str,
    title: &'static str,
    case: Case,
    against: Against,
}

#[rustfmt::skip]
fn tables() -> [(&'static str, Vec<Row>); 3] {
    use Against::{Nothing, Peer, Usual};

    let row = |key, title, case, against| Row { key, title, case, against };
    let peer = |key, title, case| row(key, title, Case { gateway: Gateway::McpProxy, ..case }, Nothing);
    let near = |peer| Peer(peer, Some(FOUR_KEPT.map(|ratio| ratio / LEEWAY)));
    let sessions = Case { api: Api::Sessions, ..USUAL };
    let events = Case { wire: Wire::Events, ..USUAL };
    let text = Case { shape: Shape::TextOnly, ..USUAL };
    let chinese = Case { script: Script::Chinese, ..USUAL };
    let stdio = Case { wire: Wire::Stdio, ..USUAL };
    [
        ("CPU µs a call (times less than mcp-proxy)", vec![
            row("nginx", "nginx, parsing nothing", Case { gateway: Gateway::Nginx, ..USUAL }, Nothing),
            peer("proxy", "mcp-proxy 0.6.0, no auth, no projection", USUAL),
            row("four", "toolgate, 4 of 12 fields kept", USUAL, Peer("proxy", Some(FOUR_KEPT))),
            row("twelve", "toolgate, all 12 kept", Case { keep: Keep::Twelve, ..USUAL }, Peer("proxy", Some(ALL_KEPT))),
        ]),
        ("CPU µs a call (times less than mcp-proxy on the same reply)", vec![
            row("v1", "`/v1`", Case { api: Api::V1, ..USUAL }, near("proxy")),
            row("mask", "A fifth field, masked", Case { keep: Keep::FourAndMask, ..USUAL }, near("proxy")),
            row("rs256", "RS256 tokens, 1,000 users", Case { rs256: true, users: 1_000, ..USUAL }, near("proxy")),
            row("ensure", "10,000 users with `ensure`", Case { ensure: true, users: 10_000, ..USUAL }, near("proxy")),
            peer("proxy-sessions", "2025-11-25 sessions: mcp-proxy", sessions),
            row("sessions", "2025-11-25 sessions", sessions, near("proxy-sessions")),
            peer("proxy-events", "Event-stream replies: mcp-proxy", events),
            row("events", "Event-stream replies", events, near("proxy-events")),
            peer("proxy-text", "JSON only in the text block: mcp-proxy", text),
            row("text", "JSON only in the text block", text, near("proxy-text")),
            peer("proxy-chinese", "Chinese text: mcp-proxy", chinese),
            row("chinese", "Chinese text", chinese, near("proxy-chinese")),
            peer("proxy-stdio", "A stdio upstream: mcp-proxy", stdio),
            row("stdio", "A stdio upstream", stdio, Peer("proxy-stdio", None)),
        ]),
        ("CPU µs a call (times the usual call through toolgate)", vec![
            row("filter", "A filter that every record passes", Case { keep: Keep::Filtered, ..USUAL }, Usual(Some(3.0))),
            row("tools", "10,000 tools", Case { tools: 10_000, ..USUAL }, Usual(Some(1.1))),
            row("rest", "A REST upstream", Case { wire: Wire::Rest, shape: Shape::Rest, ..USUAL }, Usual(None)),
            row("sse", "An HTTP+SSE upstream", Case { wire: Wire::HttpSse, ..USUAL }, Usual(None)),
            row("library", "The library", Case { gateway: Gateway::Library, ..USUAL }, Usual(None)),
        ]),
    ]
}

pub fn keys() -> Vec<&'static str> {
    tables().iter().flat_map(|(_, rows)| rows).map(|row| row.key).collect()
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
                let ratio = other.map(|&other| row.against.ratio(cost, other, size));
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
            Self::Peer(key, _) => Some(key),
            Self::Usual(_) => Some("four"),
        }
    }

    /// A target is shown only where it is missed.
    fn ratio(self, cost: f64, other: f64, size: Size) -> String {
        let column = SIZES.iter().position(|known| *known == size).unwrap();
        let (ratio, missed) = match self {
            Self::Nothing => return String::new(),
            Self::Peer(_, least) => {
                (other / cost, least.map(|at| at[column]).filter(|&least| other / cost < least))
            }
            Self::Usual(most) => (cost / other, most.filter(|&most| cost / other > most)),
        };
        let missed = missed.map(|target| format!(", misses {target:.1}×")).unwrap_or_default();
        format!(" ({ratio:.1}×{missed})")
    }
}
