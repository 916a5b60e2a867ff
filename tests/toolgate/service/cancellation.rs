//! A call ends when its own client gives it up, and at no other client's word.

use serde_json::json;

use crate::support::{
    CALL, Latch, OLD, Reply, Served, Wire, call, cancellation, login, send, token, until,
};

#[tokio::test]
async fn a_client_that_hangs_up_cancels_its_call() {
    let served = Served::new(Wire::Stateless).await;
    served.mock.always(CALL, Reply::hang());
    for (index, request) in served.each_way(&token("li")).into_iter().enumerate() {
        let pending = tokio::spawn(send(request));
        served.mock.until_received(index + 1, CALL).await;
        pending.abort();
        assert_eq!(served.audited(index + 1).await[index], "cancelled");
        until("the upstream is let go", || served.mock.unfinished() == 0).await;
    }
}

#[tokio::test]
async fn a_cancellation_reaches_only_its_senders_own_request() {
    let (served, latch) = (Served::new(Wire::Stateless).await, Latch::default());
    served.mock.always(CALL, Reply::usual().after(&latch));
    let (li, phone) = (token("li"), login("li", json!({"sid": "phone"})));
    let (wang, zhao) = (token("wang"), token("zhao"));
    let [mine, others @ ..] = [&li, &phone, &wang, &zhao, &zhao]
        .map(|token| tokio::spawn(send(served.mcp(token, OLD, &call(OLD)))));
    served.mock.until_received(5, CALL).await;

    // The string "1" is another id, and which of two equal requests is meant cannot be known.
    for (token, id) in
        [(&wang, json!("1")), (&zhao, json!(1)), (&token("sun"), json!(1)), (&li, json!(1))]
    {
        assert_eq!(send(served.mcp(token, OLD, &cancellation(id))).await.status, 202);
    }
    assert_eq!(mine.await.unwrap().text, "");
    latch.open();
    for (other, whose) in others.into_iter().zip(["li", "wang", "zhao", "zhao"]) {
        let reply = other.await.unwrap().json;
        assert_eq!(reply["id"], 1);
        assert_eq!(reply["result"]["structuredContent"]["user"], format!("acme/{whose}"));
    }
    assert_eq!(served.audited(5).await, ["cancelled", "ok", "ok", "ok", "ok"]);
}
