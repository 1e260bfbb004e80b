//! The parser, the checker and the rendering of their errors.
#![no_main]

mod common;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // An import of a file could name a device that never ends.
    if !text.contains("/dev") {
        common::in_session(|session| session.check("script", text));
    }
});
