# shellcheck shell=sh
# Comes before wrapper.sh in a toolbox, and tells toolbox.sh that a command has come.
unset EJOB_TOOLBOX EJOB_IDLE EJOB_IDLE_WITH_POWER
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
# With --volumes-only there is no process to compare with, and the spec alone decides.
[ "$((ejob_bits & ~ejob_apps))" = 0 ] || [ "$TARGET_PID" = none ] || ejob_signal=USR2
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
