#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| toolgate::internals::fuzz::scrub(data));
