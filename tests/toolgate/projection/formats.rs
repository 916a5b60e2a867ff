//! NDJSON, CSV, TSV and XML are read as JSON, and then projected.

use serde_json::{Value, json};
use toolgate::{Error, ErrorCode};

use super::{answered, text_blocks};
use crate::support::{CALL, Manifests, Mock, READ, Reply, Rig, Wire, blocks, code, run, toolgate};

const ROWS: &str = r#"["$[*]['id','name']"]"#;
const ORDERS: &str = r#"["$.r.order[*]['id','name']"]"#;

fn tool(format: &str, projection: &str) -> String {
    format!("result: {{format: {format}}}\nprojection: {projection}")
}

async fn rig(format: &str, projection: &str) -> Rig {
    Rig::new(Wire::Rest, "", &tool(format, projection)).await
}

/// A rig with no write tool, which could not have row rules.
async fn reader(yaml: &str, policy: &str) -> Rig {
    let mock = Mock::start(Wire::Rest).await;
    let mut folder = Manifests::new().upstream("crm", &mock, "").tool(READ, &mock, yaml);
    if !policy.is_empty() {
        folder = folder.file("policy.yaml", &self::policy(policy));
    }
    Rig::over(folder, mock, |builder| builder).await
}

fn policy(yaml: &str) -> String {
    format!("apiVersion: toolgate/v1\nkind: Policy\nname: company\n{yaml}")
}

async fn read(rig: &Rig, body: impl AsRef<[u8]>) -> Result<Value, Error> {
    rig.mock.queue(CALL, Reply::raw([body.as_ref().to_vec()]));
    rig.read().await
}

#[track_caller]
fn assert_refused(outcome: Result<Value, Error>, cause: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.code(), ErrorCode::UnexpectedResult, "{error:?}");
    assert!(error.message().contains(cause) && !error.message().contains('`'), "{error:?}");
    assert!(!format!("{error:?}").contains("PRIVATE"), "{error:?}");
}

#[tokio::test]
async fn a_table_as_a_spreadsheet_saves_it_reads_as_a_clean_one() {
    let rig = rig("csv", ROWS).await;
    let expected = json!([{"id": "007", "name": "a, \"b\"\nc"}, {"id": "2", "name": ""}]);
    for body in [
        "id,name,x\n007,\"a, \"\"b\"\"\nc\",1\n2,,5\" disk",
        "\u{feff}\"id\",name\r\n\r\n007,\"a, \"\"b\"\"\nc\"\r\n,\r\n2,\r\n,\r\n\r\n",
        "sep=,\n,,,\nid, name ,,\n007,\"a, \"\"b\"\"\nc\",,\n2,,,\n",
    ] {
        assert_eq!(read(&rig, body).await.unwrap(), expected, "{body}");
    }
    for (body, name) in [("id, name\n1, Li", "Li"), ("id,name\n1, Li", " Li")] {
        assert_eq!(read(&rig, body).await.unwrap(), json!([{"id": "1", "name": name}]));
    }
    for body in ["id,name\r\n", ""] {
        assert_eq!(read(&rig, body).await.unwrap(), json!([]));
    }
    assert_eq!(rig.mock.last(CALL).header("accept"), Some("text/csv"));
}

#[tokio::test]
async fn what_is_not_a_clean_table_fails_with_its_cause() {
    let rig = rig("csv", ROWS).await;
    for (body, cause) in [
        ("id;name\n1;PRIVATE, Ann", "separator is a semicolon"),
        ("\"id\";\"name\"\n", "separator is a semicolon"),
        ("sep=;\nid;name\n1;PRIVATE", "separator is a semicolon"),
        ("id\tname\n1\tPRIVATE", "separator is a tab"),
        ("PRIVATE report\n\nid,name\n1,a", "title row"),
        ("PRIVATE report,,\nid,name,x\n1,a,b", "title row"),
        ("id,name,name\n1,a,PRIVATE", "repeated"),
        ("id,,name\n1,PRIVATE,a", "empty name"),
        ("id,name\n1,a\n2,b,PRIVATE", "more fields"),
        ("id,name\n1,a\nPRIVATE", "fewer fields"),
        ("id,name\n1,\"a\n2,PRIVATE\n", "quoted field"),
        ("id,name\n1,\"a\n2,\"PRIVATE\"\n", "quoted field"),
        ("<!DOCTYPE html><p>PRIVATE</p>", "HTML"),
        (r#"{"id":1,"name":"PRIVATE"}"#, "JSON"),
        ("[]", "JSON"),
        ("Sorry, PRIVATE is down", "header"),
    ] {
        assert_refused(read(&rig, body).await, cause);
    }
    let error = read(&rig, "id,name\n1,a\n2\n3,c\n").await.unwrap_err();
    assert!(error.for_log().contains("(line 3)") && !error.message().contains('3'), "{error:?}");
}

#[tokio::test]
async fn a_long_header_over_many_rows_is_too_large() {
    let body = format!("id,{}\n{}", "n".repeat(100_000), "1,\n".repeat(20_000));
    assert_eq!(code(read(&rig("csv", ROWS).await, body).await), ErrorCode::ResultTooLarge);
}

#[tokio::test]
async fn tsv_may_be_quoted_or_not_and_in_utf16() {
    let rig = rig("tsv", ROWS).await;
    let utf16 = "\u{feff}id\tname\r\n1\t郑伟".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (body, name) in [
        (b"id\tname\n1\t\"a\tb\"".to_vec(), "a\tb"),
        (b"id\tname\n1\t\"Big\" sale".to_vec(), "\"Big\" sale"),
        (utf16, "郑伟"),
    ] {
        assert_eq!(read(&rig, body).await.unwrap(), json!([{"id": "1", "name": name}]));
    }
    assert_refused(read(&rig, "id,name\n1,a").await, "separator is a comma");
}

#[tokio::test]
async fn ndjson_is_a_list_of_its_lines() {
    let rig = rig("ndjson", ROWS).await;
    let body = "{\"id\":1,\"x\":2}\r\n\n{\"id\":2}\n";
    assert_eq!(read(&rig, body).await.unwrap(), json!([{"id": 1}, {"id": 2}]));
    assert_eq!(read(&rig, "").await.unwrap(), json!([]));
    for body in ["{\"id\":1}\n{\"id\":", "{\"id\":1},{\"id\":2}", "{\"id\":1\n\"name\":2}"] {
        assert_refused(read(&rig, body).await, "a line");
    }
}

#[tokio::test]
async fn a_text_is_compared_as_the_value_that_it_spells() {
    let filtered = rig("csv", "['$[?@.amount > 20 && @.paid == false].id']").await;
    let body = "id,amount,paid\n1,100.5,false\n2,3,false\n3,,false\n4,30,true";
    assert_eq!(read(&filtered, body).await.unwrap(), json!([{"id": "1"}]));
    assert_refused(read(&filtered, "id,amount,paid\n1,n/a,false").await, "form");

    let rows = "{where: {user: '${caller.user}', store: 7, deleted: false, closedAt: null}}";
    let view = format!("[{{path: '$[*]', view: {{rows: {rows}, projection: [$.id]}}}}]");
    let body = "id,user,store,deleted,closedAt\n1,li,7,false,\n2,wu,7,false,\n3,li,07,false,\n\
                4,li,7,true,\n5,li,7,false,today";
    let guarded = reader(&tool("csv", &view), "").await;
    assert_eq!(read(&guarded, body).await.unwrap(), json!([{"id": "1"}]));
}

#[tokio::test]
async fn an_upstreams_conditions_apply_to_the_json_that_comes_in_place_of_a_table() {
    let upstream = "result: {format: csv, success: {path: $.code, equals: 0}, \
                    denied: {path: $.code, equals: 9}, messages: {5: Too early.}}";
    let rig = Rig::new(Wire::Rest, upstream, &format!("projection: {ROWS}")).await;
    assert_eq!(read(&rig, "id\n1").await.unwrap(), json!([{"id": "1"}]));
    assert_eq!(code(read(&rig, r#"{"code":9}"#).await), ErrorCode::UpstreamDenied);
    assert_eq!(read(&rig, r#"{"code":5}"#).await.unwrap_err().message(), "Too early.");
    assert_refused(read(&rig, r#"{"code":0}"#).await, "JSON");
}

#[tokio::test]
async fn an_mcp_tool_has_its_document_in_a_text_block() {
    let (csv, expected) = (tool("csv", ROWS), json!([{"id": "1", "name": "a"}]));
    let call = |reply| answered(Wire::Stateless, &csv, reply);
    let table = "id,name\n1,a";
    assert_eq!(call(text_blocks(&[table])).await.unwrap(), expected);
    assert_eq!(call(text_blocks(&["Here it is", table])).await.unwrap(), expected);
    assert_refused(call(text_blocks(&[table, table])).await, "text block");
    let content = json!([{"type": "text", "text": table}]);
    let wrapped = json!({"content": content, "structuredContent": {"result": table}});
    assert_eq!(call(Reply::result(wrapped)).await.unwrap(), expected);
    let failed = json!({"content": content, "isError": true});
    assert_eq!(code(call(Reply::result(failed)).await), ErrorCode::UpstreamError);
}

#[tokio::test]
async fn an_xml_list_is_right_with_none_one_or_many() {
    let rig = rig("xml", ORDERS).await;
    let order = "<order><id>1</id><x>PRIVATE</x></order>";
    for (inside, count) in [
        (String::new(), 0),
        ("\n <total>0</total><error/>".into(), 0),
        (order.into(), 1),
        (format!("{order}<total>2</total>{order}"), 2),
    ] {
        let expected = json!({"r": {"order": vec![json!({"id": "1"}); count]}});
        assert_eq!(read(&rig, format!("<r>{inside}</r>")).await.unwrap(), expected);
    }
    for body in [
        "<error>PRIVATE</error>",
        "<r>PRIVATE</r>",
        "<r><error>PRIVATE</error></r>",
        "<r><total>1</total><sale><id>1</id><name>a</name></sale></r>",
        "<r><sale><no>1</no></sale><sale><no>2</no></sale></r>",
    ] {
        assert_refused(read(&rig, body).await, "form");
    }
}

#[tokio::test]
async fn xml_text_is_decoded() {
    let rig = rig("xml", "[{path: $.r, subtree: true}]").await;
    let body = "<?xml version='1.0'?>\n<!DOCTYPE r SYSTEM 'r.dtd'><!-- c -->\n\
        <r xmlns='urn:r' xmlns:xsi='urn:i' a='1 &amp; &#x4e2d;'>\r\n <t> a &lt;&#66; <!-- c -->c </t>\
        <c>\n<![CDATA[ <b> ]]>\n</c><e/><n xsi:nil='true'/><m k='v'>x<i>y</i>z</m><t>2</t></r>\n";
    let expected = json!({"r": {
        "@a": "1 & 中", "t": ["a <B c", "2"], "c": " <b> ", "e": "", "n": null,
        "m": {"@k": "v", "i": "y", "#text": "x…z"},
    }});
    assert_eq!(read(&rig, body).await.unwrap(), expected);

    // 郑伟 in GBK is also valid UTF-8 for other letters.
    let gbk = &b"<?xml version=\"1.0\" encoding=\"GBK\"?><r>\xD6\xA3\xCE\xB0</r>"[..];
    assert_eq!(read(&rig, gbk).await.unwrap(), json!({"r": "郑伟"}));
    rig.mock.queue(CALL, Reply::raw([gbk]).header("content-type", "text/xml; charset=gbk"));
    assert_eq!(rig.read().await.unwrap(), json!({"r": "郑伟"}));
    let mislabelled = "<?xml version='1.0' encoding='utf-16'?><r>郑伟</r>";
    assert_eq!(read(&rig, mislabelled).await.unwrap(), json!({"r": "郑伟"}));
}

#[tokio::test]
async fn malformed_or_deep_xml_is_refused() {
    let rig = rig("xml", "[{path: $.r, subtree: true}]").await;
    for body in [
        "<r><a>PRIVATE</r>",
        "<r><a>PRIVATE</a>",
        "<r/><r/>",
        "<r/>PRIVATE",
        "PRIVATE",
        "<r>a & b</r>",
        "<r a=1/>",
        "<r a='1' a='2'/>",
        "<r><@id>1</@id></r>",
        "<r>&#0;</r>",
        "</r>",
    ] {
        assert_refused(read(&rig, body).await, "well-formed");
    }
    let declared = "<!DOCTYPE r [<!ENTITY e 'PRIVATE'>]><r>&e;</r>";
    assert_refused(read(&rig, declared).await, "DTD");
    assert_refused(read(&rig, "<r>".repeat(100_000)).await, "nested");
    assert_refused(read(&rig, r#"{"r":1}"#).await, "JSON");
}

#[tokio::test]
async fn views_filters_and_row_rules_make_lists_too() {
    let view = "{rows: {where: {'$.owner[*]': '${caller.user}', tenant: '${caller.tenant}'}}, \
                projection: [\"$['@id']\", \"$.line[?@.tag[?@ == 'hot']].sku\", '$.notes.note[*]']}";
    let projection = format!("[{{path: '$.r.order[*]', view: {view}}}]");
    let rig = reader(&tool("xml", &projection), "").await;
    let body = "<r>\
        <order id='1'><tenant>acme</tenant><owner>li</owner><line><sku>a</sku><tag>hot</tag></line></order>\
        <order id='2'><tenant>acme</tenant><owner>wu</owner><owner>li</owner><notes/></order>\
        <order id='3'><tenant>acme</tenant><owner>wu</owner></order>\
        <order id='4'><tenant>south</tenant><owner>li</owner></order></r>";
    let orders = json!([{"@id": "1", "line": [{"sku": "a"}]}, {"@id": "2", "notes": {"note": []}}]);
    assert_eq!(read(&rig, body).await.unwrap(), json!({"r": {"order": orders}}));
    let ambiguous = body.replace("south</tenant>", "south</tenant><tenant>acme</tenant>");
    assert_refused(read(&rig, ambiguous).await, "repeated");
}

#[tokio::test]
async fn a_repeated_element_is_never_taken_for_one() {
    let yaml = "result: {format: xml, success: {path: $.r.code, equals: 0}, errors: show}\n\
                projection: [$.r.tag, $.r.owner.name]";
    let rig = reader(yaml, "").await;
    let tags = read(&rig, "<r><code>0</code><tag>a</tag><tag>b</tag></r>").await.unwrap();
    assert_eq!(tags, json!({"r": {"tag": ["a", "b"]}}));
    let owner = "<owner><name>a</name></owner>";
    assert_refused(read(&rig, format!("<r><code>0</code>{owner}{owner}</r>")).await, "form");
    let twice = read(&rig, "<r><code>0</code><code>1</code><tag>a</tag></r>").await;
    assert_refused(twice, "repeated");
    let failed = "<r><code>1</code><owner><msg>PRIVATE</msg></owner><msg>No &lt;3</msg></r>";
    assert!(read(&rig, failed).await.unwrap_err().message().ends_with("failure: No <3"));
}

#[tokio::test]
async fn the_paths_of_root_and_page_make_lists_too() {
    let yaml = "result: {format: xml, root: '$.r.set[0].order'}\nprojection: ['$[*].id']\n\
                target: {query: {after: '${page.token}'}}\n\
                page: {next: {path: \"$.r.link[?@['@rel'] == 'next']['#text']\"}}";
    let rig = reader(yaml, "").await;
    let body = "<r><link rel='next'>t2</link><set><order><id>1</id></order></set></r>";
    let first = read(&rig, body).await.unwrap();
    assert!(first["data"] == json!([{"id": "1"}]) && first["next"].is_string(), "{first}");
    let last = read(&rig, "<r><set/></r>").await.unwrap();
    assert!(last["data"] == json!([]) && last["next"].is_null(), "{last}");
}

#[tokio::test]
async fn a_path_may_have_a_prefix_or_not() {
    let body = "<s:Envelope xmlns:s='urn:s'><s:Body><link>a</link><x:link>b</x:link></s:Body></s:Envelope>";
    let local = read(&rig("xml", "[$.Envelope.Body.link]").await, body).await;
    assert_eq!(local.unwrap(), json!({"Envelope": {"Body": {"link": "a"}}}));
    let written = rig("xml", r#"["$['s:Envelope']['s:Body']['x:link']"]"#).await;
    assert_eq!(
        read(&written, body).await.unwrap(),
        json!({"s:Envelope": {"s:Body": {"x:link": "b"}}})
    );
}

#[tokio::test]
async fn no_spelling_goes_round_a_policy_or_a_mask() {
    let projection = "[{path: $.r, subtree: true}, {path: '$.r.card[*]', mask: redact}]";
    let rules = "neverReturn: [password]\nscrub: {find: [phone]}";
    let rig = reader(&tool("xml", projection), rules).await;
    let body = "<r password='P' x:password='P'><password>P</password><x:password>P</x:password>\
                <x:card>P</x:card><phone kind='home'>4155550132</phone></r>";
    let expected = json!({"r": {"card": ["***"], "phone": {"@kind": "home", "#text": "[phone]"}}});
    assert_eq!(read(&rig, body).await.unwrap(), expected);
    assert_refused(read(&rig, "<r><cardNo>PRIVATE</cardNo></r>").await, "form");

    rig.folder.save_tool(READ, &rig.mock, &tool("xml", r#"["$.r['x:password']"]"#));
    let ran = run(toolgate(&rig.folder).arg("validate")).await;
    assert!(ran.code != 0 && (ran.stdout + &ran.stderr).contains("never returns"));
}

#[tokio::test]
async fn explain_lists_the_paths_of_a_converted_response() {
    let rig = rig("xml", "[\"$.r.total['#text']\"]").await;
    rig.mock.queue(CALL, Reply::raw(["<r><total unit='kg'>1</total><x:y>2</x:y></r>"]));
    let caller = "--tenant north --user li --capability crm.read --data-scope crm:read";
    let mut command = toolgate(&rig.folder);
    command.args(["call", READ, "--explain", "--format", "json"]).args(caller.split(' '));
    let report = run(&mut command).await.json();
    assert_eq!(report["explain"]["kept"], json!(["$.r.total['#text']"]));
    assert_eq!(report["explain"]["dropped"], json!(["$.r.total['@unit']", "$.r['x:y']"]));
}

#[tokio::test]
async fn the_examples_of_the_manual_pass() {
    let upstream = "{apiVersion: toolgate/v1, kind: Upstream, name: crm, transport: rest, url: 'http://127.0.0.1:9'}";
    let page = blocks(include_str!("../../../docs/formats.md"), "yaml").join("---\n");
    let folder = Manifests::of(&[("crm.yaml", upstream), ("page.yaml", &page)]);
    for command in [&["validate", "--deny-warnings"][..], &["test"]] {
        let ran = run(toolgate(&folder).args(command)).await;
        assert_eq!(ran.code, 0, "{ran:?}");
    }
}

#[tokio::test]
async fn a_row_rule_reads_the_text_of_an_element_that_has_attributes() {
    let view = "{rows: {where: {t: '${caller.tenant}'}}, projection: [$.id]}";
    let rig = reader(&tool("xml", &format!("[{{path: '$.r.o[*]', view: {view}}}]")), "").await;
    let orders = [(1, "<t>acme"), (2, "<t kind='org'>acme"), (3, "<t kind='acme'>other")];
    let orders = orders.map(|(id, tenant)| format!("<o><id>{id}</id>{tenant}</t></o>"));
    rig.mock.queue(CALL, Reply::data(format!("<r>{}</r>", orders.concat())));
    assert_eq!(rig.read().await.unwrap(), json!({"r": {"o": [{"id": "1"}, {"id": "2"}]}}));
}

#[tokio::test]
async fn an_entry_with_a_dot_withholds_that_column_and_its_last_part() {
    let whole = tool("csv", "[{path: '$[*]', subtree: true}]");
    let rig = reader(&whole, "neverReturn: [user.pin]").await;
    rig.mock.queue(CALL, Reply::data("user.id,user.pin,pin\n1,2,3\n"));
    assert_eq!(rig.read().await.unwrap(), json!([{"user.id": "1"}]));
}

#[tokio::test]
async fn a_response_that_can_be_read_in_two_ways_fails() {
    for (format, projection, body) in [
        ("tsv", ROWS, "id\tname\n1\t\"Best\n2\tPRIVATE\n3\t27\"\n"),
        ("tsv", ROWS, "\nid\tname\tx\n1\t\"Best\t\n\n2\tPRIVATE\t\n3\t27\"\t\n"),
        ("csv", ROWS, "id, name\n1, \"Ann\"\n"),
        ("xml", ORDERS, "<r><all><order><id>1</id></order></all></r>"),
        ("xml", ORDERS, "<r><code>401</code><message>expired</message></r>"),
    ] {
        let outcome = answered(Wire::Rest, &tool(format, projection), Reply::data(body)).await;
        assert_eq!(code(outcome), ErrorCode::UnexpectedResult, "{body}");
    }
    for (format, body, name) in
        [("tsv", "id\tname\n1\t\"a\nb\"\n", "a\nb"), ("csv", "id, x, name\n1,, Ann\n", "Ann")]
    {
        let rows = answered(Wire::Rest, &tool(format, ROWS), Reply::data(body)).await;
        assert_eq!(rows.unwrap(), json!([{"id": "1", "name": name}]));
    }
}

#[tokio::test]
async fn a_subfolder_or_a_records_own_message_does_not_stand_in_for_a_list() {
    for (projection, body, expected) in [
        (
            "['$.dir.file[*].n']",
            "<dir><id>1</id><dir><file><x>z</x></file></dir></dir>",
            json!({"dir": {"file": []}}),
        ),
        (
            "['$.r.e[*].file[*].n']",
            "<r><e><msg>hi</msg></e></r>",
            json!({"r": {"e": [{"file": []}]}}),
        ),
    ] {
        assert_eq!(read(&rig("xml", projection).await, body).await.unwrap(), expected);
    }
}
