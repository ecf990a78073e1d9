#!/usr/bin/env bash
# Runs the version of golangci-lint that tools/golangci-lint.mod pins. conda-forge's build installs in
# seconds, where the source takes minutes to compile, so it is used on machines that have micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/conda.sh

modfile=tools/golangci-lint.mod
command -v micromamba >/dev/null || exec go tool -modfile=$modfile golangci-lint "$@"
version=$(sed -n 's|.*/golangci-lint/v2 v\([0-9.]*\).*|\1|p' $modfile)
conda_install "golangci-lint-$version" golangci-lint "golangci-lint=$version"
exec "$cache/golangci-lint-$version/bin/golangci-lint" "$@"
