//! Which of a pod's files are kept: those that fit the limits, in the order of the listing.

use bytesize::ByteSize;

use super::protocol::{Choice, Chosen, Listing, problem};
use crate::api::files::{FileRecord, Files, LONGEST_NAME, MOST_FILES_OF_A_JOB, MOST_FILES_OF_A_POD, Size, is_fit_name};

#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    files: usize,
    bytes: u64,
}

impl Amount {
    pub fn of(sizes: impl IntoIterator<Item = u64>) -> Amount {
        sizes.into_iter().fold(Amount::default(), |sum, bytes| sum.and(Amount { files: 1, bytes }))
    }

    pub fn of_records(files: &[FileRecord]) -> Amount {
        Amount::of(files.iter().map(|file| file.bytes))
    }

    pub fn is_nothing(self) -> bool {
        self.files == 0
    }

    pub fn and(self, more: Amount) -> Amount {
        Amount { files: self.files + more.files, bytes: self.bytes.saturating_add(more.bytes) }
    }
}

/// What one pod may keep.
#[derive(Clone, Copy)]
pub struct FileRoom {
    pub of_pod: Files,
    /// The most that the whole job may keep, and what its other pods keep. None where nothing is stored.
    pub of_job: Option<(Size, Amount)>,
}

impl FileRoom {
    /// Why a file of this size does not fit beside what the pod keeps already.
    fn refuses(&self, kept: Amount, bytes: u64) -> Option<String> {
        let (pods, most, size) = (kept.and(Amount::of([bytes])), self.of_pod.most_bytes(), ByteSize(bytes));
        if pods.files > MOST_FILES_OF_A_POD {
            return Some(format!("a pod may leave {MOST_FILES_OF_A_POD} files"));
        }
        if pods.bytes > most.0 {
            return Some(format!("{size} would take the pod past files.maxBytes, which is {most}"));
        }
        let (most, all) = self.of_job.map(|(most, others)| (most, others.and(pods)))?;
        if all.files > MOST_FILES_OF_A_JOB {
            return Some(format!("a job may keep {MOST_FILES_OF_A_JOB} files"));
        }
        (all.bytes > most.0).then(|| format!("{size} would take the job past the operator's limit, which is {most}"))
    }
}

/// `folder_of` gives the start of the names of a container's files.
pub fn choose(listings: Vec<Listing>, room: FileRoom, folder_of: impl Fn(&str) -> String) -> Choice {
    let (mut choice, mut kept) = (Choice::default(), Amount::default());
    for Listing { container, entries, has_more } in listings {
        let folder = folder_of(&container);
        if has_more {
            choice.problems.push(problem(&format!("{folder}..."), "the folder has too many entries to list them all"));
        }
        for (path, size) in entries {
            let name = format!("{folder}{}", String::from_utf8_lossy(&path));
            let is_new = choice.files.iter().all(|it| it.name != name);
            let fit = match (String::from_utf8(path).ok().filter(|_| is_fit_name(&name) && is_new), size) {
                (None, _) => {
                    Err(format!("a name must be UTF-8, of {LONGEST_NAME} bytes at most, with no control character"))
                }
                (_, None) => Err("it is not a regular file that can be read".into()),
                (Some(path), Some(bytes)) => room.refuses(kept, bytes).map_or(Ok((path, bytes)), Err),
            };
            match fit {
                Ok((path, bytes)) => {
                    kept = kept.and(Amount::of([bytes]));
                    choice.files.push(Chosen { container: container.clone(), path, name, bytes });
                }
                Err(why) => choice.problems.push(problem(&name, &why)),
            }
        }
        choice.containers.push(container);
    }
    choice
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(entries: &[(&[u8], Option<u64>)], of_job: Option<(Size, Amount)>) -> (String, Vec<String>) {
        let entries = entries.iter().map(|(path, size)| (path.to_vec(), *size)).collect();
        let room = FileRoom { of_pod: Files { max_bytes: Some(Size(100)) }, of_job };
        let choice = choose(vec![Listing { entries, ..Listing::default() }], room, |_| String::new());
        (Vec::from_iter(choice.files.iter().map(|it| &*it.name)).join(" "), choice.problems)
    }

    #[test]
    fn what_fits_is_kept_and_the_rest_is_named() {
        let files: [(&[u8], _); 4] = [(b"a", Some(60)), (b"b", Some(41)), (b"c", Some(40)), (b"d", Some(u64::MAX))];
        let (kept, problems) = chosen(&files, None);
        assert_eq!((&*kept, &*problems[0]), ("a c", "b (41 B would take the pod past files.maxBytes, which is 100)"));
        let (kept, problems) = chosen(&files, Some((Size(1000), Amount::of([950]))));
        assert_eq!(
            (&*kept, &*problems[0]),
            ("b", "a (60 B would take the job past the operator's limit, which is 1000)")
        );
    }

    #[test]
    fn no_name_that_a_pod_makes_up_is_kept() {
        let names: [&[u8]; 6] = [b"a", b"a", b"../b", b"/c", b"d\xff", b"e\n"];
        let (kept, problems) = chosen(&names.map(|name| (name, Some(1))), None);
        assert_eq!((&*kept, problems.len()), ("a", 5));
    }

    #[test]
    fn the_number_of_files_is_limited_for_a_pod_and_for_a_job() {
        let names = Vec::from_iter((0..150).map(|number| number.to_string()));
        let files = Vec::from_iter(names.iter().map(|name| (name.as_bytes(), Some(0))));
        assert_eq!(chosen(&files, None).1.len(), 50);
        assert_eq!(chosen(&files, Some((Size(1), Amount::of([0; MOST_FILES_OF_A_JOB - 2])))).0, "0 1");
    }
}
