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

mod agent;
pub(crate) mod chunk;
mod cluster;
mod command;
mod dependency;
mod job;
mod phase;
mod request;
mod spec;
pub(crate) mod submit;

use duly_core::{JobId, Name, TaskSet};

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

impl<T: Wire> Wire for Option<T> {
    type Message = Option<T::Message>;

    fn to_wire(&self) -> Self::Message {
        self.as_ref().map(T::to_wire)
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        message.map(T::from_wire).transpose()
    }
}

impl<T: Wire> Wire for Vec<T> {
    type Message = Vec<T::Message>;

    fn to_wire(&self) -> Self::Message {
        self.iter().map(T::to_wire).collect()
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        message.into_iter().map(T::from_wire).collect()
    }
}

impl<T: Wire> Wire for Box<T> {
    type Message = T::Message;

    fn to_wire(&self) -> Self::Message {
        T::to_wire(self)
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        T::from_wire(message).map(Self::new)
    }
}

impl Wire for Name {
    type Message = String;

    fn to_wire(&self) -> String {
        String::from(&**self)
    }

    fn from_wire(text: String) -> Decoded<Self> {
        Ok(text.into())
    }
}

impl Wire for JobId {
    type Message = u64;

    fn to_wire(&self) -> u64 {
        self.0
    }

    fn from_wire(number: u64) -> Decoded<Self> {
        if number > Self::MAX.0 {
            return Err(DecodeError(format!("the job id {number} is over {}", Self::MAX)));
        }
        Ok(Self(number))
    }
}

impl Wire for TaskSet {
    type Message = pb::TaskSet;

    fn to_wire(&self) -> pb::TaskSet {
        let mut compact = self.clone();
        compact.optimize();
        let mut roaring = Vec::with_capacity(compact.serialized_size());
        compact.serialize_into(&mut roaring).expect("writing to memory cannot fail");
        pb::TaskSet { roaring }
    }

    /// Runs stay runs, so a set takes memory in proportion to its message.
    fn from_wire(message: pb::TaskSet) -> Decoded<Self> {
        let mut rest = &message.roaring[..];
        match Self::deserialize_from(&mut rest) {
            Ok(set) if rest.is_empty() => Ok(set),
            Ok(_) => Err(DecodeError("a set of array indexes has bytes after its end".into())),
            Err(cause) => Err(DecodeError(format!("a set of array indexes is damaged: {cause}"))),
        }
    }
}
