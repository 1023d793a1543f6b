//! The bytes that every pod's command gets as its standard input.

use std::io::{self, IsTerminal, Read};

use bytes::Bytes;

use crate::plugin::{
    display::terminal::complain,
    failure::{Result, cannot},
};

/// Every pod gets the same input, some of them much later, so it is all held in memory.
const MOST_MIB: u64 = 64;

pub fn from_stdin() -> Result<Bytes> {
    if io::stdin().is_terminal() {
        complain("Type the input for the pods, and end it with Ctrl-D.");
    }
    read(io::stdin(), "standard input")
}

/// `name` is the source's, for an error.
pub fn read(source: impl Read, name: &str) -> Result<Bytes> {
    let (mut input, most) = (Vec::new(), MOST_MIB << 20);
    match source.take(most + 1).read_to_end(&mut input).map_err(|error| cannot(format!("{name}: {error}")))? as u64
        > most
    {
        true => Err(cannot(format!("{name} is larger than {MOST_MIB} MiB; nothing was run"))),
        false => Ok(input.into()),
    }
}
