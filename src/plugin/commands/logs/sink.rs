//! Where a log goes: lines on standard output, or a file.

use std::{
    cell::RefCell,
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
};

use super::source::Source;
use crate::api::namespaces::qualified;
use crate::plugin::{display::lines::Lines, failure::cannot_write};

pub struct Sinks {
    folder: Option<PathBuf>,
    names_containers: bool,
    pub names_namespaces: bool,
    files: RefCell<HashSet<String>>,
}

pub enum Sink {
    Lines(Lines),
    File(File),
}

impl Sinks {
    pub fn new(folder: Option<PathBuf>, names_containers: bool, names_namespaces: bool) -> io::Result<Sinks> {
        if let Some(folder) = &folder {
            fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        }
        Ok(Sinks { folder, names_containers, names_namespaces, files: RefCell::default() })
    }

    pub(super) fn open(&self, source: &Source) -> io::Result<Sink> {
        let parts = [&*source.pod, &source.target, if self.names_containers { &source.container } else { "" }];
        let name = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("/");
        let namespace = if self.names_namespaces { &*source.namespace } else { "" };
        let Some(folder) = &self.folder else {
            return Ok(Sink::Lines(Lines::new(&qualified(namespace, &name))));
        };
        let folder = &folder.join(plain(namespace));
        fs::create_dir_all(folder).map_err(cannot_write(folder))?;
        let path = folder.join(self.file_name(namespace, &name));
        // The file is created under a temporary name and then renamed, because the path may be a symlink to another
        // file.
        let file = tempfile::NamedTempFile::new_in(folder).and_then(|file| Ok(file.persist(&path)?));
        file.map(Sink::File).map_err(cannot_write(&path))
    }

    /// Returns a file name that this run has not used yet, since two pods may have had the same name.
    fn file_name(&self, namespace: &str, name: &str) -> String {
        let stem = plain(name);
        let mut names =
            std::iter::once(format!("{stem}.log")).chain((2u32..).map(|number| format!("{stem}~{number}.log")));
        names.find(|name| self.files.borrow_mut().insert(qualified(namespace, name))).unwrap_or_default()
    }
}

/// Makes a name safe to use in a path. The pod name in a stored result could be any text.
fn plain(name: &str) -> String {
    let is_plain = |index, it: char| it.is_ascii_alphanumeric() || index > 0 && matches!(it, '-' | '.');
    name.chars().take(240).enumerate().map(|(index, it)| if is_plain(index, it) { it } else { '_' }).collect()
}

impl Sink {
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Sink::Lines(lines) => lines.write(bytes, &mut io::stdout()),
            Sink::File(file) => file.write_all(bytes),
        }
    }

    pub fn close(self) -> io::Result<()> {
        match self {
            Sink::Lines(lines) => lines.close(&mut io::stdout()),
            Sink::File(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_steers_no_file_and_two_pods_share_none() {
        let sinks = Sinks::new(None, false, false).unwrap();
        for (name, file) in [
            ("web-0", "web-0.log"),
            ("web-0", "web-0~2.log"),
            ("../../x", "_._.._x.log"),
            ("/etc/a\n", "_etc_a_.log"),
            ("-rf", "_rf.log"),
        ] {
            assert_eq!(sinks.file_name("", name), file);
        }
        assert!(sinks.file_name("", &"a".repeat(253)).len() <= 255);
    }

    #[test]
    fn a_link_in_the_folder_is_not_followed() {
        let folder = tempfile::tempdir().unwrap();
        let (other, log) = (folder.path().join("other"), folder.path().join("web.log"));
        fs::write(&other, "mine").unwrap();
        std::os::unix::fs::symlink(&other, &log).unwrap();
        let source = Source {
            namespace: "shop".into(),
            pod: "web".into(),
            uid: "".into(),
            container: String::new(),
            target: String::new(),
        };
        Sinks::new(Some(folder.path().into()), false, false).unwrap().open(&source).unwrap().write(b"theirs").unwrap();
        assert_eq!([other, log].map(|path| fs::read_to_string(path).unwrap()), ["mine", "theirs"]);
    }
}
