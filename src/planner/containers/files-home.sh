# shellcheck shell=sh
# A command's files are in $ejob_home/files. The home is in the container's writable layer: a volume may be the app's, or memory.
# Sets $ejob_home to the first such place of the name $1 for which the command $2 succeeds.
ejob_settle_home() {
  for ejob_home in "/var/tmp/$1" "/tmp/$1" "/$1"; do
    [ "$(stat -L -c %d "${ejob_home%/*}/" 2>/dev/null)" = "$(stat -c %d /)" ] && "$2" && return
  done
  ejob_home=
  return 1
}
# A command may change its user, as a recipe does that starts as root.
ejob_make_home() { mkdir -m 711 "$ejob_home" 2>/dev/null && mkdir -m 1777 "$ejob_home/files"; }
