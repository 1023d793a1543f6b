//! The folder of `--output-dir`. It may hold an earlier run's files, and a whole file gives way only to a whole one.

use std::{
    collections::{BTreeMap, BTreeSet, btree_map::Entry},
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use ring::digest::{Context, SHA256};

use crate::{plugin::failure::cannot_write, text};

const SUMS: &str = "SHA256SUMS";
const EXTENSIONS: [&str; 2] = ["out", "err"];

pub struct Folder {
    path: PathBuf,
    changes: Mutex<Changes>,
}

/// Every path here is below the folder.
#[derive(Default)]
struct Changes {
    /// The checksum of each file that this run has made whole.
    sums: BTreeMap<PathBuf, String>,
    /// The `.out` files of an earlier run that this one has replaced, and those that it had nothing whole for.
    replaced: BTreeSet<PathBuf>,
    kept: BTreeSet<PathBuf>,
}

/// How a pod's output has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    /// It is all that the command printed, but the command was stopped.
    Stopped,
    Cut,
    /// The command did not start.
    Nothing,
}

impl Folder {
    pub fn open(path: PathBuf) -> io::Result<Folder> {
        fs::create_dir_all(&path).map_err(cannot_write(&path))?;
        // A folder that cannot be written is found before anything runs.
        tempfile::tempfile_in(&path).map_err(cannot_write(&path.join(SUMS)))?;
        Ok(Folder { path, changes: Mutex::default() })
    }

    /// Makes one pod's two files, under their names for what is not whole. Returns each with the name that it is to have.
    pub fn begin(&self, stem: &Path) -> io::Result<[(File, PathBuf); 2]> {
        let [out, err] = EXTENSIONS.map(|extension| self.path.join(stem.with_added_extension(extension)));
        fs::create_dir_all(out.parent().unwrap_or(&self.path)).map_err(cannot_write(&out))?;
        Ok([(create(&partial(&out))?, out), (create(&partial(&err))?, err)])
    }

    pub fn end(&self, stem: &Path, extent: Extent, sums: [String; 2]) -> io::Result<()> {
        let names = EXTENSIONS.map(|extension| stem.with_added_extension(extension));
        let has_earlier = self.path.join(&names[0]).symlink_metadata().is_ok();
        let takes_names = extent == Extent::Whole || extent == Extent::Stopped && !has_earlier;
        for (name, sum) in names.iter().zip(sums) {
            let path = self.path.join(name);
            if takes_names {
                fs::rename(partial(&path), &path).map_err(cannot_write(&path))?;
                self.changes().sums.insert(name.clone(), sum);
            } else if extent == Extent::Nothing {
                remove(&partial(&path))?;
            }
        }
        if has_earlier {
            let (mut changes, [out, _]) = (self.changes(), names);
            if takes_names { &mut changes.replaced } else { &mut changes.kept }.insert(out);
        }
        Ok(())
    }

    /// Writes the checksums of this run's files and of earlier ones. Returns what the user must know of the earlier ones.
    pub fn close(&self) -> io::Result<Vec<String>> {
        let Changes { mut sums, replaced, mut kept } = std::mem::take(&mut *self.changes());
        let (path, mut earlier) = (self.path.join(SUMS), self.earlier_sums());
        let known = sums.keys().chain(earlier.keys()).chain(&kept);
        let folders = BTreeSet::from_iter(known.filter_map(|name| name.parent()).map(PathBuf::from).chain(["".into()]));
        for name in folders.iter().flat_map(|folder| self.outputs_in(folder)) {
            if let Entry::Vacant(entry) = sums.entry(name.clone()) {
                let sum = earlier.remove(&name).map_or_else(|| checksum(&self.path.join(&name)), Ok)?;
                kept.extend(name.extension().is_some_and(|it| it == EXTENSIONS[0]).then(|| name.clone()));
                entry.insert(sum);
            }
        }
        let lines = String::from_iter(sums.iter().map(|(name, sum)| format!("{sum}  {}\n", name.display())));
        let written = create(&partial(&path))?.write_all(lines.as_bytes());
        written.and_then(|()| fs::rename(partial(&path), &path)).map_err(cannot_write(&path))?;

        let notes = [(replaced, "replaced an earlier run's output"), (kept, "kept an earlier run's output")];
        let notes = notes.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, what)| {
            let names = names.iter().map(|it| it.display().to_string());
            format!("Note: {what} in {}: {}.", self.path.display(), text::some_of(names))
        });
        Ok(notes.collect())
    }

    /// Those of files that have not been written since. A run that was killed has replaced files and not their checksums.
    fn earlier_sums(&self) -> BTreeMap<PathBuf, String> {
        let modified = |name: &str| self.path.join(name).metadata().and_then(|it| it.modified()).ok();
        let (listed, listed_at) = (fs::read_to_string(self.path.join(SUMS)).unwrap_or_default(), modified(SUMS));
        let entries = listed.lines().filter_map(|line| line.split_once("  "));
        entries.filter(|(_, name)| modified(name) <= listed_at).map(|(sum, name)| (name.into(), sum.into())).collect()
    }

    /// The files of the pods that have both. A lone `a.out` is not ours.
    fn outputs_in(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path.join(folder)).into_iter().flatten().flatten();
        let is_output = |name: &PathBuf| {
            name.extension().is_some_and(|it| EXTENSIONS.iter().any(|extension| it == *extension))
                && EXTENSIONS.iter().all(|extension| self.path.join(name.with_extension(extension)).is_file())
        };
        entries.map(|entry| folder.join(entry.file_name())).filter(is_output).collect()
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        self.changes.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub fn checksum(path: &Path) -> io::Result<String> {
    let (mut file, mut digest) = (BufReader::new(File::open(path)?), Context::new(&SHA256));
    while let bytes @ [_, ..] = file.fill_buf()? {
        digest.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(text::hex(digest.finish().as_ref()))
}

fn partial(path: &Path) -> PathBuf {
    path.with_added_extension("partial")
}

fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cannot_write(path)(error)) })
}

/// A file of that name is replaced and not opened, since it may be a link to something else.
fn create(path: &Path) -> io::Result<File> {
    remove(path)?;
    File::options().read(true).write(true).create_new(true).open(path).map_err(cannot_write(path))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Each pod is its name, what it prints, and how that ends. Returns the notes.
    fn run(path: &Path, pods: &[(&str, &str, Extent)]) -> String {
        let folder = Folder::open(path.into()).unwrap();
        for (pod, text, extent) in pods {
            let mut files = folder.begin(Path::new(pod)).unwrap();
            files[0].0.write_all(text.as_bytes()).unwrap();
            let sums = files.map(|(_, path)| checksum(&partial(&path)).unwrap());
            folder.end(Path::new(pod), *extent, sums).unwrap();
        }
        folder.close().unwrap().join("\n").replace(path.to_str().unwrap(), "D")
    }

    fn verified(path: &Path) -> String {
        let output = Command::new("sha256sum").args(["-c", SUMS]).current_dir(path).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().replace(": OK\n", " ")
    }

    #[test]
    fn a_whole_file_gives_way_only_to_a_whole_one_and_the_sums_cover_both_runs() {
        let folder = tempfile::tempdir().unwrap();
        let first = ["a", "b", "c", "d", "shop/e"].map(|pod| (pod, "old", Extent::Whole));
        assert_eq!(run(folder.path(), &first), "");
        let second = [
            ("a", "new", Extent::Whole),
            ("b", "half", Extent::Stopped),
            ("c", "half", Extent::Cut),
            ("d", "", Extent::Nothing),
            ("f", "half", Extent::Stopped),
        ];
        assert_eq!(
            run(folder.path(), &second),
            "Note: replaced an earlier run's output in D: a.out.\n\
             Note: kept an earlier run's output in D: b.out, c.out, d.out, shop/e.out."
        );
        let files = ["a.out", "b.out", "b.out.partial", "c.out", "d.out", "d.out.partial", "f.out"];
        let texts = files.map(|name| fs::read_to_string(folder.path().join(name)).unwrap_or("none".into()));
        assert_eq!(texts, ["new", "old", "half", "old", "old", "none", "half"]);
        assert_eq!(verified(folder.path()).split_whitespace().count(), 12);
    }

    #[test]
    fn the_files_of_a_run_that_was_killed_get_their_sums_and_other_files_none() {
        let folder = tempfile::tempdir().unwrap();
        run(folder.path(), &[("a", "old", Extent::Whole)]);
        File::open(folder.path().join(SUMS)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        for name in ["a.out", "b.out", "b.err", "program.out"] {
            fs::write(folder.path().join(name), "new").unwrap();
        }
        run(folder.path(), &[]);
        assert_eq!(verified(folder.path()), "a.err a.out b.err b.out ");
    }
}
