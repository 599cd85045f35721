#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| weft_fuzz::show_error(weft_fuzz::vtk(bytes)));
