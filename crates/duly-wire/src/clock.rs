//! This machine's wall clock.

use std::time::SystemTime;

use duly_core::Time;

pub fn now() -> Time {
    let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Time(i64::try_from(since_epoch.as_millis()).unwrap_or(i64::MAX))
}
