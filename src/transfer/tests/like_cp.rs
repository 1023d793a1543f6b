//! Generated trees, each copied by us through a stream that breaks, and by `cp -a`.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::Path,
    time::{Duration, SystemTime},
};

use fastrand::Rng;

use super::container::{in_each_container, summary};

const PIECES: [&[u8]; 22] = [
    b"a",
    b"log",
    b".",
    b"..",
    b" ",
    b"\n",
    b"'",
    b"\"",
    b"\\",
    b"*",
    b"?",
    b"[!.]",
    b"-",
    b"$(x)",
    b"`",
    b"%s",
    b"\xc3\xa9",
    b"\xff",
    b"\x01",
    b"\x81",
    b".partial",
    b"!",
];

fn name(rng: &mut Rng) -> Vec<u8> {
    let mut name = Vec::from_iter((0..rng.usize(1..5)).flat_map(|_| PIECES[rng.usize(..PIECES.len())]).copied());
    if rng.u8(..12) == 0 {
        name.resize(rng.usize(250..=255), b'x');
    }
    name
}

/// Returns how many files it has made.
fn fill(folder: &Path, depth: usize, rng: &mut Rng) -> u64 {
    let mut files = 0;
    for _ in 0..rng.usize(if depth == 0 { 4..14 } else { 0..7 }) {
        let path = folder.join(OsStr::from_bytes(&name(rng)));
        if path.symlink_metadata().is_ok() {
            continue;
        }
        let mode = match rng.u8(..10) {
            0 => {
                let up = "../".repeat(rng.usize(..=depth));
                symlink(format!("{}{up}{}", ["", "./"][rng.usize(..2)], ["a", "d/", "a/b\n"][rng.usize(..3)]), &path)
                    .unwrap();
                continue;
            }
            1..=3 if depth < 3 => {
                fs::create_dir(&path).unwrap();
                files += fill(&path, depth + 1, rng);
                [0o755, 0o700, 0o500, 0o750][rng.usize(..4)]
            }
            _ => {
                let size = if rng.u8(..12) == 0 {
                    (rng.usize(1..4) << 20) + rng.usize(..3) - 1
                } else {
                    rng.usize(..3) * rng.usize(..9000)
                };
                let mut content = vec![0; size];
                let data = rng.usize(..=size)..if rng.bool() { size } else { rng.usize(..=size) };
                rng.fill(content.get_mut(data).unwrap_or_default());
                fs::write(&path, content).unwrap();
                files += 1;
                [0o644, 0o600, 0o400, 0o755][rng.usize(..4)]
            }
        };
        let time = SystemTime::UNIX_EPOCH + Duration::new(rng.u64(..2_000_000_000), rng.u32(..1_000_000_000));
        File::open(&path).unwrap().set_modified(time).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
    }
    files
}

#[test]
fn a_tree_arrives_as_cp_copies_it_however_often_the_stream_breaks() {
    let seeds = std::env::var("EJOB_SEEDS").map_or(12, |seeds| seeds.parse().unwrap());
    in_each_container(|container| {
        for seed in 0..seeds {
            let mut rng = Rng::with_seed(seed);
            container.sh(r#"chmod -R u+w . ../out; rm -rf tree cp "$OUT"; mkdir tree cp"#);
            let files = fill(&container.files().join("tree"), 0, &mut rng);
            container.prepare("cp -a tree cp");
            let findings = container.fetch_while("tree", |_| seed % 2 == 0 || rng.u8(..30) > 0).unwrap();
            assert_eq!(summary(&findings), files.to_string(), "seed {seed}");
            // We keep no link's time. The umask must leave the modes of `fill`, as the usual 022 and 002 do.
            let describe = |folder: &str| {
                let facts = r"\( -type l -printf '%p %l\0' -o -printf '%p %y %m %T@\0' \)";
                container.sh(&format!("cd {folder}; find tree {facts} | sort -z"))
            };
            container.sh(r#"diff -r --no-dereference cp/tree "$OUT/tree""#);
            assert_eq!(describe("\"$OUT\""), describe("cp"), "seed {seed}");
        }
    });
}
