//! How fast results are projected: `cargo bench --bench projection`.
//!
//! Each figure is the size of the whole reply over the time of the fastest of many short batches,
//! which is the batch that nothing else on the machine interrupted.

use std::hint::black_box;
use std::time::{Duration, Instant};

use serde_json::Value;
use toolgate::Projected;
use toolgate::internals::Projection;

const SIZES: [(&str, usize); 4] =
    [("1 KB", 1_000), ("64 KB", 64_000), ("1 MB", 1_000_000), ("10 MB", 10_000_000)];
const FOUR: &str = "$.items[*]['id','name','store','level']";
const TWELVE: &str = "$.items[*]['id','name','mobile','email','idCard','store','level','salary','active','hiredAt','address','note']";

/// The same allocator as the binary's.
#[cfg(feature = "cli")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Rest,
    Both,
    TextOnly,
    EncodedTwice,
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Latin,
    Chinese,
    /// Chinese as `\u` escapes, as Python writes it by default.
    Escaped,
}

fn record(n: usize, script: Script) -> String {
    let (name, store, street) = match script {
        Script::Latin => (
            ["Ann Lee", "Bartholomew Smith", "Cy Wu"],
            "Riverside",
            "Sample Street, Sample District",
        ),
        _ => (["李雷", "韩梅梅", "欧阳示例"], "望京一店", "北京市朝阳区示例街道示例小区"),
    };
    let record = format!(
        r#"{{"id":{},"name":"{}","mobile":"138{n:08}","email":"agent{n}@example.com","idCard":"110101199001{n:06}","store":"{store}","level":{},"salary":{}.50,"active":{},"hiredAt":"2021-03-04T09:00:00Z","address":"{} {street}","note":"{}"}}"#,
        n * 7919,
        name[n % 3],
        n % 5,
        6000 + n % 9000,
        !n.is_multiple_of(7),
        n % 1200,
        store.repeat(n % 4),
    );
    let escape = |c: char| {
        if script == Script::Escaped && !c.is_ascii() {
            format!("\\u{:04x}", c as u32)
        } else {
            c.into()
        }
    };
    record.chars().map(escape).collect()
}

/// A reply of about `size` bytes, and how many records it holds.
fn reply(shape: Shape, script: Script, size: usize) -> (String, usize) {
    let build = |count: usize| {
        let items: Vec<_> = (0..count).map(|n| record(n, script)).collect();
        let body = format!(r#"{{"items":[{}],"total":{count},"code":0}}"#, items.join(","));
        let content =
            |text: &str| format!(r#""content":[{{"type":"text","text":{}}}]"#, Value::from(text));
        match shape {
            Shape::Rest => body,
            Shape::Both => {
                format!(r#"{{{},"structuredContent":{body},"isError":false}}"#, content(&body))
            }
            Shape::TextOnly => format!("{{{}}}", content(&body)),
            Shape::EncodedTwice => format!("{{{}}}", content(&Value::from(body).to_string())),
        }
    };
    let count = (size * 100).div_ceil(build(100).len());
    (build(count), count)
}

fn fastest(repeats: usize, mut run: impl FnMut()) -> Duration {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_millis(200) {
        let batch = Instant::now();
        (0..repeats).for_each(|_| run());
        best = best.min(batch.elapsed() / repeats as u32);
    }
    best
}

fn row(title: &str, shape: Shape, script: Script, projection: &Projection) {
    print!("| {title:<34} |");
    for (_, size) in SIZES {
        let (reply, count) = reply(shape, script, size);
        let project = || -> Projected {
            let bytes = black_box(reply.as_bytes());
            let projected = if shape == Shape::Rest {
                projection.of_body(bytes)
            } else {
                projection.of_tool_result(bytes)
            };
            projected.expect("the reply fits")
        };
        assert_eq!(project().as_str().matches(r#"{"id":"#).count(), count);
        let time = fastest(200_000_usize.div_ceil(size), || drop(black_box(project())));
        print!(" {:>6.0} |", reply.len() as f64 / time.as_secs_f64() / 1e6);
    }
    println!();
}

fn main() {
    let compile = |path: &str, masked: &[&str], success| {
        Projection::new(&["$.total", path], masked, success).expect("valid paths")
    };
    let four = compile(FOUR, &[], None);
    // Each filter keeps every record, which is its worst case.
    let filtered = |filter: &str| compile(&FOUR.replace('*', filter), &[], None);
    println!("| {:<34} |{}", "MB/s", SIZES.map(|(name, _)| format!(" {name:>6} |")).concat());
    println!("|---{}|", "|--:".repeat(SIZES.len()));
    row("MCP, 4 of 12 fields", Shape::Both, Script::Latin, &four);
    row("MCP, all 12", Shape::Both, Script::Latin, &compile(TWELVE, &[], None));
    row(
        "MCP, 4 and a mask",
        Shape::Both,
        Script::Latin,
        &compile(FOUR, &["$.items[*].mobile"], None),
    );
    row("MCP, Chinese", Shape::Both, Script::Chinese, &four);
    row("MCP, Chinese as escapes", Shape::Both, Script::Escaped, &four);
    row("MCP, text block only", Shape::TextOnly, Script::Latin, &four);
    row("MCP, text block encoded twice", Shape::EncodedTwice, Script::Latin, &four);
    row("REST, 4 of 12 fields", Shape::Rest, Script::Latin, &four);
    row("REST, result.success", Shape::Rest, Script::Latin, &compile(FOUR, &[], Some("$.code")));
    row("REST, a filter", Shape::Rest, Script::Latin, &filtered("?@.level>=0"));
    row(
        "REST, a filter of three terms",
        Shape::Rest,
        Script::Latin,
        &filtered("?@.level>=0 && @.store!='x' && search(@.email,'@')"),
    );
    row(
        "REST, a filter that reads the root",
        Shape::Rest,
        Script::Latin,
        &filtered("?@.level>=$.code"),
    );
    let time = fastest(100, || drop(black_box(compile(TWELVE, &["$.items[*].mobile"], None))));
    println!("\nCompiling a projection of 3 paths and 13 fields takes {time:.1?}.");
}
