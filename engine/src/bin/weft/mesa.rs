//! Silences Mesa's layer for selecting a display's GPU, which prints errors where there is no desktop.
#![expect(unsafe_code, reason = "sets an environment variable")]

/// Switches the layer off there. `main` calls this first.
pub fn quieten() {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread exists yet to read the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}
