//! The stored form of everything, apart from any database.
//!
//! Records are protobuf messages of their own, so the core's types can change freely. A tag or a
//! code keeps its meaning for ever, and is never used again. An absent field must mean what older
//! releases did without it.

/// Declares a protobuf message, with one `tag => name: Type [encoding]` line for each field.
macro_rules! message {
    ($(#[$doc:meta])* $name:ident {
        $($(#[$field_doc:meta])* $tag:literal => $field:ident: $type:ty [$($encoding:tt)+],)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        pub(super) struct $name {
            $($(#[$field_doc])* #[prost($($encoding)+, tag = $tag)] pub $field: $type,)*
        }
    };
}

/// Declares the stored code of each variant of a plain enum. 0 is kept for "none".
macro_rules! codes {
    ($code:ident, $load:ident, $type:ident { $($number:literal => $variant:ident,)+ }) => {
        pub(super) fn $code(value: duly_core::$type) -> u32 {
            match value {
                $(duly_core::$type::$variant => $number,)+
            }
        }

        pub(super) fn $load(code: u32) -> $crate::error::Fallible<duly_core::$type> {
            match code {
                $($number => Ok(duly_core::$type::$variant),)+
                _ => Err($crate::record::field::unknown(stringify!($type), code)),
            }
        }
    };
}

mod allocation;
mod anomaly;
mod cluster;
mod dataset;
mod dependency;
mod ending;
mod entry;
mod envelope;
mod fact;
mod fairness;
mod field;
mod finished;
mod forecast;
mod job;
mod key;
mod launching;
mod learned;
mod likes;
mod node_rules;
mod partition;
mod policy;
mod preemption;
mod promise;
mod purse;
mod reading;
mod registry;
mod request;
mod reservation;
mod resource;
mod sharing;
mod slicing;
mod snapshot;
mod spec;
mod steering;
mod step;
mod submitted;
mod treatment;
mod usage;
mod wants;

pub(crate) use entry::{decode_entry, encode_entry};
pub(crate) use envelope::FORMAT;
pub(crate) use finished::{decode_finished, encode_finished};
pub(crate) use key::{decode_keyed_job, encode_keyed_job};
pub(crate) use reading::{decode_course, decode_reading, encode_course, encode_reading};
pub(crate) use sharing::Sharing;
pub(crate) use snapshot::{Cursor, Part, Restoration, encode_part};
