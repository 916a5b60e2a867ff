//! The examples in the manual, run as they are written.

use serde_json::Value;

use super::stdio::Desktop;
use crate::support::{Manifests, Mock, NEW, Served, Wire, call, fenced, send, token};

const HTTP_API: &str = include_str!("../../../docs/http-api.md");
const OPERATIONS: &str = include_str!("../../../docs/operations.md");
const MCP: &str = include_str!("../../../docs/mcp.md");

fn block(page: &str, holding: &str) -> Value {
    let (_, text) = fenced(page).into_iter().find(|(_, text)| text.contains(holding)).unwrap();
    serde_json::from_str(text).unwrap()
}

#[tokio::test]
async fn each_request_gets_the_answer_shown_after_it() {
    let served = Served::new(Wire::Stateless).await;
    let all = [fenced(HTTP_API), fenced(MCP)].concat();
    let exchanges: Vec<_> = all.windows(2).filter(|pair| pair[0].0 == "http").collect();
    assert_eq!(exchanges.len(), 3);
    for pair in exchanges {
        let text = pair[0].1.replace('\r', "").replace("TOKEN", &token("li"));
        let (head, body) = text.split_once("\n\n").unwrap();
        let mut lines = head.lines();
        let (method, path) = lines.next().unwrap().split_once(' ').unwrap();
        let request = served.request(method.parse().unwrap(), path).body(body.to_owned());
        let headers = lines.map(|line| line.split_once(": ").unwrap());
        let mut got =
            send(headers.fold(request, |request, (name, value)| request.header(name, value))).await;
        if let Some(version) =
            got.json.pointer_mut("/result/_meta/io.modelcontextprotocol~1serverInfo/version")
        {
            *version = "…".into();
        }
        assert_eq!(got.json, serde_json::from_str::<Value>(pair[1].1).unwrap());
    }
    let (mut written, shown) =
        (served.process.stdout.json(1).await.remove(0), block(OPERATIONS, "durationMs"));
    for varying in ["time", "durationMs", "revision"] {
        assert_eq!(written[varying].is_string(), shown[varying].is_string());
        written[varying] = shown[varying].clone();
    }
    assert_eq!(written, shown);
}

#[tokio::test]
async fn the_desktop_clients_entry_starts_a_server() {
    let mock = Mock::start(Wire::Stateless).await;
    let (folder, entry) = (Manifests::served(&mock), block(MCP, "mcpServers"));
    let args = entry["mcpServers"]["toolgate"]["args"].as_array().unwrap().iter();
    let args = args.map(|arg| arg.as_str().unwrap());
    let mut desktop =
        Desktop::start(&folder, args.map(|arg| if arg.starts_with('/') { "." } else { arg }));
    desktop.say(call(NEW)).await;
    assert_eq!(
        desktop.process.stdout.json(1).await[0]["result"]["structuredContent"]["user"],
        "acme/li"
    );
}
