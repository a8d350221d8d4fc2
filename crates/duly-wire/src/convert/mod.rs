//! The edge between wire messages and the types that the rest of Duly uses.
//!
//! Decoding checks all that the types promise, and never panics.

/// Pairs the variants of a plain enum with those of the same names on the wire.
macro_rules! enumeration {
    ($own:ident, $wire:ident, $what:literal: $($variant:ident),+) => {
        impl $crate::convert::Wire for $own {
            type Message = i32;

            fn to_wire(&self) -> i32 {
                match self {
                    $(Self::$variant => $crate::pb::$wire::$variant.into(),)+
                }
            }

            fn from_wire(number: i32) -> $crate::convert::Decoded<Self> {
                match $crate::pb::$wire::try_from(number) {
                    $(Ok($crate::pb::$wire::$variant) => Ok(Self::$variant),)+
                    _ => Err($crate::convert::unknown($what, number)),
                }
            }
        }
    };
}

/// Pairs the fields of a struct with those of a message. They have the same names unless `renamed`,
/// and the `required` ones are messages that must be there. An older release sends none of the `later`.
macro_rules! record {
    (
        $own:ident, $wire:ident { $($field:ident),* }
        $(renamed { $($ours:ident: $theirs:ident),+ })?
        $(required { $($part:ident: $what:literal),+ })?
        $(later { $($added:ident),+ })?
    ) => {
        impl $crate::convert::Wire for $own {
            type Message = $crate::pb::$wire;

            fn to_wire(&self) -> Self::Message {
                $crate::pb::$wire {
                    $($field: $crate::convert::Wire::to_wire(&self.$field),)*
                    $($($theirs: $crate::convert::Wire::to_wire(&self.$ours),)+)?
                    $($($part: Some($crate::convert::Wire::to_wire(&self.$part)),)+)?
                    $($($added: Some($crate::convert::Wire::to_wire(&self.$added)),)+)?
                }
            }

            fn from_wire(message: Self::Message) -> $crate::convert::Decoded<Self> {
                Ok(Self {
                    $($field: $crate::convert::Wire::from_wire(message.$field)?,)*
                    $($($ours: $crate::convert::Wire::from_wire(message.$theirs)?,)+)?
                    $($($part: $crate::convert::Wire::required(message.$part, $what)?,)+)?
                    $($($added: $crate::convert::Wire::or_usual(message.$added)?,)+)?
                })
            }
        }
    };
}

mod accounts;
mod agent;
mod change;
pub(crate) mod chunk;
mod cluster;
mod command;
mod dependency;
mod job;
mod launching;
mod layout;
mod limits;
mod machine;
mod node_rules;
mod partition;
mod phase;
mod plain;
mod preemption;
mod promise;
mod request;
mod spec;
mod steer;
pub(crate) mod submit;
pub(crate) mod telemetry;
mod wants;

use crate::{DecodeError, pb};

pub(crate) type Decoded<T> = Result<T, DecodeError>;

const EMPTY: pb::Empty = pb::Empty {};

/// A type with a counterpart on the wire.
pub(crate) trait Wire: Sized {
    type Message;

    fn to_wire(&self) -> Self::Message;

    fn from_wire(message: Self::Message) -> Decoded<Self>;

    fn required(message: Option<Self::Message>, what: &str) -> Decoded<Self> {
        Self::from_wire(present(message, what)?)
    }

    fn or_usual(message: Option<Self::Message>) -> Decoded<Self>
    where
        Self: Default,
    {
        message.map_or_else(|| Ok(Self::default()), Self::from_wire)
    }
}

/// A choice that only a newer release knows also arrives as nothing.
fn present<T>(value: Option<T>, what: &str) -> Decoded<T> {
    value.ok_or_else(|| DecodeError(format!("the {what} is missing, or of an unknown kind")))
}

fn unknown(what: &str, number: i32) -> DecodeError {
    DecodeError(format!("{number} is not a {what} that this release of Duly knows"))
}

fn byte(number: u32, what: &str) -> Decoded<u8> {
    number.try_into().map_err(|_| DecodeError(format!("the {what} {number} is over 255")))
}

fn exactly<const N: usize>(bytes: &[u8], what: &str) -> Decoded<[u8; N]> {
    let wrong = |_| DecodeError(format!("the {what} has {} bytes instead of {N}", bytes.len()));
    bytes.try_into().map_err(wrong)
}
