//! `toolgate serve` in front of a mock, and the requests that its clients make.

use std::net::SocketAddr;

use http::Method;
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::process::Command;

use super::{
    Manifests, Mock, NEW, OLD, Running, SECRET, Wire, admin, call, client, eventually, send,
    toolgate,
};

pub const AGENT_KEY: &str = "sample-agent-key-0123456789";
pub const INVOKE: &str = "/v1/tools/crm.list/invoke";

/// `toolgate serve` on free ports, with the secrets that the tests' manifests name.
pub fn serve(folder: &Manifests) -> Command {
    let mut command = toolgate(folder);
    command.args(["serve", "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);
    command.envs([("JWT_SECRET", SECRET), ("AGENT_KEY", AGENT_KEY)]);
    command
}

/// Where it listens for callers and for admins, once its stderr has told of both.
pub fn addresses(said: &str) -> Option<[SocketAddr; 2]> {
    let after = |start| said.lines().find_map(|line| line.strip_prefix(start)?.parse().ok());
    Some([after("listening on http://")?, after("admin on http://")?])
}

pub struct Served {
    pub mock: Mock,
    pub folder: Manifests,
    pub address: SocketAddr,
    pub admin_address: SocketAddr,
    pub process: Running,
    client: reqwest::Client,
}

impl Served {
    pub async fn new(wire: Wire) -> Self {
        let mock = Mock::start(wire).await;
        Self::over(Manifests::served(&mock), mock, |command| command).await
    }

    pub async fn over(
        folder: Manifests,
        mock: Mock,
        more: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let process = Running::start(more(&mut serve(&folder)));
        let said = process.stderr.until_said("admin on").await;
        let [address, admin_address] = addresses(&said).expect(&said);
        Self { mock, folder, address, admin_address, process, client: client() }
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

    /// [`READ`](super::READ) over `/v1`, with no arguments.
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
        let lines = self.process.stdout.json(count).await;
        lines.iter().map(|line| line["status"].as_str().unwrap().to_owned()).collect()
    }

    /// Saves a tool, and waits until the change is live.
    pub async fn save_tool(&self, name: &str, yaml: &str) {
        let status = || self.get_admin("/status").bearer_auth(admin());
        let before = send(status()).await.json["revision"].take();
        self.folder.save_tool(name, &self.mock, yaml);
        eventually(status(), |got| got.json["revision"] != before).await;
    }
}
