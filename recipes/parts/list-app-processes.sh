processes=$(grep -lsF -e "$app" /proc/[0-9]*/cgroup | sed 's|/cgroup$||')
