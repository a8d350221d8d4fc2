//! Signals, by their numbers on Linux.

use super::{SyntaxError, digits};

/// From signal 1 on.
const NAMES: [&str; 31] = [
    "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
    "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
    "XCPU", "XFSZ", "VTALRM", "PROF", "WINCH", "IO", "PWR", "SYS",
];
const MAX_SIGNAL: u8 = 64;

/// `USR1`, `SIGUSR1` or `10`, in either case.
pub fn parse_signal(text: &str) -> Result<u8, SyntaxError> {
    let upper = text.trim().to_ascii_uppercase();
    let name = upper.strip_prefix("SIG").unwrap_or(&upper);
    let named = (1..).zip(NAMES).find_map(|(number, it)| (it == name).then_some(number));
    named.or(digits(&upper).filter(|number| (1..=MAX_SIGNAL).contains(number))).ok_or_else(|| {
        let advice =
            format!("write a name such as TERM or USR1, or a number from 1 to {MAX_SIGNAL}");
        SyntaxError::new(text, "a signal", advice)
    })
}

/// Without `SIG`.
pub fn signal_name(number: u8) -> Option<&'static str> {
    NAMES.get(usize::from(number).checked_sub(1)?).copied()
}
