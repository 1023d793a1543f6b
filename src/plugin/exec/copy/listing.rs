//! Reads the pod's list of files. The pod may say anything, so no name is taken that could lead out of a folder.

use memchr::memmem;

#[derive(Debug, PartialEq)]
pub struct Entry {
    /// The path below the source. It is empty for the source itself.
    pub name: String,
    pub kind: Kind,
    pub size: u64,
    pub mode: u32,
    /// When it was last changed, in seconds.
    pub modified: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    File,
    Folder,
    Link,
    /// A device, a pipe or a socket.
    Special,
}

/// The error is the line that was not taken.
pub fn parse(mut listing: &[u8]) -> impl Iterator<Item = Result<Entry, String>> {
    std::iter::from_fn(move || {
        let rest = Some(listing).filter(|rest| !rest.is_empty())?;
        let end = memmem::find(rest, b"//\n").unwrap_or(rest.len());
        listing = rest.get(end + 3..).unwrap_or_default();
        Some(
            str::from_utf8(&rest[..end])
                .ok()
                .and_then(entry)
                .ok_or_else(|| String::from_utf8_lossy(&rest[..end]).into()),
        )
    })
}

fn entry(line: &str) -> Option<Entry> {
    let mut fields = line.splitn(4, ' ');
    let (mode, size) = (u32::from_str_radix(fields.next()?, 16).ok()?, fields.next()?.parse().ok()?);
    let (modified, path) = (fields.next()?.parse::<i64>().ok()?.try_into().unwrap_or_default(), fields.next()?);
    let name = if path == "." { "" } else { path.strip_prefix("./").filter(|name| stays_inside(name))? };
    let kind = match mode & 0o170_000 {
        0o100_000 => Kind::File,
        0o040_000 => Kind::Folder,
        0o120_000 => Kind::Link,
        _ => Kind::Special,
    };
    Some(Entry { name: name.into(), kind, size, mode, modified })
}

/// Whether the path can only lead down from where it begins.
pub fn stays_inside(path: &str) -> bool {
    !path.contains('\0') && path.split('/').all(|part| !["", ".", ".."].contains(&part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_hold_anything_but_a_way_out() {
        let name = |path: &str| parse(format!("81a4 3 9 {path}//\n").as_bytes()).next().unwrap().ok().map(|it| it.name);
        for good in ["a b\n81a4 'c'", "-rf", "..data/x", "é/.x"] {
            assert_eq!(name(&format!("./{good}")).as_deref(), Some(good));
        }
        for bad in ["/etc/passwd", "../x", "./../x", "./a/../../x", ".//etc/passwd", "x", "./a\0"] {
            assert_eq!(name(bad), None, "{bad}");
        }
    }

    #[test]
    fn devices_and_pipes_are_not_files() {
        let listing = b"41ed 0 0 .//\n21b6 0 0 ./null//\n11a4 0 0 ./pipe//\na1ff 1 -5 ./link//\n81a4 0 0 ./\xff//\n";
        let kinds: Vec<_> = parse(listing).map(|entry| entry.ok().map(|it| it.kind)).collect();
        assert_eq!(kinds, [Some(Kind::Folder), Some(Kind::Special), Some(Kind::Special), Some(Kind::Link), None]);
    }
}
