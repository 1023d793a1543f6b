# shellcheck shell=sh
# A toolbox's own process. It ends after $EJOB_IDLE seconds without a command, and never under one. Each command sends
# it USR1 as it starts, since a quick one would not be seen. If the toolbox has more power than the app, the command
# sends USR2, and $EJOB_IDLE_WITH_POWER counts.
command -v sleep >/dev/null || { echo 'the image has no sleep' >/dev/termination-log; exit 127; }
# shellcheck disable=SC2016
is_busy='for path in /proc/[0-9]*; do [ "$path/ns/mnt" -ef /proc/self/ns/mnt ] || continue; while read -r line || [ -n "$line" ]; do case $line in *ejob-"exec"-*) exit 0 ;; esac; line=; done 2>/dev/null <"$path/cmdline"; done; exit 1'
# Its first command may be a while in coming.
quiet=0 limit=$((EJOB_IDLE_WITH_POWER < 60 ? 60 : EJOB_IDLE_WITH_POWER))
trap 'quiet=0 limit=$EJOB_IDLE' USR1
trap 'quiet=0 limit=$EJOB_IDLE_WITH_POWER' USR2
# With no target it is the first process of a PID namespace, which gets only the signals that it has a trap for.
trap 'exit 143' TERM
while [ "$quiet" -le "$limit" ]; do
  pause=$((limit <= 60 ? 1 : 5))
  sleep "$pause"
  quiet=$((quiet + pause))
  if (eval "$is_busy"); then quiet=0; fi
done
# Under another name it takes no new command. One that came in the last moment is waited for.
trap '' USR1 USR2
exec sh -c "while ($is_busy); do sleep 1; done"
