//! How fast results are projected: `tests/bench/run projection`.
//!
//! Each figure is the size of the whole reply over the time of the fastest of many short batches,
//! which is the batch that nothing else on the machine interrupted.

mod records;

use std::hint::black_box;
use std::time::{Duration, Instant};

use toolgate::Projected;
use toolgate::internals::Projection;

use records::{FOUR, Script, Shape, TWELVE, reply};

const SIZES: [(&str, usize); 4] =
    [("1 KB", 1_000), ("64 KB", 64_000), ("1 MB", 1_000_000), ("10 MB", 10_000_000)];

/// The same allocator as the binary's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
