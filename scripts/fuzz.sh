#!/usr/bin/env bash
# Runs each fuzz target of the given packages for the given time; `go test` takes only one at once.
# Usage: scripts/fuzz.sh 15s ./...
set -euo pipefail
time=$1
shift
for dir in $(go list -f '{{.Dir}}' "$@"); do
	for target in $(find "$dir" -maxdepth 1 -name '*_test.go' -exec sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p' {} +); do
		echo "== $target in ${dir#"$PWD"/}"
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$time" "$dir"
	done
done
