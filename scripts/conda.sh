# shellcheck shell=bash
# Installs programs from conda-forge into the user's cache directory. Other scripts source this file.

# The folder in which integration/testbed looks: os.UserCacheDir in Go.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hookproxy
if [[ $OSTYPE == darwin* ]]; then cache=$HOME/Library/Caches/hookproxy; fi

# conda_install ENVIRONMENT PROGRAM PACKAGE... makes an environment in the cache unless it has that program.
conda_install() {
	local prefix=$cache/$1 program=$2
	shift 2
	if [[ -x $prefix/bin/$program ]]; then return 0; fi
	echo "Installing from conda-forge into $prefix: $*"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}
