# shellcheck shell=sh
# Ends kubectl and removes its folder, the first argument, when standard input ends. The plugin holds that open, so it
# ends however the plugin does. Each line on it is the PID of the kubectl that runs now.
trap '' INT HUP TERM
pid=
while read -r line; do pid=$line; done
# With its children, as a login may still be waiting on the terminal.
end() {
  # shellcheck disable=SC2046
  set -- "$1" $(cat /proc/"$1"/task/*/children || pgrep -P "$1")
  kill "$1"
  shift
  for child; do end "$child"; done
}
[ -z "$pid" ] || end "$pid"
rm -rf -- "$1"
