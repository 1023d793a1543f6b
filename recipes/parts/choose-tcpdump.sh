# shellcheck disable=SC3028 # SECONDS is the parameter, and not bash's clock.
set -- timeout "$SECONDS" tcpdump -Z root -i any -p -n -c 100000
