# This container's memory counts against the pod's limit, and the kernel may kill the app to make room. It needs $base_mib, and
# more for many threads.
needed=$(for process in $processes; do cat "$process/status"; done 2>/dev/null |
  awk -v base="$base_mib" '/^Threads:/ {threads += $2} END {printf "%d", base + threads / 64}')
if measure_memory | awk -v needed="$needed" '{is_short = $2 > 0 && $2 - $1 < needed * 1024} END {exit !is_short}'; then
  echo "not run: this needs $needed MiB of memory, and the app has less than that left under its limit" >&2
  exit 1
fi
