//! The real program in front of a mock, and its clients.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use http::{HeaderMap, Method};
use jsonwebtoken::{EncodingKey, Header};
use parking_lot::Mutex;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::support::{ENSURE, Manifests, Mock, PATIENCE, READ, Wire, toolgate, until};

pub const NEW: &str = "2026-07-28";
pub const OLD: &str = "2025-11-25";
pub const SECRET: &str = "a sample secret that is long enough for HS256";
pub const AGENT_KEY: &str = "sample-agent-key-0123456789";
pub const IDENTITY: &str = "
apiVersion: toolgate/v1
kind: Identity
issuers:
  - issuer: https://login.example.com
    audience: toolgate
    secret: ${secret:JWT_SECRET}
";
pub const INVOKE: &str = "/v1/tools/crm.list/invoke";

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

/// A login of `acme`'s user, who may call [`READ`], with these claims laid over it.
pub fn login(user: &str, more: Value) -> String {
    let mut claims = json!({
        "iss": "https://login.example.com", "aud": "toolgate", "exp": 4_000_000_000_u64,
        "tenant": "acme", "sub": user, "capabilities": ["crm.read"], "data_scopes": ["crm:read"],
    });
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap()
}

pub fn token(user: &str) -> String {
    login(user, json!({}))
}

pub fn admin() -> String {
    login("root", json!({"capabilities": ["toolgate.admin"]}))
}

/// An Identity, and `crm` with a token for each user.
pub fn folder(mock: &Mock) -> Manifests {
    Manifests::crm(mock, ENSURE, "").file("identity.yaml", IDENTITY)
}

/// A request in the given revision.
pub fn message(revision: &str, method: &str, mut params: Value) -> Value {
    if revision == NEW {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = NEW.into();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    }
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
}

pub fn call(revision: &str) -> Value {
    message(revision, "tools/call", json!({"name": READ}))
}

pub fn cancellation(id: Value) -> Value {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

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
    let builder = reqwest::Client::builder().pool_idle_timeout(std::time::Duration::from_secs(5));
    builder.no_proxy().timeout(PATIENCE * 3).build().unwrap()
}

/// All that a process has printed on one stream.
pub struct Output(Arc<Mutex<String>>, JoinHandle<()>);

impl Output {
    pub fn of(stream: impl AsyncRead + Unpin + Send + 'static) -> Self {
        let text = Arc::<Mutex<String>>::default();
        let (sink, mut lines) = (text.clone(), BufReader::new(stream).lines());
        let reading = tokio::spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                sink.lock().push_str(&(line + "\n"));
            }
        });
        Self(text, reading)
    }

    pub fn text(&self) -> String {
        self.0.lock().clone()
    }

    /// Waits for this many lines, and gives all that there are as JSON.
    pub async fn json(&self, count: usize) -> Vec<Value> {
        until(&format!("{count} lines are out"), || self.0.lock().lines().count() >= count).await;
        self.text().lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    pub async fn ended(&self) -> String {
        until("the output ends", || self.1.is_finished()).await;
        self.text()
    }
}

pub struct Served {
    pub mock: Mock,
    pub folder: Manifests,
    pub address: SocketAddr,
    pub admin_address: SocketAddr,
    pub stdout: Output,
    pub stderr: Output,
    child: Child,
    client: reqwest::Client,
}

impl Served {
    pub async fn new(wire: Wire) -> Self {
        let mock = Mock::start(wire).await;
        Self::over(folder(&mock), mock, |command| command).await
    }

    pub async fn over(
        folder: Manifests,
        mock: Mock,
        more: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let mut command = toolgate(&folder);
        command.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);
        command.envs([("JWT_SECRET", SECRET), ("AGENT_KEY", AGENT_KEY)]);
        let command = more(command.stdout(Stdio::piped()).stderr(Stdio::piped()));
        let mut child = command.spawn().unwrap();
        let stdout = Output::of(child.stdout.take().unwrap());
        let stderr = Output::of(child.stderr.take().unwrap());
        until("it listens", || stderr.text().contains("admin on") || stderr.1.is_finished()).await;
        let said = stderr.text();
        let [address, admin_address] =
            ["listening on http://", "admin on http://"].map(|opening| {
                said.lines()
                    .find_map(|line| line.strip_prefix(opening))
                    .expect(&said)
                    .parse()
                    .unwrap()
            });
        Self { mock, folder, address, admin_address, stdout, stderr, child, client: client() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address))
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.request(Method::GET, path)
    }

    pub fn get_admin(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("http://{}{path}", self.admin_address))
    }

    pub fn post(&self, path: &str, token: &str, body: impl ToString) -> RequestBuilder {
        self.request(Method::POST, path).bearer_auth(token).body(body.to_string())
    }

    /// [`READ`] over `/v1`, with no arguments.
    pub fn invoke(&self, token: &str) -> RequestBuilder {
        self.post(INVOKE, token, "")
    }

    /// With the headers that the revision asks for.
    pub fn mcp(&self, token: &str, revision: &str, message: &Value) -> RequestBuilder {
        let mirrored =
            [("mcp-method", &message["method"]), ("mcp-name", &message["params"]["name"])];
        let request = self.post("/mcp", token, message).header("mcp-protocol-version", revision);
        mirrored.into_iter().fold(request, |request, (name, value)| match value.as_str() {
            Some(value) if revision == NEW => request.header(name, value),
            _ => request,
        })
    }

    /// The same call over each interface.
    pub fn each_way(&self, token: &str) -> [RequestBuilder; 3] {
        [self.invoke(token), self.mcp(token, OLD, &call(OLD)), self.mcp(token, NEW, &call(NEW))]
    }

    /// A connection on which these bytes have been sent.
    pub async fn raw(&self, bytes: impl AsRef<[u8]>) -> TcpStream {
        let mut socket = TcpStream::connect(self.address).await.unwrap();
        socket.write_all(bytes.as_ref()).await.unwrap();
        socket
    }

    /// The statuses in the audit log, once it has this many lines.
    pub async fn audited(&self, count: usize) -> Vec<String> {
        let lines = self.stdout.json(count).await;
        lines.iter().map(|line| line["status"].as_str().unwrap().to_owned()).collect()
    }

    #[cfg(unix)]
    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        let pid = nix::unistd::Pid::from_raw(self.child.id().unwrap().try_into().unwrap());
        nix::sys::signal::kill(pid, signal).unwrap();
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        timeout(PATIENCE, self.child.wait()).await.expect("it exits").unwrap().code()
    }

    /// Saves a tool, and waits until the change is live.
    pub async fn save_tool(&self, name: &str, yaml: &str) {
        let status = || self.get_admin("/status").bearer_auth(admin());
        let before = send(status()).await.json["revision"].take();
        save_tool(&self.folder, &self.mock, name, yaml);
        eventually(status(), |got| got.json["revision"] != before).await;
    }
}

/// Saves a tool into a folder that is being served.
pub fn save_tool(folder: &Manifests, mock: &Mock, name: &str, yaml: &str) {
    let (draft, file) = (Manifests::new().tool(name, mock, yaml), format!("{name}.yaml"));
    folder.write(&file, &std::fs::read_to_string(draft.as_ref().join(&file)).unwrap());
}

/// Sends the request again and again, until its answer is the one that is waited for.
pub async fn eventually(request: RequestBuilder, holds: impl Fn(&Got) -> bool) -> Got {
    let asking = async {
        loop {
            let got = send(request.try_clone().unwrap()).await;
            if holds(&got) {
                return got;
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, asking).await.expect("the answer comes in the end")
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
