# shellcheck shell=sh
# Prints the user and the group of the process $1.
while read -r field _ effective _; do
  case $field in Uid:) user=$effective ;; Gid:) group=$effective ;; esac
done <"/proc/$1/status" && echo "$user $group"
