//! Makes environments and shell commands from a seed. What they print depends on nothing that differs between two runs.

use fastrand::Rng;

/// `EJOB_SEEDS` sets how many there are.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("EJOB_SEEDS").map_or(60, |count| count.parse().unwrap())
}

/// Each prints something that a process inherits.
pub const PROBES: [&[&str]; 6] = [
    &["env", "-0"],
    &["pwd", "-P"],
    &["grep", "-E", "^(Umask|SigBlk|SigIgn):", "/proc/self/status"],
    &["ls", "/proc/self/fd"],
    &["cat"],
    &["printf", "[%s]", "", " a  b ", "'\"\\", "*", "$HOME", "\n", "-n", "é"],
];

const NAMES: [&str; 16] = [
    "cluster.name",
    "my-flag",
    "1st",
    "a b",
    "-x",
    "é",
    "HOME",
    "LANG",
    "PWD",
    "OLDPWD",
    "SHLVL",
    "IFS",
    "PS1",
    "OPTIND",
    "_",
    "PPID",
];
const VALUES: [&str; 9] = ["", "3", "/tmp", "a=b", " two  words ", "'\"$(id)`\\", "*", "line\n\nx.y=1\n", "é\t"];

const SIMPLE: &[&str] = &[
    "true",
    "false",
    "echo out",
    "echo err >&2",
    "printf 'no newline'",
    "echo \"status $?\"",
    "echo \"${a-unset} $# ${1-none}\"",
    "a=\"${a-}'x\\\\\"",
    "export a",
    "unset a",
    "set -- 'p q' r",
    "set --",
    "IFS=:",
    "unset IFS",
    "cd sub 2>/dev/null",
    "cd /nope 2>/dev/null",
    "echo \"${PWD##*/}\"",
    "umask 027",
    "umask",
    "set -e",
    "set +e",
    "set -u",
    "set -a",
    "set +a",
    "set -f",
    "echo /de[v]",
    "echo \"$-\" | tr -cd aefu",
    "f",
    "f x y",
    "sh -c 'exit 3'",
    "trap 'echo caught' USR1",
    "trap '' HUP",
    "trap - HUP",
    "/bin/grep -E '^Sig(Blk|Ign):' /proc/self/status",
    "/bin/ls /proc/self/fd",
    "/usr/bin/env | grep -i '^a=\\|ejob'",
    "exec 3>/dev/null",
    "exec 9>/dev/null",
    "exec 9>&-",
    "exec 2>&1",
    "exec >/dev/null",
    "{ echo from the background & wait \"$!\"; }",
    "{ (exit 5) & wait \"$!\"; }",
    "cat <<END\n${a-} 'here' \\$a\nEND\n:",
    "cat <<'END'\n$a \\\nEND\n:",
    "(trap 'echo leaving' EXIT; exit 6)",
    "(: \"${nope?}\"; echo not reached) 2>/dev/null",
    "(: $((1 / 0))) 2>/dev/null",
    "(eval fi) 2>/dev/null",
    "no-such-program 2>/dev/null",
    "yes | head -n 1",
    "sh -c 'exit 4' | true",
    "true | sh -c 'exit 5'",
];

/// These end a shell that is not interactive, or its whole process group.
const ENDINGS: [&str; 8] = [
    "exit 7",
    "echo ${nope?}",
    "echo $((1 / 0))",
    "fi",
    "kill -TERM $$",
    "kill -KILL $$",
    "trap 'kill 0' EXIT",
    "trap 'echo last; exit 4' EXIT",
];

pub fn variables(rng: &mut Rng) -> Vec<String> {
    let names = Vec::from_iter(NAMES.into_iter().filter(|_| rng.u8(..3) == 0));
    // A shell complains of a number or a locale that is none.
    let value = |name, rng: &mut Rng| match name {
        "OPTIND" | "SHLVL" => "3",
        "LANG" => "C.UTF-8",
        _ => VALUES[rng.usize(..VALUES.len())],
    };
    names.into_iter().map(|name| format!("{name}={}", value(name, rng))).collect()
}

pub fn input(rng: &mut Rng) -> String {
    "a line\0\x1f\n".repeat([0, 0, 1, 30_000][rng.usize(..4)])
}

/// The first defines the function that others call.
pub fn lines(rng: &mut Rng, count: usize) -> Vec<String> {
    let first =
        "f() { echo \"in f $#\"; false; echo on; return 2; }; trap 'echo caught' USR2; kill -USR2 $$".to_owned();
    [first].into_iter().chain((0..count).map(|_| command(rng, 2))).collect()
}

pub fn script(rng: &mut Rng) -> String {
    let mut lines = lines(rng, 5);
    if rng.bool() {
        lines.insert(rng.usize(3..6), ENDINGS[rng.usize(..ENDINGS.len())].into());
    }
    lines.join("\n")
}

fn command(rng: &mut Rng, depth: u32) -> String {
    if depth == 0 || rng.bool() {
        return SIMPLE[rng.usize(..SIMPLE.len())].into();
    }
    let [one, two] = [(); 2].map(|()| command(rng, depth - 1));
    match rng.u8(..10) {
        0 => format!("{one}; {two}"),
        1 => format!("{one} && {two}"),
        2 => format!("{one} || {two}"),
        3 => format!("( {one}; {two} )"),
        4 => format!("(set -e; {one}; {two}; echo end)"),
        5 => format!("for n in 1 2; do {one}\n{two}; done"),
        6 => format!("if {one}; then {two}; fi"),
        7 => format!("{{ g{depth}() {{ {one}; {two}; }}; g{depth} z; }}"),
        8 => format!("echo \"[$( {one} )]\""),
        _ => format!("! {{ {one}; }} 2>&1 | cat"),
    }
}
