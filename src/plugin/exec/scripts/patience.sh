# shellcheck shell=sh
# Waits for as long as the command $2 succeeds, and for about $1 seconds at most. The clock is read, so that an image
# without sleep gives the same time.
ejob_while_within() {
  read -r ejob_since _ </proc/uptime
  while "$2" && read -r ejob_now _ </proc/uptime && [ "$((${ejob_now%.*} - ${ejob_since%.*}))" -le "$1" ]; do
    sleep 0.1 2>/dev/null || sleep 1 2>/dev/null
  done
}
