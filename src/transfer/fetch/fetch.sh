# shellcheck shell=sh
# shellcheck disable=SC2154 # paths.sh comes before this.
# What a copy asks of the container. All of it only reads.
set +aefu

# Prints a name and a path for each file or folder that the user means, each ended by NUL. That is the path $1 if it is there,
# with an empty name. Otherwise it is what matches the pattern $3 in the folder $2, if there is a pattern.
find_sources() {
  need stat cat head || return
  sees_the_app || return 126
  resolve "$1" || return
  if [ -e "$path" ]; then
    printf '\0%s\0' "$path"
  elif [ "$#" = 3 ]; then
    match "$2" "$3/" '' '' ''
  elif [ -L "$path" ]; then
    echo 'It is a link that leads nowhere' >&2
    return 1
  else
    stat -L "$path"
  fi
}
# $1 is the app's path so far, $2 the rest of the pattern, $3 the name so far, and $4 the path for this shell before its
# last link is followed. $5 is not empty if the shell has just seen that name in its folder. A link that leads nowhere is
# printed with an empty path. A folder that cannot be searched goes to standard error.
match() {
  if ! resolve "$1" 2>/dev/null || [ ! -e "$path" ]; then
    if [ -L "$4" ]; then
      printf '%s\0\0' "${3#/}"
    elif [ -n "$5" ]; then
      # It has gone meanwhile, which the copy will say.
      if [ -n "$2" ]; then printf '%s\0' "$1" >&2; else printf '%s\0%s\0' "${3#/}" "$4"; fi
    fi
    return 0
  fi
  [ -n "$2" ] || { printf '%s\0%s\0' "${3#/}" "$path"; return; }
  [ -d "$path" ] || return 0
  case ${2%%/*} in *[*?[]*) can_list "$path" ;; *) [ -e "$path/." ] ;; esac || { printf '%s\0' "$1" >&2; return 0; }
  # shellcheck disable=SC2231 # It is a pattern.
  for found in "$path"/${2%%/*}; do
    name=${found##*/}
    case $name in . | ..) continue ;; "${2%%/*}") seen= ;; *) seen=1 ;; esac
    match "$1/$name" "${2#*/}" "$3/$name" "$found" "$seen"
  done
}
# A pattern matches nothing in a folder that cannot be read, and says nothing. "test -r" takes root for all-powerful.
can_list() { true <"$1/."; } 2>/dev/null

# Prints the lines of /proc/PID/maps for files that a process may be changing through memory.
mapped_files() {
  if command -v grep >/dev/null; then grep -h ' rw.s ' /proc/[0-9]*/maps; else cat /proc/[0-9]*/maps; fi
}

# Prints the paths in each folder, each ended by NUL. An empty one ends a folder, and .. says that not all could be read.
names_in() {
  for folder; do
    if can_list "$folder"; then printf '%s\0' "$folder"/* "$folder"/.[!.]* "$folder"/..?* ''; else printf '..\0\0'; fi
  done
}
# The same for one large folder. A shell would hold all its names in the app's memory, and find does not.
many_names_in() {
  command -v find >/dev/null || { names_in "$1"; return; }
  find "$1/." -mindepth 1 -maxdepth 1 -print0 2>/dev/null || printf '..\0'
  printf '\0'
}

# stamp.rs reads this. No path has two slashes in a row, so those end one.
stamps() { stat -c '%f %s %b %i %Y %Z %y %z %n//' "$@" 2>/dev/null; }
# A new process's folder in /proc is stamped with the present time, by the clock that stamps files.
time_and_stamps() { stamps /proc/self/. "$@"; }
time_and_followed_stamps() { stamps -L /proc/self/. "$@"; }

link_targets() {
  need readlink || return
  for link; do readlink "$link"; printf '\0'; done
}

# Prints the files one after another, up to $1 bytes in all. Standard error then has their stamps.
contents() {
  most=$1
  shift
  { cat "$@" 2>/dev/null || echo unread >&2; } | head -c "$most" || echo unread >&2
  stamps -L "$@" >&2
}

# The functions below work on the open file, whatever becomes of its name.
# Prints the number of blocks of the file's file system, the time, and the file's stamp.
open_file() {
  [ -f "$1" ] || { stat -L "$1" >/dev/null && echo 'It is no longer a regular file' >&2; return 1; }
  true <"$1" || return
  exec 3<"$1"
  stat -f -c %b /proc/self/fd/3 || echo unknown
  time_and_followed_stamps /proc/self/fd/3
}
stamp_file() { stamps -L /proc/self/fd/3; }
read_bytes() { head -c "$1" /proc/self/fd/3; }
# Prints $2 blocks of $3 bytes, from block number $1.
read_blocks() { need dd && dd if=/proc/self/fd/3 skip="$1" count="$2" bs="$3"; }
checksum() { need sha256sum && read_bytes "$1" | sha256sum; }
