//! A mistake on the command line is refused before any cluster is asked.

use std::process::{Command, Stdio};

#[test]
fn a_mistake_exits_with_2_and_names_its_cause() {
    for (words, cause) in [
        ("run -l app=web --detach --diff -- true", "--diff"),
        ("run -l app=web", "no command"),
        ("run -l app=web ps", "after --"),
        ("run -- true", "--selector"),
        ("run -l app=web --parallelism=-1 -- true", "--parallelism"),
        ("run -l app=web --deadline soon -- true", "--deadline"),
        ("run -l app=web --deadline 1h30 -- true", "ambiguous"),
        ("run -l app=web --ttl 1M -- true", "ambiguous"),
        ("run -l app=web --profile restricted --run-as-user 0 -- true", "forbids root"),
        ("run -l app=web -i -- cat", "exec -i"),
        ("run -f job.yaml -l app=web", "cannot be used with"),
        ("run -f - --script -", "but not both"),
        ("wait job --timeout 1h30", "ambiguous"),
        ("logs ../pods", "lower-case"),
        ("exec -l app=web", "no command"),
        ("exec -l app=web -it -- sh", "kubectl ejob shell"),
        ("exec -l app=web -f -- tail", "--follow"),
        ("exec -l app=web -i --script -", "but not both"),
        ("exec -l app=web --script /absent.sh", "/absent.sh"),
        ("exec -l app=web --profile general -- true", "needs --image"),
        ("exec -l app=web --parallelism 0 -- true", "never enter"),
        ("exec -l app=web --recipe disk --env A=b", "--env cannot go with a recipe"),
        ("exec -l app=web --env a.b=1 --sh env --parallelism 0", "most shells drop a variable named a.b"),
        ("exec -l app=web --sh du\t$TARGET_ROOT --parallelism 0", "with a slash"),
        ("exec -l app=web --repeat 0 -- true", "--repeat"),
        ("exec -l app=web --repeat 2 -i -- cat", "cannot be used with"),
        ("exec -l app=web --every 1s -- true", "--repeat"),
        ("exec -l app=web --repeat 2 --every 0 -- true", "more than 0"),
        ("exec -l app=web --repeat 2 -o flamegraph -- true", "cannot be used with --repeat"),
        ("exec -l app=web --diff -o json -- true", "except with -o flamegraph"),
        ("shell -l app=web -o flamegraph", "flamegraph"),
        ("cp /tmp/dump out", "no pods are chosen"),
        ("cp -l app=web /tmp/dump", "and where to"),
        ("cp deploy/web /tmp/a.xml /tmp/b.xml out", "quote a pattern"),
        ("cp -l app=web /tmp/a.xml /tmp/b.xml out", "quote a pattern"),
        ("cp sts/db -n shop --image i dump out", "from its root"),
        ("put deploy/web /absent /tmp/f", "/absent: No such file"),
        ("put deploy/web /etc /tmp/f", "put takes one file"),
        ("put deploy/web /dev/zero /tmp/f", "larger than 64 MiB"),
        ("put deploy/web - /tmp/f", "the input is empty"),
        ("put deploy/web - /tmp/", "give the file's name too"),
    ] {
        let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-ejob"));
        // With no kubectl and no kubeconfig, an attempt to connect fails with another message.
        plugin.env_clear().env("PATH", "/absent").env("KUBECONFIG", "/absent").stdin(Stdio::null());
        let ended = plugin.args(words.split(' ')).output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);
        assert!(
            ended.status.code() == Some(2) && said.contains(cause) && ended.stdout.is_empty(),
            "{words}: {ended:?}"
        );
    }
}
