# Prints what the app uses, its limit or 0, the cache that the kernel can reclaim, and its share of tmpfs, all in KiB.
measure_memory() (
  mount=$TARGET_ROOT/sys/fs/cgroup
  [ ! -f "$mount/memory/memory.limit_in_bytes" ] || mount=$mount/memory
  # A privileged app sees all of the node's cgroups there, and not only its own.
  own=$(find "$mount/" -type d -name "${app##*/}*" 2>/dev/null | head -n 1)
  cd "${own:-$mount}" 2>/dev/null || exit
  grep -s . memory.stat memory.current memory.max memory.limit_in_bytes | awk -F '[: ]' '
    {of[$(NF - 1)] = $NF}
    END {
      if ("memory.max" in of) {
        cache = of["active_file"] + of["inactive_file"] + of["slab_reclaimable"]
        used = of["memory.current"] - cache
        limit = of["memory.max"] + 0
      } else if ("total_rss" in of) {
        cache = of["total_active_file"] + of["total_inactive_file"]
        used = of["total_rss"] + of["total_cache"] - cache
        limit = of["memory.limit_in_bytes"] + 0
      } else exit 1
      shared = "total_shmem" in of ? of["total_shmem"] : of["shmem"]
      printf "%.0f %.0f %.0f %.0f\n", (used > 0 ? used : 0) / 1024, (limit < 1e18 ? limit : 0) / 1024, cache / 1024, shared / 1024
    }'
)
