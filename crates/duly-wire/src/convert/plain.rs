//! Numbers, names and containers.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use duly_core::{GpuSet, JobId, Money, Name, NodeId, Span, TaskSet, Time, Uid};

use super::{Decoded, Wire};
use crate::{DecodeError, pb};

macro_rules! unchanged {
    ($($own:ty),+) => {$(
        impl Wire for $own {
            type Message = Self;

            fn to_wire(&self) -> Self {
                self.to_owned()
            }

            fn from_wire(value: Self) -> Decoded<Self> {
                Ok(value)
            }
        }
    )+};
}

macro_rules! wrapped {
    ($($own:ident($number:ty)),+) => {$(
        impl Wire for $own {
            type Message = $number;

            fn to_wire(&self) -> $number {
                self.0
            }

            fn from_wire(number: $number) -> Decoded<Self> {
                Ok(Self(number))
            }
        }
    )+};
}

unchanged!(bool, i32, u32, u64, f64, String);
wrapped!(Time(i64), Span(i64), Uid(u32), NodeId(u32), GpuSet(u64), Money(u64));

impl Wire for u16 {
    type Message = u32;

    fn to_wire(&self) -> u32 {
        (*self).into()
    }

    fn from_wire(number: u32) -> Decoded<Self> {
        let too_large = |_| DecodeError(format!("a number is {number}, where the most is 65535"));
        number.try_into().map_err(too_large)
    }
}

impl<T: Wire> Wire for Arc<T> {
    type Message = T::Message;

    fn to_wire(&self) -> Self::Message {
        T::to_wire(self)
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        T::from_wire(message).map(Self::new)
    }
}

impl<T: Wire + Ord> Wire for BTreeSet<T> {
    type Message = Vec<T::Message>;

    fn to_wire(&self) -> Self::Message {
        self.iter().map(T::to_wire).collect()
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        message.into_iter().map(T::from_wire).collect()
    }
}

impl<K: Clone + Ord> Wire for BTreeMap<K, u64>
where
    (K, u64): Wire,
{
    type Message = Vec<<(K, u64) as Wire>::Message>;

    fn to_wire(&self) -> Self::Message {
        self.iter().map(|(key, value)| (key.clone(), *value).to_wire()).collect()
    }

    fn from_wire(message: Self::Message) -> Decoded<Self> {
        message.into_iter().map(<(K, u64)>::from_wire).collect()
    }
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
