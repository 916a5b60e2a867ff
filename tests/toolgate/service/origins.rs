//! A browser reaches the service only from the pages and by the names that the operator allows.

use http::Method;

use crate::support::{CALL, Manifests, Mock, OLD, Served, Wire, call, send, token};

#[tokio::test]
async fn a_foreign_page_or_a_rebound_domain_is_refused() {
    let mock = Mock::start(Wire::Stateless).await;
    let flags = ["--allow-origin", "https://chat.example.com", "--allow-host", "tools.example.com"];
    let served = Served::over(Manifests::served(&mock), mock, |command| command.args(flags)).await;
    let cases = [
        ("origin", "https://evil.example", 403),
        ("origin", "http://localhost.evil.example", 403),
        ("origin", "http://chat.example.com", 403),
        ("origin", "null", 403),
        ("host", "evil.example:8400", 403),
        ("host", "127.0.0.1.evil.example", 403),
        ("origin", "http://localhost:6274", 200),
        ("origin", "https://chat.example.com", 200),
        ("host", "Tools.Example.com:443", 200),
        ("host", "[::1]:8400", 200),
        ("host", "backend", 200),
    ];
    for (name, value, status) in cases {
        let got = send(served.mcp(&token("li"), OLD, &call(OLD)).header(name, value)).await;
        let is_shared = got.headers.contains_key("access-control-allow-origin");
        assert_eq!((got.status, is_shared), (status, name == "origin" && status == 200), "{value}");
    }
    assert_eq!((served.mock.count(CALL), served.audited(11).await.len()), (5, 11));
    let preflight = served.request(Method::OPTIONS, "/mcp").header("origin", flags[1]);
    let got = send(preflight.header("access-control-request-headers", "authorization")).await;
    assert_eq!(got.headers["access-control-allow-headers"], "authorization");
}
