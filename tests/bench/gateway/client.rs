//! One kind of call, to send from here or to hand to wrk.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use http::HeaderMap;
use serde_json::{Value, json};

use crate::case::{Api, Case, Gateway};

pub const ARGUMENTS: &str = r#"{"keyword":"li","page":2}"#;
/// load.lua looks for this, and counts on from it.
const FIRST_ID: u32 = 1_000_000;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    token: String,
    headers: HeaderMap,
    body: String,
}

impl Client {
    pub async fn new(address: SocketAddr, case: Case, tool: &str, token: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let path = if case.gateway == Gateway::McpProxy { "/" } else { "/mcp" };
        let (url, headers) = (format!("http://{address}{path}"), HeaderMap::new());
        let mut client = Self { http, url, token: token.into(), headers, body: String::new() };
        client.set("host", &address.to_string());
        client.set("content-type", "application/json");
        client.set("accept", "application/json, text/event-stream");
        let about = json!({"name": "bench", "version": "1"});
        let arguments: Value = serde_json::from_str(ARGUMENTS).unwrap();
        let mut params = json!({"name": tool, "arguments": arguments});
        match case.api {
            Api::V1 => {
                client.url = format!("http://{address}/v1/tools/{tool}/invoke");
                client.body = json!({"arguments": arguments}).to_string();
                return client;
            }
            Api::Sessions => client.shake_hands(&about).await,
            Api::Stateless => {
                client.set("mcp-protocol-version", "2026-07-28");
                client.set("mcp-method", "tools/call");
                client.set("mcp-name", tool);
                params["_meta"] = json!({
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientInfo": about,
                    "io.modelcontextprotocol/clientCapabilities": {},
                });
            }
        }
        client.body = request("tools/call", &params);
        client
    }

    async fn shake_hands(&mut self, about: &Value) {
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about});
        let response = self.post(request("initialize", &params)).await;
        if let Some(session) = response.headers().get("mcp-session-id") {
            self.set("mcp-session-id", session.to_str().unwrap());
        }
        self.set("mcp-protocol-version", "2025-11-25");
        self.post(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.into()).await;
    }

    fn set(&mut self, name: &'static str, value: &str) {
        self.headers.insert(name, value.parse().unwrap());
    }

    async fn post(&self, body: String) -> reqwest::Response {
        let request = self.http.post(&self.url).headers(self.headers.clone());
        request.bearer_auth(&self.token).body(body).send().await.unwrap()
    }

    pub async fn call(&self) -> Bytes {
        self.post(self.body.clone()).await.bytes().await.unwrap()
    }

    /// A reply, every copy of whose data is known to be `expected`.
    pub async fn checked_call(&self, expected: &Value) -> Bytes {
        let reply = self.call().await;
        let text = str::from_utf8(&reply).unwrap();
        let start = || text.chars().take(500).collect::<String>();
        let event = text.lines().find_map(|line| line.strip_prefix("data: {").map(|_| &line[6..]));
        let message: Value = serde_json::from_str(event.unwrap_or(text)).unwrap_or_default();
        let result = &message["result"];
        let block = result["content"][0]["text"].as_str();
        let data =
            block.map_or(result.clone(), |text| serde_json::from_str(text).unwrap_or_default());
        let structured = result.get("structuredContent").unwrap_or(expected);
        assert!(data == *expected && structured == expected, "a wrong reply: {}", start());
        reply
    }

    /// The request as it is sent, from the end of its `authorization` header on.
    pub fn after_token(&self) -> String {
        let line = |(name, value): (_, &http::HeaderValue)| {
            format!("\r\n{name}: {}", value.to_str().unwrap())
        };
        let headers: String = self.headers.iter().map(line).collect();
        format!("{headers}\r\ncontent-length: {}\r\n\r\n{}", self.body.len(), self.body)
    }

    /// The 99th percentile of the calls that so many connections make, back to back, in `time`.
    pub async fn p99(&self, reply: &Bytes, connections: usize, time: Duration) -> Duration {
        let end = Instant::now() + time;
        let connection = async |_| {
            let mut times = Vec::new();
            while Instant::now() < end {
                let start = Instant::now();
                assert_eq!(self.call().await, reply);
                times.push(start.elapsed());
            }
            times
        };
        let mut times = join_all((0..connections).map(connection)).await.concat();
        times.sort();
        times[times.len() * 99 / 100]
    }
}

fn request(method: &str, params: &Value) -> String {
    format!(r#"{{"jsonrpc":"2.0","id":{FIRST_ID},"method":"{method}","params":{params}}}"#)
}
