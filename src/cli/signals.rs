//! Ctrl-C, SIGTERM and SIGHUP. The first signal lets work stop and save; a second one ends the process at once.

use crate::base::interrupt::{self, Patience};
use std::io::Write;

pub const INTERRUPTED: u8 = 130;

/// In the REPL, Ctrl-C stops a statement and the session goes on.
pub fn watch(is_interactive: bool) {
    terminal_mode::remember();
    let on_ctrl_c = move || {
        if interrupt::request() {
            exit();
        }
        if !is_interactive {
            end_soon();
        }
    };
    // Where a handler cannot be set, the signal keeps its default, which also ends the process.
    ctrlc::set_handler(on_ctrl_c).ok();
    #[cfg(unix)]
    watch_termination().ok();
}

#[cfg(unix)]
fn watch_termination() -> std::io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM])?;
    // `nohup` works by ignoring the signal, which a handler would undo.
    if is_ignored(SIGHUP) == Some(false) {
        signals.add_signal(SIGHUP)?;
    }
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            // A closing terminal and its shell each send a SIGHUP.
            if interrupt::is_ending() && signal != SIGHUP {
                exit();
            }
            end_soon();
        }
    })?;
    Ok(())
}

/// `None` on a system that does not tell.
#[cfg(unix)]
fn is_ignored(signal: i32) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    let mask = u128::from_str_radix(mask.trim(), 16).ok()?;
    Some(mask & (1 << (signal - 1)) != 0)
}

/// Ends the process, unless it ends by itself first.
fn end_soon() {
    interrupt::end();
    std::thread::spawn(|| {
        let mut patience = Patience::default();
        while !patience.has_run_out() {
            std::thread::sleep(interrupt::POLL);
        }
        writeln!(std::io::stderr(), "Error: {}", interrupt::interrupted()).ok();
        exit();
    });
}

fn exit() -> ! {
    terminal_mode::restore();
    std::process::exit(INTERRUPTED.into())
}

/// The line editor puts the terminal in raw mode, and cannot undo that if the process ends under it.
#[cfg(unix)]
mod terminal_mode {
    use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
    use std::io::{Write, stdin, stdout};
    use std::sync::Mutex;

    const BRACKETED_PASTE_OFF: &str = "\x1b[?2004l";

    static ORIGINAL: Mutex<Option<Termios>> = Mutex::new(None);

    pub fn remember() {
        if let Ok(mut original) = ORIGINAL.lock() {
            *original = tcgetattr(stdin()).ok();
        }
    }

    pub fn restore() {
        if !crate::repl::is_editing() {
            return;
        }
        if let Ok(Some(original)) = ORIGINAL.lock().as_deref() {
            tcsetattr(stdin(), SetArg::TCSANOW, original).ok();
            writeln!(stdout(), "{BRACKETED_PASTE_OFF}").ok();
        }
    }
}

#[cfg(not(unix))]
mod terminal_mode {
    pub fn remember() {}

    pub fn restore() {}
}
