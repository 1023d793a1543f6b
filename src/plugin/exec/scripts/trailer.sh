# shellcheck shell=sh
# shellcheck disable=SC2154 # signs.sh comes before this.
# Ends an answer on the descriptors 7 and 8, which are the exec's standard output and error. $1 and $2 are the halves of
# the mark, which even "set -x" then never prints in one piece. $3 is the exit code, and $4 any further sign.
ejob_trailer() {
  ejob_look
  ejob_write "$1$2 $3$ejob_signs${4-}" >&7
  ejob_write "$1$2 $3" >&8
}
# While the pipe is full, a write fails if a child of the shell ends, or if the command has left the pipe non-blocking.
ejob_write() {
  ejob_tries=0
  until command printf '\037%s\n' "$1" || [ "$((ejob_tries += 1))" -gt 3000 ]; do command sleep 0.1; done
}
