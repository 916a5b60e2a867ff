//! What a call through toolgate costs, beside nginx and mcp-proxy. `tests/bench/run` starts this.
//!
//! The driver, its mock upstream and wrk share one core, and whatever is measured has the other.

mod baseline;
mod case;
mod client;
mod cpu;
mod figures;
mod go;
mod library;
mod manifests;
mod mock;
mod process;
#[expect(dead_code, reason = "some shapes are only for the projection benchmark")]
#[path = "../records.rs"]
mod records;
mod rig;

use std::process::ExitCode;

use case::SIZES;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match words[..] {
        ["--stdio-mock"] => mock::serve_stdio(),
        ["--library", folder] => library::serve(folder).await,
        _ if words.contains(&"--bench") => eprintln!("tests/bench/run runs this benchmark"),
        _ => return measure(&words).await,
    }
    ExitCode::SUCCESS
}

async fn measure(words: &[&str]) -> ExitCode {
    let is_size = |word: &str| SIZES.iter().any(|size| size.is_named(word));
    let (sizes, keys): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| is_size(word));
    let known: Vec<&str> = cpu::keys().into_iter().chain(figures::KEYS).collect();
    if !keys.iter().all(|key| known.contains(key)) {
        eprintln!("rows: {}\nsizes: 1KB 64KB 1MB", known.join(" "));
        return if keys == ["--list"] { ExitCode::SUCCESS } else { ExitCode::from(2) };
    }
    let keys = if keys.is_empty() { known } else { keys };
    let sizes: Vec<_> = SIZES
        .into_iter()
        .filter(|size| sizes.is_empty() || sizes.iter().any(|word| size.is_named(word)))
        .collect();
    if std::env::var_os(baseline::VARIABLE).is_some() {
        baseline::print(&keys, &sizes).await;
    } else {
        cpu::print(&keys, &sizes).await;
        figures::print(&keys).await;
    }
    ExitCode::SUCCESS
}
