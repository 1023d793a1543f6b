//! Lets flags take the API's enums as values, spelled as they are in a manifest.

use clap::{ValueEnum, builder::PossibleValue};

use crate::api::{
    container::PullPolicy,
    limits::{Inherit, Order, StopPolicy},
};

/// A variant that is missing from the list is a compile error, since the match must cover them all.
macro_rules! values {
    ($kind:ident: $($value:ident),+) => {
        impl ValueEnum for $kind {
            fn value_variants<'a>() -> &'a [$kind] {
                &[$($kind::$value),+]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(PossibleValue::new(match self { $($kind::$value => stringify!($value)),+ }))
            }
        }
    };
}

values!(Inherit: User, VolumeMounts, Process, Env, SecurityContext);
values!(Order: Oldest, Newest, Ordinal, ReverseOrdinal);
values!(PullPolicy: Always, IfNotPresent, Never);
values!(StopPolicy: Stop, Leave);
