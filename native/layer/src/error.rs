//! A failure is the `VkResult` that the application gets, and the line that the log gets.

use crate::ffi::vk;

#[derive(Debug)]
pub struct Error {
    pub code: vk::Result,
    pub message: String,
}

pub type Fallible<T = ()> = Result<T, Error>;

impl Error {
    pub fn new(code: vk::Result, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// The application broke a rule.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(vk::Result::ERROR_VALIDATION_FAILED, message)
    }

    /// The request is legal, but cannot be served.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(vk::Result::ERROR_UNKNOWN, message)
    }

    pub fn out_of_memory(message: impl Into<String>) -> Self {
        Self::new(vk::Result::ERROR_OUT_OF_HOST_MEMORY, message)
    }
}

pub trait Check {
    /// Turns a driver's error code into a failure that says what the layer was `doing`.
    fn check(self, doing: &str) -> Fallible;
}

impl Check for vk::Result {
    fn check(self, doing: &str) -> Fallible {
        if self.as_raw() >= 0 {
            return Ok(());
        }
        Err(Error::new(self, format!("the driver returned VK_{self:?} while {doing}")))
    }
}

/// Returns `Error::invalid` with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::error::Error::invalid(format!($($message)+)));
        }
    };
}
pub(crate) use require;
