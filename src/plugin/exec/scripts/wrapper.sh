# shellcheck shell=sh
# shellcheck disable=SC2154 # signs.sh comes before this.
# Runs around every command. $0 names this run, for stop.sh. $1 is how many bytes of input the command gets, or "shell".
# The rest is the command.
ejob_input=$1
shift
unset EJOB_TOOLBOX
export EJOB_EXEC="$0"
if [ "$ejob_place" = toolbox ]; then
  # Whoever may exec in the pod can enter a toolbox, so it is told when it has more power than the app's first process:
  # as root, by a capability, or by lacking the app's seccomp filter or its bar on gaining privileges.
  ejob_power() {
    ejob_root=0 ejob_caps=0 ejob_bars=0
    while read -r ejob_line ejob_first ejob_second _; do
      case $ejob_line$ejob_first in
        Uid:*) ejob_root=$((ejob_second == 0)) ;;
        CapEff:*) ejob_caps=0x$ejob_first ;;
        NoNewPrivs:1) ejob_bars=$((ejob_bars | 1)) ;;
        Seccomp:[12]) ejob_bars=$((ejob_bars | 2)) ;;
      esac
    done 2>/dev/null <"/proc/$1/status"
    ejob_bits=$((ejob_caps << 3 | ejob_root << 2 | 3 - ejob_bars))
  }
  ejob_power "$TARGET_PID"
  ejob_apps=$ejob_bits ejob_signal=USR1
  ejob_power self
  [ "$((ejob_bits & ~ejob_apps))" = 0 ] || ejob_signal=USR2
  # A toolbox that is about to end has renamed itself. One that has not will see this process, and wait for it.
  ejob_open=
  for ejob_path in /proc/[0-9]*; do
    # shellcheck disable=SC3013
    [ "$ejob_path/ns/mnt" -ef /proc/self/ns/mnt ] || continue
    ejob_line=
    read -r ejob_line 2>/dev/null <"$ejob_path/cmdline"
    case $ejob_line in *ejob-toolbox-open) ;; *) continue ;; esac
    kill "-$ejob_signal" "${ejob_path##*/}" 2>/dev/null && ejob_open=1
  done
  [ -n "$ejob_open" ] || { echo ejob: closing; exit; }
fi
[ "$ejob_input" = shell ] || command -v -- "$1" >/dev/null || { echo "ejob: missing $1"; exit; }
case $ejob_input in 0 | shell) ;; *) command -v head >/dev/null || { echo ejob: missing head; exit; } ;; esac
# The kernel is to kill the command for memory before the app. Where it would kill the app's whole container with the
# command, that would only make the app the first to go when the node is short.
ejob_line=0
[ "$ejob_place" = toolbox ] || [ ! -e /sys/fs/cgroup/cgroup.controllers ] || { ejob_line=1; read -r ejob_line </sys/fs/cgroup/memory.oom.group; } 2>/dev/null
[ "$ejob_line" = 1 ] || { echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null
ejob_look
# Nothing runs until the plugin has answered this, so it is safe to try again until then. The answer is the mark that
# ends the output, which the command cannot know.
echo ejob: ready
read -r ejob_mark || exit
case $ejob_input in
  shell) exec sh -s "$0" ;;
  0) (exec "$@") </dev/null ;;
  *) head -c "$ejob_input" | (exec "$@") ;;
esac
ejob_code=$?
ejob_look
printf '\037%s %d%s\n' "$ejob_mark" "$ejob_code" "$ejob_signs"
printf '\037%s %d\n' "$ejob_mark" "$ejob_code" >&2
# The runtime drops what it has not yet sent when this process ends, so it waits until the plugin has had it all.
# Input that the command has left unread comes first.
[ "$ejob_input" = 0 ] || head -c "$ejob_input" >/dev/null
read -r ejob_line
