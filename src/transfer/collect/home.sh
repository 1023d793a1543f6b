# shellcheck shell=sh
# shellcheck disable=SC2154 # fetch.sh and the planner's files-home.sh come before this.
# What a collector asks of the container. keep-files.sh is the other side of the files "pid" and "ended".
ejob_home=
has_a_keeper() { [ -s "$ejob_home/pid" ]; }
find_home() { [ -n "$ejob_home" ] || ejob_settle_home "$1" has_a_keeper; }
signal_keeper() { find_home "$1" && read -r pid <"$ejob_home/pid" && kill "-$2" "$pid"; }

# Lists the files once the command has ended, and fails with 4 if it has not within $2 fifths of a second.
await_files() {
  left=$2
  until find_home "$1" && [ -e "$ejob_home/ended" ]; do
    [ "$((left -= 1))" -gt 0 ] || return 4
    sleep 0.2 2>/dev/null || { sleep 1; left=$((left - 4)); }
  done
  signal_keeper "$1" USR2 || return 1
  list_files
  code=$?
  # Another collector may have released the container meanwhile, so that some files were gone.
  [ -e "$ejob_home/ended" ] || return 4
  return "$code"
}

# For exec, where this shell is the keeper. The folder goes when it does.
own_home() {
  need dd mkdir rm stat || return
  ejob_settle_home "$1" ejob_make_home || return
  trap remove_home EXIT
  trap exit HUP INT PIPE TERM
  printf %s "$ejob_home/files"
}
remove_home() { rm -rf "$ejob_home"; }

# Prints a path and a size for each entry, each ended by NUL. What is not a regular file has no size. Fails with 3 if there are
# too many.
list_files() {
  seen=0
  [ ! -e "$ejob_home/files" ] || list_folder "$ejob_home/files"
}
list_folder() {
  can_list "$1" || { printf '%s\0\0' "${1#"$ejob_home/files/"}"; return; }
  for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    [ -e "$entry" ] || [ -L "$entry" ] || continue
    [ "$((seen += 1))" -le 1000 ] || return 3
    if [ -d "$entry" ] && [ ! -L "$entry" ] && [ "${#entry}" -lt 400 ]; then
      list_folder "$entry" || return
    else
      printf '%s\0%s\0' "${entry#"$ejob_home/files/"}" "$([ -f "$entry" ] && stat -L -c %s "$entry")"
    fi
  done
}
open_own_file() { open_file "$ejob_home/files/$1"; }
