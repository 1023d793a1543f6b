# shellcheck shell=sh
# shellcheck disable=SC2154,SC2034 # The script that comes after this shares its variables.
# What fetch.sh and put.sh share. $root is the app's root as a toolbox sees it, and empty in the app's own container.
export LC_ALL=C TZ=UTC0
IFS=
# bash takes functions from the environment.
unset -f cat chmod chown dd find grep head mv readlink rm sha256sum stat
# bash takes these options from the container's BASHOPTS.
# shellcheck disable=SC3044
[ -z "${BASH_VERSION-}" ] || shopt -u dotglob extglob failglob nocaseglob nullglob

# Fails with 127, and names the first of these programs that the container lacks.
need() {
  for tool; do
    command -v "$tool" >/dev/null || { echo "$tool" >&2; return 127; }
  done
}
# A toolbox may look below the app's root only if it has the app's user and capabilities, or SYS_PTRACE.
sees_the_app() { [ -d "$root/." ]; }
# Sets $path to where the app's path $1 is for this shell. The kernel would take a link that begins with a slash from our
# own root, so below another root each link is followed here.
resolve() {
  path=$1
  [ -n "$root" ] || return 0
  path='' rest=$1/ hops=0
  while [ -n "$rest" ]; do
    part=${rest%%/*} rest=${rest#*/}
    case $part in '' | .) continue ;; ..) path=${path%/*}; continue ;; esac
    [ "$path/$part" != /proc/self ] || part=$TARGET_PID
    [ -L "$root$path/$part" ] || { path=$path/$part; continue; }
    part=$(readlink "$root$path/$part") || return
    [ "$((hops += 1))" -le 40 ] || { echo 'Too many levels of symbolic links' >&2; return 1; }
    case $part in /*) path= ;; esac
    rest=$part/$rest
  done
  path=$root$path
}
