# shellcheck shell=sh
# shellcheck disable=SC2154 # find-target.sh comes before this.
# Sets TARGET_PID and TARGET_ROOT in a job's container, then runs its command. The arguments are the target container's ID,
# the names of the variables that may refer to those two, and the command.
ejob_names=$2
shift 2
# Where the template refers to the two variables, the kubelet has put a placeholder for the PID.
ejob_fill() {
  ejob_text='' ejob_line=$1
  while :; do
    case $ejob_line in *"pid-of-$ejob_id"*) ;; *) break ;; esac
    ejob_text=$ejob_text${ejob_line%%"pid-of-$ejob_id"*}$ejob_pid ejob_line=${ejob_line#*"pid-of-$ejob_id"}
  done
  ejob_text=$ejob_text$ejob_line
}
for ejob_name in TARGET_PID TARGET_ROOT $ejob_names; do
  eval "ejob_fill \"\${$ejob_name}\""
  export "$ejob_name=$ejob_text"
done
for ejob_word; do
  shift
  ejob_fill "$ejob_word"
  set -- "$@" "$ejob_text"
done
exec "$@"
