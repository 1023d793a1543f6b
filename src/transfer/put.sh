# shellcheck shell=sh
# shellcheck disable=SC2154 # paths.sh comes before this.
# Makes standard input the file $2 in the app's folder $1, by a rename, and prints "created", "changed" or "unchanged".
# The input has $3 bytes and the SHA-256 $4. A new file gets the mode $5. $6 is the name that it has until it is whole;
# without that, nothing is written. A refusal is its reason and its message on standard error, and the exit code 1.
folder=$1 name=$2 size=$3 sum=$4 mode=$5 new=${6-} shown=${1%/.}/$2 owner=''
refuse() { printf '%s %s\n' "$1" "$2" >&2; exit 1; }

# Sets $mount to the ID of the mount that this shell's descriptor $1 is on.
find_mount() {
  mount=
  while IFS=' 	' read -r key value; do
    [ "$key" != mnt_id: ] || mount=$value
  done <"/proc/$$/fdinfo/$1"
}
refuse_if_read_only() {
  process=${root:-/proc/$$/root} place=
  while IFS=' ' read -r id _ _ _ at options _; do
    case $id:$options, in "$folder_mount":ro,*) place=$at ;; esac
  done <"${process%/root}/mountinfo"
  [ -n "$place" ] || return 0
  [ "$place" != / ] || refuse ReadOnly "$shown is on the container's root file system, which is read-only"
  # The kubelet keeps the files of such a volume behind this link.
  [ ! -L "$root$place/..data" ] ||
    refuse ReadOnly "$shown is on the volume of a ConfigMap, a Secret or the like: change that object instead"
  refuse ReadOnly "$shown is on the volume at $place, which is mounted read-only"
}
# Whether a new file in the folder could get the user $1 and the group $2. The lowest bit of the capabilities is CHOWN.
may_give() {
  while IFS=' 	' read -r key first rest; do
    case $key in Uid:) user=$first ;; Gid:) groups=$first ;; Groups:) groups="$groups $first $rest" ;; CapEff:) caps=0x$first ;; esac
  done <"/proc/$$/status"
  [ "$((caps & 1))" = 0 ] || return 0
  [ ! -g "$path/." ] || groups="$groups $(stat -c %g "$path/.")"
  case "$user: $groups " in "$1":*" $2 "*) return 0 ;; esac
  return 1
}
# $1 is a program's message, which ends in the system's words for the cause.
refuse_for() {
  refuse_if_read_only
  case $1 in *'No space left'* | *uota\ exceeded*) refuse DiskFull "there is no room for a second copy of $shown" ;; esac
  refuse NotWritten "cannot write a new file in ${shown%/*}/: ${1##*: }"
}

need stat sha256sum cat chmod mv rm || exit
sees_the_app || exit 126
resolve "$folder" 2>/dev/null && [ -d "$path" ] || refuse NotFound "the container has no folder $folder that its user can reach"
file=$path/$name
{ true <"$path/."; } 2>/dev/null || refuse NotWritten "the container's user may not read the folder $folder"
exec 4<"$path/."
find_mount 4
folder_mount=$mount fate=created

if [ -L "$file" ]; then
  refuse_if_read_only
  refuse NotAFile "$shown is a link to $(readlink "$file" 2>/dev/null || echo another path): give the path of the file itself"
elif [ -d "$file" ]; then
  refuse NotAFile "$shown is a folder: to put the file into it, end the path with /"
elif [ -e "$file" ]; then
  [ -f "$file" ] || refuse NotAFile "$shown is a device, a pipe or a socket"
  { true <"$file"; } 2>/dev/null || refuse NotWritten "the container's user may not read $shown"
  exec 3<"$file"
  old=$(stat -L -c '%s %a %u:%g' /proc/self/fd/3) || exit
  [ "${old%% *}" != "$size" ] || [ "$(sha256sum <&3)" != "$sum  -" ] || { echo unchanged; exit; }
  mode=${old#* } owner=${old##* } fate=changed
  mode=${mode% *}
  # From a toolbox, a rename would even succeed, and take the mount away from the app.
  find_mount 3
  [ "$mount" = "$folder_mount" ] ||
    refuse ReadOnly "$shown is a mount of its own, as with the subPath of a ConfigMap or Secret, so no file can take its place"
else
  case $name in *[*?]*) refuse NotFound "there is no $shown, and put takes no pattern" ;; esac
fi

not_the_owner="$shown belongs to $owner, and the container's user cannot give a new file that owner"
if [ -z "$new" ]; then
  refuse_if_read_only
  [ -w "$path" ] || refuse_for 'Permission denied'
  [ -z "$owner" ] || may_give "${owner%:*}" "${owner#*:}" || refuse NotWritten "$not_the_owner"
  echo "$fate"
  exit
fi

new=$path/$new
trap 'rm -f "$new" 2>/dev/null' EXIT
trap 'exit 143' HUP INT PIPE TERM
umask 077
said=$({ cat >"$new"; } 2>&1) || refuse_for "$said"
made=$(stat -c '%s %u:%g' "$new")
[ "${made% *}" = "$size" ] || refuse NotWritten "only ${made% *} of the file's $size bytes arrived"
# Only its owner may set a file's mode, and a change of owner takes the setuid bit off.
said=$(chmod "$mode" "$new" 2>&1) || refuse_for "$said"
if [ -n "$owner" ] && [ "$owner" != "${made#* }" ]; then
  need chown || exit
  chown "$owner" "$new" 2>/dev/null || refuse NotWritten "$not_the_owner"
  [ "${#mode}" -lt 4 ] || said=$(chmod "$mode" "$new" 2>&1) || refuse_for "$said"
fi
said=$(mv -f "$new" "$file" 2>&1) || refuse NotWritten "cannot replace $shown: ${said##*: }"
trap - EXIT
echo "$fate"
