//! libFuzzer's entry to `rpapi_fuzz::shared_memory`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    rpapi_fuzz::shared_memory(input);
});
