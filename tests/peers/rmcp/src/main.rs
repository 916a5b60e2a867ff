//! The official Rust SDK on either side of toolgate.
//!
//! `rmcp-peer serve` is an upstream on loopback at `PORT`. `rmcp-peer MODE URL TOOL ARGUMENTS`
//! lists the tools, makes one call with the token in `USER_TOKEN`, and prints what it got; MODE is
//! `legacy` for the handshake, or `auto`.

use std::error::Error;
use std::sync::Arc;

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::schemars::{self, JsonSchema};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpClientTransport, StreamableHttpService};
use rmcp::{tool, tool_router};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    id: u64,
}

#[derive(Serialize, JsonSchema)]
struct Customer {
    id: u64,
    name: &'static str,
    mobile: &'static str,
    salary: u32,
}

#[derive(Clone)]
struct Crm;

#[tool_router(server_handler)]
impl Crm {
    #[tool(description = "One sample customer.")]
    fn customer(&self, Parameters(Lookup { id }): Parameters<Lookup>) -> Json<Customer> {
        Json(Customer { id, name: "Sample Customer", mobile: "13800005678", salary: 9000 })
    }
}

async fn serve() -> Result<(), Box<dyn Error>> {
    let sessions = Arc::new(LocalSessionManager::default());
    let service = StreamableHttpService::new(|| Ok(Crm), sessions, Default::default());
    let port = std::env::var("PORT")?.parse()?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    eprintln!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await?)
}

async fn call(mode: &str, url: &str, tool: &str, arguments: &str) -> Result<(), Box<dyn Error>> {
    let lifecycle = match mode {
        "legacy" => ClientLifecycleMode::Initialize,
        _ => ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        },
    };
    let config = StreamableHttpClientTransportConfig::with_uri(url)
        .auth_header(std::env::var("USER_TOKEN")?);
    let transport = StreamableHttpClientTransport::from_config(config);
    let client = ().serve_with_lifecycle(transport, lifecycle).await?;
    let revision = client.peer_info().map(|server| server.protocol_version.clone());
    let tools = client.list_all_tools().await?;
    let request = CallToolRequestParams::new(tool.to_owned())
        .with_arguments(serde_json::from_str(arguments)?);
    let result = client.call_tool(request).await?;
    println!("{}", serde_json::json!({"revision": revision, "tools": tools, "result": result}));
    client.cancel().await?;
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [command] if command == "serve" => serve().await,
        [mode, url, tool, arguments] => call(mode, url, tool, arguments).await,
        _ => Err("usage: rmcp-peer serve | rmcp-peer MODE URL TOOL ARGUMENTS".into()),
    }
}
