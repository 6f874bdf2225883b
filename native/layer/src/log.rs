//! Messages on standard output (logcat on Android), filtered by `VMEL_{GRAPH,TENSOR,COMMON}_SEVERITY`.

use std::fmt::Display;
use std::io;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

#[derive(Clone, Copy, Debug)]
pub enum Topic {
    Graph,
    Tensor,
    Common,
}

#[derive(Clone, Copy)]
enum Severity {
    Error = 1,
    Warning,
    Info,
    Debug,
}

const SEVERITY_NAMES: [&str; 5] = ["none", "error", "warning", "info", "debug"];
const VARIABLES: [&str; 3] = ["VMEL_GRAPH_SEVERITY", "VMEL_TENSOR_SEVERITY", "VMEL_COMMON_SEVERITY"];
static THRESHOLDS: [AtomicU8; 3] = [const { AtomicU8::new(Severity::Error as u8) }; 3];

pub fn read_thresholds() {
    for (variable, threshold) in VARIABLES.iter().zip(&THRESHOLDS) {
        let value = std::env::var(variable).unwrap_or_default();
        let level = SEVERITY_NAMES.iter().position(|name| name.eq_ignore_ascii_case(value.trim()));
        threshold.store(level.map_or(Severity::Error as u8, |level| level as u8), Relaxed);
        if level.is_none() && !value.is_empty() {
            Topic::Common.error(format_args!("{variable}={value} is ignored; use {}", SEVERITY_NAMES.join(", ")));
        }
    }
}

impl Topic {
    pub fn error(self, message: impl Display) {
        self.log(Severity::Error, &message);
    }

    /// A warning that the user must see. It shows wherever errors do, but on standard error, since the application goes
    /// on and its output may be data.
    pub fn notice(self, message: impl Display) {
        if Severity::Error as u8 <= THRESHOLDS[self as usize].load(Relaxed) {
            emit(Severity::Warning, &format!("[Scoria][{self:?}][warning] {message}\n"), io::stderr());
        }
    }

    pub fn warning(self, message: impl Display) {
        self.log(Severity::Warning, &message);
    }

    pub fn info(self, message: impl Display) {
        self.log(Severity::Info, &message);
    }

    pub fn debug(self, message: impl Display) {
        self.log(Severity::Debug, &message);
    }

    fn log(self, severity: Severity, message: &dyn Display) {
        if severity as u8 <= THRESHOLDS[self as usize].load(Relaxed) {
            emit(
                severity,
                &format!("[Scoria][{self:?}][{}] {message}\n", SEVERITY_NAMES[severity as usize]),
                io::stdout(),
            );
        }
    }
}

#[cfg(not(target_os = "android"))]
fn emit(_: Severity, line: &str, mut stream: impl io::Write) {
    // A closed stream is no reason to fail.
    let _ = stream.write_all(line.as_bytes());
}

#[cfg(target_os = "android")]
fn emit(severity: Severity, line: &str, _: impl io::Write) {
    use std::ffi::{CString, c_char, c_int};
    #[link(name = "log")]
    unsafe extern "C" {
        fn __android_log_write(priority: c_int, tag: *const c_char, text: *const c_char) -> c_int;
    }
    const ANDROID_LOG_FATAL: c_int = 7;
    let text = CString::new(line.replace('\0', " ")).unwrap_or_default();
    unsafe { __android_log_write(ANDROID_LOG_FATAL - severity as c_int, c"Scoria".as_ptr(), text.as_ptr()) };
}
