//! Reads a file that a person has saved, as text.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `-` is standard input.
pub fn read(path: &Path, most_kib: usize) -> io::Result<String> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take((most_kib << 10) as u64 + 1).read_to_end(&mut bytes)?;
    match bytes.len() > most_kib << 10 {
        true if most_kib >= 1 << 10 => Err(io::Error::other(format!("it is larger than {} MiB", most_kib >> 10))),
        true => Err(io::Error::other(format!("it is larger than {most_kib} KiB"))),
        false => decode(&bytes),
    }
}

/// Takes UTF-8, or UTF-16 with a byte order mark. Lines may end as they do on Windows.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let text = io::read_to_string(decoder).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| io::Error::other("it is not text in UTF-8, or in UTF-16 with a byte order mark"))?;
    Ok(text.replace("\r\n", "\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_as_people_save_it_is_the_same_script() {
        let saved = "\u{feff}echo é\r\nid\r\n";
        let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [saved.as_bytes(), &utf16] {
            assert_eq!(decode(bytes).unwrap(), "echo é\nid\n");
        }
        assert!(decode(b"echo \xe9").is_err() && decode(b"i\0d\0").is_err());
    }
}
