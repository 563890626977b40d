//! libFuzzer's entry to `rpapi_fuzz::definitions`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    rpapi_fuzz::definitions(input);
});
