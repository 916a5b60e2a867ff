//! An HTTP client of the service, and what it gets back.

use std::time::Duration;

use http::HeaderMap;
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{PATIENCE, keep_trying};

#[derive(Debug)]
pub struct Got {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null where the body is not JSON.
    pub json: Value,
}

impl Got {
    /// The status, and the code of the error object, wherever the interface puts that.
    #[track_caller]
    pub fn failure(&self) -> (u16, String) {
        let in_result = self.json["result"]["content"][0]["text"].as_str();
        let in_result: Option<Value> = in_result.map(|text| serde_json::from_str(text).unwrap());
        let places = [in_result.as_ref(), self.json["error"].get("data"), Some(&self.json)];
        let code = places.into_iter().flatten().find_map(|place| place["error"]["code"].as_str());
        (self.status, code.unwrap_or_else(|| panic!("no error object: {self:?}")).into())
    }

    /// The status and the JSON-RPC error's code.
    #[track_caller]
    pub fn fault(&self) -> (u16, i64) {
        (self.status, self.json["error"]["code"].as_i64().unwrap_or_else(|| panic!("{self:?}")))
    }
}

pub async fn send(request: RequestBuilder) -> Got {
    let response = request.send().await.unwrap();
    let (status, headers) = (response.status().as_u16(), response.headers().clone());
    let text = response.text().await.unwrap();
    Got { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
}

pub fn client() -> reqwest::Client {
    // Far below the server's patience, so that no request meets a connection as it closes.
    let builder = reqwest::Client::builder().pool_idle_timeout(Duration::from_secs(5));
    builder.no_proxy().tls_certs_only([]).timeout(PATIENCE * 4).build().unwrap()
}

/// Sends the request again and again, until its answer is the one that is waited for.
pub async fn eventually(request: RequestBuilder, holds: impl Fn(&Got) -> bool) -> Got {
    let ask = || async { Some(send(request.try_clone().unwrap()).await).filter(&holds) };
    keep_trying("the answer is the one expected", PATIENCE, ask).await
}

/// All that the server sends before it closes the connection.
pub async fn rest_of(mut socket: TcpStream) -> String {
    let mut text = String::new();
    timeout(PATIENCE, socket.read_to_string(&mut text)).await.expect("it closes").unwrap();
    text
}

/// The messages of an event stream.
pub struct Events(reqwest::Response, String);

impl Events {
    pub async fn open(request: RequestBuilder) -> Self {
        let response = request.header("accept", "text/event-stream").send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(response, String::new())
    }

    pub async fn next(&mut self) -> Option<Value> {
        loop {
            while let Some(end) = self.1.find('\n') {
                let line: String = self.1.drain(..=end).collect();
                if let Some(data) = line.strip_prefix("data: ") {
                    return Some(serde_json::from_str(data).unwrap());
                }
            }
            self.1 += str::from_utf8(&self.0.chunk().await.unwrap()?).unwrap();
        }
    }
}
