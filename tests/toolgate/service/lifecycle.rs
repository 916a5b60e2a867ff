//! Starting and stopping.

use crate::support::{CALLER, Manifests, Mock, SECRET, Served, Wire, run, toolgate};

#[tokio::test]
async fn it_refuses_to_start_in_a_way_that_cannot_work_and_says_why() {
    let mock = Mock::start(Wire::Stateless).await;
    let (open, closed) = (Manifests::crm(&mock, "", ""), Manifests::served(&mock));
    let (taken, nowhere) = (mock.socket().to_string(), closed.path("no/such/audit.jsonl"));
    let free = ["--listen", "127.0.0.1:0"];
    let cases = [
        (&open, free.to_vec(), "kind: Identity"),
        (&closed, vec!["--listen", &taken], "cannot listen on"),
        (&closed, [&free[..], &["--audit", nowhere.to_str().unwrap()]].concat(), "audit.jsonl"),
        (&closed, [&free[..], &CALLER].concat(), "--stdio"),
        (&closed, vec!["--stdio"], "--tenant"),
        (&closed, vec!["--allow-host", "https://a.example.com"], "with no scheme"),
        (&closed, [&["--stdio", "--audit", "-"][..], &CALLER].concat(), "stdout carries MCP"),
    ];
    for (folder, args, reason) in cases {
        let ran = run(toolgate(folder).env("JWT_SECRET", SECRET).arg("serve").args(args)).await;
        assert!(ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(reason), "{ran:?}");
    }
}

#[tokio::test]
async fn it_says_what_it_left_out_and_which_flag_lets_that_in() {
    let mock = Mock::start(Wire::Stateless).await;
    let served = Served::over(Manifests::served(&mock), mock, |it| {
        it.args(["--allow-sensitive", "crm.sav"])
    })
    .await;
    let said = served.process.stderr.text();
    assert!(
        said.contains("--allow-sensitive crm.save") && said.contains("crm.sav` names no tool"),
        "{said}"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_stops_accepting_finishes_calls_closes_sessions_and_exits_0() {
    use nix::sys::signal::Signal;

    use crate::support::{
        CALL, Events, Latch, Reply, eventually, rest_of, send, signal, token, until,
    };

    for stop in [Signal::SIGTERM, Signal::SIGINT] {
        let (mut served, latch) = (Served::new(Wire::Handshake).await, Latch::default());
        served.mock.always(CALL, Reply::usual().after(&latch));
        signal(&served.process.child, Signal::SIGHUP);
        let silent = served.raw("").await;
        let mut stream = Events::open(served.get("/mcp").bearer_auth(token("li"))).await;
        let calls = served.each_way(&token("li")).map(|request| tokio::spawn(send(request)));
        served.mock.until_received(3, CALL).await;

        signal(&served.process.child, stop);
        assert_eq!((stream.next().await, rest_of(silent).await), (None, String::new()));
        until("the port is closed", || std::net::TcpStream::connect(served.address).is_err()).await;
        eventually(served.get_admin("/readyz"), |got| got.status == 503).await;
        latch.open();
        for call in calls {
            assert!(call.await.unwrap().text.contains("acme/li"));
        }
        assert_eq!(served.process.exit_code().await, Some(0));
        assert_eq!(served.audited(3).await, ["ok"; 3]);
        assert_eq!(served.mock.open_sessions(), 0);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_exits_1_if_audit_lines_were_lost() {
    use crate::support::{send, signal, token};

    let mock = Mock::start(Wire::Stateless).await;
    let mut served =
        Served::over(Manifests::served(&mock), mock, |it| it.args(["--audit", "/dev/full"])).await;
    assert_eq!(send(served.invoke(&token("li"))).await.status, 200);
    signal(&served.process.child, nix::sys::signal::Signal::SIGTERM);
    assert_eq!(served.process.exit_code().await, Some(1));
}
