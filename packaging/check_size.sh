#!/usr/bin/env bash
# Prints the size of each edge executable, and fails if any is 8 MB or larger.
# Usage: packaging/check_size.sh EXECUTABLE...
set -euo pipefail

limit_bytes=8000000
exit_status=0
for executable in "${@:?usage: check_size.sh EXECUTABLE...}"; do
	size_bytes=$(wc -c <"$executable")
	echo "$executable: $size_bytes bytes" >&2
	if ((size_bytes >= limit_bytes)); then
		echo "$executable is too large: expected fewer than $limit_bytes bytes" >&2
		exit_status=1
	fi
done
exit "$exit_status"
