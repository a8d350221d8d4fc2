//! The column engine. A command brings a table of [`Field`]s; the engine reads formats and sort
//! orders against it, and prints rows or `Key=Value` records.

mod field;
mod format;
mod record;
mod sort;
mod table;
mod text;
mod value;

pub use field::{Field, Getter, Source};
pub use format::{Align, Format, Width};
pub use record::{Line, Manner, Record};
pub use sort::Order;
pub use table::{Frame, Table};
pub use text::{acts, harmless};
pub use value::{Style, Value, amount, clock};
