//! The routes inside somebody else's axum app.

use axum::Router;
use toolgate::Engine;
use toolgate::server::{Options, routes};

use crate::support::{Manifests, Mock, OLD, SECRET, Wire, call, client, send, token};

#[tokio::test]
async fn the_routes_can_be_merged_or_nested_and_leave_the_rest_of_the_app_alone() {
    let mock = Mock::start(Wire::Stateless).await;
    let folder = Manifests::served(&mock);
    let builder = Engine::builder(folder.as_ref()).variable("JWT_SECRET", SECRET);
    let engine = builder.verify_callers().build().await.unwrap();
    let public = Options::new().public_url("https://api.example.com/gate/".parse().unwrap());
    let app = Router::new()
        .fallback(async || "theirs")
        .merge(routes(engine.clone()))
        .nest("/tools", routes(engine.clone()))
        .nest("/public", public.routes(engine));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (base, client) = (format!("http://{}", listener.local_addr().unwrap()), client());
    let serving = tokio::spawn(axum::serve(listener, app).into_future());

    for prefix in ["", "/tools", "/public"] {
        let post = |path| client.post(format!("{base}{prefix}{path}"));
        for request in [post("/v1/tools/crm.list/invoke"), post("/mcp").body(call(OLD).to_string())]
        {
            assert!(send(request.bearer_auth(token("li"))).await.text.contains("acme/li"));
        }
        let outside = match prefix {
            "/public" => "https://api.example.com/gate".into(),
            _ => format!("{base}{prefix}"),
        };
        let metadata = "/.well-known/oauth-protected-resource/mcp";
        let challenge = format!(r#"Bearer resource_metadata="{outside}{metadata}""#);
        assert_eq!(send(post("/mcp")).await.headers["www-authenticate"], challenge);
        let document = send(client.get(format!("{base}{prefix}{metadata}"))).await.json;
        assert_eq!(document["resource"], format!("{outside}/mcp"));
    }
    assert_eq!(send(client.get(format!("{base}/other"))).await.text, "theirs");
    serving.abort();
}
