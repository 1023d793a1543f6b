# shellcheck shell=sh
# Opens the script $1 as descriptor 5. A script may read itself again, so it is a file, which loses its name at once.
# Only where no file can be written is it a pipe.
if ejob_folder=$({ command -v rm >/dev/null && { mktemp -d || mktemp -d -p /dev/shm; }; } 2>/dev/null) &&
  { printf %s "$1" >"$ejob_folder/script"; } 2>/dev/null; then
  exec 5<"$ejob_folder/script"
else
  exec 5<<END
$1
END
fi
[ -z "$ejob_folder" ] || rm -r "$ejob_folder"
