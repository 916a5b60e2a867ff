//! The real program stays up, small and correct while all round it fails.
//!
//! Each test has a short form, and a long one that is ignored; `docs/performance.md` gives the commands.

mod chaos;
mod client;
mod gateway;
mod logs;
mod overload;
mod storm;
mod wire;

/// Part of every value that must not leave toolgate.
const CANARY: &str = "CANARY";
const MIB: usize = 1 << 20;

/// Whether the text holds a canary, or the start of a login token.
fn leaks(text: &str) -> bool {
    text.contains(CANARY) || text.contains("eyJ")
}

/// A number from the environment, for the long forms.
fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
