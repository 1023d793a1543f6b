# Sorts folded stacks by their samples. A job keeps only the end of a log, and so loses the rarest stacks first.
hottest_last() { awk '{print $NF, $0}' | sort -n | cut -d ' ' -f 2-; }
