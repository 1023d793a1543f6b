# shellcheck shell=sh
# shellcheck disable=SC2154 # mod.rs puts other scripts, and the variables that are named here, before this.
# Runs around every command, which is its arguments. $ejob_input is how many bytes of input the command gets, or "shell"
# for a held shell. $ejob_limit marks the command's processes, and ejob_abandon runs stop.sh. $ejob_is_ours is true
# for the scripts of cp and put, which need neither the exact environment nor a guard on their input.
if [ "$ejob_input" = shell ]; then
  # With -s, busybox would take the end of a background job for the end of its input.
  case ${BASH_VERSION-} in
    '') set -- sh -i +m /dev/stdin "$@" ;;
    *) set -- sh --noediting --norc -i +m +H +o history -s "$@" ;;
  esac
fi
# In bash it is a timeout for read. start.sh has saved it for the command.
unset TMOUT
command -v -- "$1" >/dev/null || { echo "ejob: missing $1"; exit; }
case $ejob_input in 0 | shell) ;; *) command -v head >/dev/null || { echo ejob: missing head; exit; } ;; esac

# env gives the command the variables that start.sh has saved. It would take a program with = in its name for another.
ejob_restores=
[ -z "${ejob_pairs-}" ] || [ "${1#*=}" != "$1" ] || ejob_restores=1
# Those of --env come last, and so win.
[ -z "$ejob_variables" ] || [ -n "$ejob_restores" ] || { echo 'ejob: missing env, sort or tr, which --env needs'; exit; }
eval "set -- $ejob_variables \"\$@\""
while [ "${ejob_pairs-0}" -gt 0 ]; do
  [ -z "$ejob_restores" ] || eval "set -- \"\$ejob_pair_$ejob_pairs\" \"\$@\""
  unset "ejob_pair_$ejob_pairs"
  ejob_pairs=$((ejob_pairs - 1))
done
unset ejob_pairs
if [ -n "$ejob_restores" ]; then
  set -- env -u _ -u OLDPWD -u PWD -u SHLVL -- "$@"
elif ! "$ejob_is_ours"; then
  ejob_notes="$ejob_notes environment"
fi

# Every descendant inherits a limit, whatever it does to its session and its environment. Linux does not enforce the one on
# file locks, whose letter depends on the shell. Our own programs, such as head, get the command's number with a 0 after it.
# shellcheck disable=SC3045
ejob_set_limit() { ulimit -S -x "$1" || ulimit -S -w "$1"; } 2>/dev/null
ejob_set_limit "${ejob_limit}0"

# The kernel is to kill the command for memory before the app. Where it would kill the app's whole container with the
# command, that would only make the app the first to go when the node is short.
ejob_line=0
[ "$ejob_place" = toolbox ] || [ ! -e /sys/fs/cgroup/cgroup.controllers ] || { ejob_line=1; read -r ejob_line </sys/fs/cgroup/memory.oom.group; } 2>/dev/null
[ "$ejob_line" = 1 ] || { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
ejob_look

# Nothing runs until the plugin has answered this, so it is safe to try again until then. The answer is the mark that
# ends the output, which the command cannot know. What has come before on either stream, such as bash's complaint about a
# locale, is no part of the output.
echo ejob: ready >&2
echo "ejob: ready$ejob_notes"
read -r ejob_mark || exit
# What this shell says itself, such as "Terminated", is no part of the answer.
exec 6<&0 7>&1 8>&2 2>/dev/null

# Whether a process other than ours still has the output open, as tee has for a moment after "exec > >(tee log)".
# shellcheck disable=SC3013,SC2329 # ejob_while_within calls it.
ejob_another_may_print() {
  for ejob_path in /proc/[0-9]*; do
    [ "$ejob_path/fd/1" -ef /proc/self/fd/7 ] || [ "$ejob_path/fd/1" -ef /proc/self/fd/8 ] || continue
    [ "$ejob_path" = "/proc/$$" ] || [ "$ejob_path" -ef /proc/self ] || return 0
  done
  return 1
}
# Runs the command, and tells the watcher, whose PID is $1, when it has ended.
ejob_answer() {
  ejob_watcher=$1 ejob_sign=
  shift
  # A command may signal its whole process group, as "kill 0" does. A child does not inherit a handler.
  trap : HUP INT QUIT TERM USR1 USR2
  if [ "$ejob_input" = shell ]; then
    # prelude.sh opens the shell's output, once the shell has complained that it has no terminal.
    (ejob_set_limit "$ejob_limit"; exec "$@" 6<&- 7>&7 8>&8 >/dev/null)
    ejob_code=$? ejob_sign=' shell-ended'
  else
    (ejob_set_limit "$ejob_limit"; exec "$@" 2>&8 6<&- 7>&- 8>&-)
    ejob_code=$?
    ejob_while_within 1 ejob_another_may_print
  fi
  kill -USR1 "$ejob_watcher"
  ejob_trailer "$ejob_mark" '' "$ejob_code" "$ejob_sign"
}
# The plugin keeps standard input open until it has had all the output.
ejob_await_the_end_of_input() {
  case $ejob_input in 0 | shell) ;; *) head -c "$ejob_input" >/dev/null ;; esac
  while read -r ejob_line; do :; done
}
# Fails if not all of the input has come. The command's input then stays open until the command has been stopped, or
# "cat >new && mv new old" would take a part for the whole.
ejob_pass_input() {
  { ! "$ejob_is_ours" && command -v tee && command -v wc && [ -e /dev/fd/0 ]; } >/dev/null || { head -c "$ejob_input"; return; }
  { [ "$({ head -c "$ejob_input" | tee /dev/fd/3 >&4; } 3>&1 | wc -c)" -eq "$ejob_input" ]; } 4>&1
}
# read takes a byte at a time, which is slow for long lines.
ejob_pass_lines() {
  if command -v cat >/dev/null; then command cat; else while IFS= read -r ejob_line; do printf '%s\n' "$ejob_line"; done; fi
}
# Passes the input on. If that ends while the command runs, the plugin has gone. Nobody reads the output then, and the
# command would block for ever.
ejob_watch() {
  trap '' HUP INT QUIT TERM USR2
  # A shell may not run a trap until its read has returned, and that would take the line that asks for the next sample.
  [ "$ejob_input" = 0 ] || trap exit USR1
  [ "$ejob_input" = 0 ] || { read -r ejob_line _ </proc/self/stat; echo "$ejob_line"; }
  case $ejob_input in
    0) ;;
    shell) ejob_pass_lines ;;
    *) ejob_pass_input ;;
  esac && exec >/dev/null
  ejob_await_the_end_of_input
  # A shell that has no line to run ends by itself, and its background jobs go on.
  [ "$ejob_input" != shell ] || ejob_while_within 5 true
  trap '' USR1
  ejob_abandon
}

if [ "$ejob_input" = 0 ]; then
  while :; do
    trap - USR1
    # If it held the output open, the runtime would not report that this shell has been killed.
    { exec <&6 >/dev/null 7>&- 8>&-; ejob_watch; } &
    ejob_answer "$!" "$@" </dev/null
    wait "$!"
    # With --repeat, the plugin sends a line for each further sample.
    if ! "$ejob_repeats" || ! read -r ejob_line; then break; fi
    ejob_open_script_again
    ejob_look
  done
else
  trap : HUP INT QUIT TERM USR1 USR2
  ejob_watch | { read -r ejob_line && ejob_answer "$ejob_line" "$@"; }
fi
# The runtime drops what it has not yet sent when this process ends.
trap '' HUP INT QUIT TERM USR1 USR2
ejob_await_the_end_of_input
exit 0
