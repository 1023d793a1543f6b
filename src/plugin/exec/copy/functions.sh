# shellcheck shell=sh
# What a copy asks of the pod.

# Sets ejob_path to the path $2 under the root $1. The kernel would take a link that begins with a slash from our own
# root, so under another one each link is followed here.
ejob_find() {
  for ejob_tool in find stat dd head readlink sha256sum; do
    command -v "$ejob_tool" >/dev/null || { echo "$ejob_tool" >&2; return 127; }
  done
  case $2 in /*) ejob_path=$2 ;; *) ejob_path=./$2 ;; esac
  [ -n "$1" ] || { [ -e "$ejob_path" ]; return; }
  ejob_path='' ejob_rest=$2/ ejob_hops=0
  while [ -n "$ejob_rest" ]; do
    ejob_name=${ejob_rest%%/*} ejob_rest=${ejob_rest#*/}
    case $ejob_name in '' | .) continue ;; ..) ejob_path=${ejob_path%/*}; continue ;; esac
    [ -L "$1$ejob_path/$ejob_name" ] || { ejob_path=$ejob_path/$ejob_name; continue; }
    ejob_name=$(readlink "$1$ejob_path/$ejob_name") && [ "$((ejob_hops += 1))" -le 40 ] || return 1
    case $ejob_name in /*) ejob_path= ;; esac
    ejob_rest=$ejob_name/$ejob_rest
  done
  ejob_path=$1$ejob_path
  [ -e "$ejob_path" ]
}
# Prints each entry's mode, size, time and name. No name has two slashes in a row, so those end it.
ejob_list() {
  if [ -d "$ejob_path" ]; then
    (cd "$ejob_path" && find . -exec stat -c '%f %s %Y %n//' {} +)
  else
    stat -L -c '%f %s %Y .//' "$ejob_path"
  fi
}
# Prints the file $1, of the size $2, from its MiB number $3. Its checksum is made meanwhile, and goes to standard error.
ejob_fetch() {
  [ -r "$1" ] || { echo 'it has gone, or cannot be read' >&2; return 1; }
  ejob_sum "$1" "$2" >&2 &
  ejob_read "$@"
  set -- "$?"
  wait "$!" && return "$1"
}
# A file of size 0 may be of the kind in /proc, and have more.
ejob_read() {
  if [ "$2" = 0 ]; then head -c 67108864 "$1"; else dd if="$1" bs=1048576 skip="$3" count="$((($2 + 1048575) / 1048576 - $3))" 2>/dev/null; fi
}
# Prints the checksum of the file's first $2 bytes, and then "grown" if it has more by now.
ejob_sum() {
  if [ "$2" = 0 ]; then head -c 67108864 "$1" | sha256sum; return; fi
  if [ "$(stat -L -c %s "$1")" -le "$2" ]; then
    ejob_name=$(sha256sum <"$1") || return
    [ "$(stat -L -c %s "$1")" -gt "$2" ] || { echo "$ejob_name"; return; }
  fi
  head -c "$2" "$1" | sha256sum && echo grown
}
