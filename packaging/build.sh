#!/usr/bin/env bash
# Builds static binaries, and a .deb for each Linux one. `make package` runs it.
# VERSION, TARGETS and DIST may be set in the environment.
set -euo pipefail
cd "$(dirname "$0")/.."

# A checkout without a tag gets a version that sorts by its commit's time, and before any release.
default_version() {
	local tag commit
	tag=$(git describe --tags --match 'v[0-9]*' 2>/dev/null) && echo "${tag#v}" | tr - + && return
	commit=$(TZ=UTC git log -1 --date=format-local:%Y%m%d%H%M%S --format='+%cd.%h' 2>/dev/null) || true
	echo "0.0.0$commit"
}

export VERSION=${VERSION:-$(default_version)}
VERSION=${VERSION#v}
dist=${DIST:-dist}
mkdir -p "$dist" build/package

go build -o build/package/hookproxy-host ./cmd/hookproxy
for shell in bash zsh fish; do build/package/hookproxy-host completion $shell >build/package/completion.$shell; done

for target in ${TARGETS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}; do
	os=${target%/*}
	export ARCH=${target#*/} BINARY=$dist/hookproxy-${target/\//-}
	CGO_ENABLED=0 GOOS=$os GOARCH=$ARCH go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o "$BINARY" ./cmd/hookproxy
	echo "built $BINARY"
	if [[ $os == linux ]]; then
		go tool -modfile=tools/nfpm.mod nfpm package --config packaging/deb/nfpm.yaml --packager deb --target "$dist"
	fi
done
