is_jvm() {
  grep -qs '/libjvm\.so' "$1/maps" && return
  # A program that has file capabilities hides its maps even from its own user, but not its threads' names.
  [ ! -d "$1/root/." ] && [ "$(stat -c %u "$1" 2>/dev/null)" = "$(id -u)" ] && grep -qsx 'VM Thread' "$1"/task/*/comm
}
jvms=$(for process in $processes; do ! is_jvm "$process" || echo "$process"; done)
if [ -z "$jvms" ] && [ -d "$TARGET_ROOT/." ]; then
  echo "no JVM runs in this container as the app's user" >&2
  exit 1
elif [ -z "$jvms" ]; then
  echo "no JVM can be seen: the app's files are closed even to its own user, as when its program has file capabilities." >&2
  echo "A copy of this recipe can look, if its securityContext has runAsUser: 0 and adds SYS_PTRACE." >&2
  exit 1
fi
# Sets pid, root and socket for the JVM whose folder in /proc is $1, or exits.
attach() {
  pid=${1##*/} root=$1/root
  # OpenJ9 would answer SIGQUIT with a javacore file in the app's folder.
  if grep -qs /libj9vm "$1/maps"; then
    echo "this JVM is OpenJ9, which this recipe cannot ask. If the app's image has jcmd, that can dump its threads:" >&2
    echo "kubectl exec POD -c CONTAINER -- jcmd $pid Thread.print" >&2
    exit 1
  fi
  [ -d "$root/." ] || root=$TARGET_ROOT
  if [ ! -d "$root/." ]; then
    echo "the JVM's files are closed even to its own user, as when java has file capabilities such as cap_net_bind_service." >&2
    echo "This makes it print its threads to its own log: kubectl exec POD -c CONTAINER -- sh -c 'kill -QUIT $pid'" >&2
    echo "From Java 11, a copy of this recipe can ask it too, if its securityContext has runAsUser: 0 and adds SYS_PTRACE." >&2
    exit 1
  fi
  socket=$root/tmp/.java_pid$pid
  [ ! -S "$socket" ] || return 0
  # A JVM opens it on SIGQUIT if it finds this file. That signal would end one that does not catch it.
  request=$root/tmp/.attach_pid$pid
  trap 'rm -f "$request"; exit 143' TERM
  grep -q '^SigCgt:.*[4567cdef]$' "$1/status" && touch "$request" && kill -QUIT "$pid" &&
    for _ in $(seq 100); do [ -S "$socket" ] || sleep 0.1; done
  rm -f "$request"
  trap - TERM
  [ -S "$socket" ] || { echo "the JVM takes no requests: it is starting, its /tmp is read-only, or they are turned off" >&2; exit 1; }
}
