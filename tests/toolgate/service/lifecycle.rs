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

/// What the manual allows beyond the calls' own time, and as much again for a loaded machine.
#[cfg(unix)]
const STOPPING_TIME: std::time::Duration = std::time::Duration::from_secs(2 * 5);

#[cfg(unix)]
#[tokio::test]
async fn no_slow_reader_slow_sender_or_stream_keeps_the_process_after_sigterm() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::time::{Duration, sleep, timeout};

    use super::unread::{ask, large_results, status};
    use crate::support::{Events, INVOKE, signal, token};

    let ((folder, mock), li) = (large_results().await, token("li"));
    let mut served = Served::over(folder, mock, |command| command).await;
    let mut reader = ask(served.address, &format!("POST {INVOKE}"), &li, "").await;
    assert_eq!(status(&mut reader).await, 200);
    tokio::spawn(async move {
        while reader.read(&mut [0; 4096]).await.is_ok_and(|length| length > 0) {
            sleep(Duration::from_millis(30)).await;
        }
    });
    let unfinished = format!(
        "POST /console/api/project HTTP/1.1\r\nauthorization: Bearer {li}\r\ncontent-length: 9\r\n\r\n"
    );
    let mut to_admin = tokio::net::TcpStream::connect(served.admin_address).await.unwrap();
    to_admin.write_all(unfinished.as_bytes()).await.unwrap();
    let _senders = [
        served.raw("GET /healthz HTTP/1.1\r\nhost:").await,
        served.raw(unfinished.replace("/console/api/project", INVOKE)).await,
    ];
    let _stream = Events::open(served.get("/mcp").bearer_auth(&li)).await;

    signal(&served.process.child, nix::sys::signal::Signal::SIGTERM);
    assert_eq!(timeout(STOPPING_TIME, served.process.exit_code()).await, Ok(Some(0)));
    assert_eq!(served.audited(1).await[0], "ok");
}

#[cfg(unix)]
#[tokio::test]
async fn a_desktop_client_that_reads_nothing_does_not_keep_the_process_after_sigterm() {
    use std::process::Stdio;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use crate::support::{NEW, call, signal};

    let (folder, _mock) = super::unread::large_results().await;
    let stop_with = async |has_input_ended: bool| {
        let mut command = toolgate(&folder);
        command.args(["serve", "--stdio"]).args(CALLER).stdin(Stdio::piped());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        input.write_all(format!("{}\n", call(NEW)).as_bytes()).await.unwrap();
        let _input = (!has_input_ended).then_some(input);
        output.read_u8().await.unwrap();

        signal(&child, nix::sys::signal::Signal::SIGTERM);
        let ended = tokio::time::timeout(STOPPING_TIME, child.wait()).await;
        assert_eq!(ended.expect("it exits").unwrap().code(), Some(0));
    };
    tokio::join!(stop_with(false), stop_with(true));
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
