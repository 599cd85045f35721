#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| weft_fuzz::show_error(weft_fuzz::procedures(text)));
