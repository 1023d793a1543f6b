[ "$TARGET_PID" != none ] || { echo "this recipe looks at the app's processes, which --volumes-only does not show" >&2; exit 1; }
