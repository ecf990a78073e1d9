#!/usr/bin/env bash
# Installs the programs that a make target needs and this machine lacks, and says so first.
# Usage: scripts/setup.sh demo|lint|test
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?usage: scripts/setup.sh demo|lint|test}

# The folder in which integration/testbed looks: os.UserCacheDir in Go.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hookproxy
if [[ $OSTYPE == darwin* ]]; then cache=$HOME/Library/Caches/hookproxy; fi

have() { PATH=$PATH:/usr/sbin:/usr/local/sbin command -v "$1" >/dev/null; }

installed_packages() { dpkg-query -W -f '${db:Status-Status} ${Package}\n' | awk '$1 == "installed" { print $2 }'; }

# Runs as root. Debian starts a server as it is installed, and at every boot. We only want the programs, so
# the first is forbidden for the length of the install and the second is undone, for new packages only.
install_without_services() {
	local policy=/usr/sbin/policy-rc.d before output package unit
	before=$(installed_packages)
	if [[ ! -e $policy ]]; then
		trap 'rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod +x $policy
	fi
	apt-get update -qq || true # one broken source need not stop us; the install says if it matters
	if ! output=$(DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends --no-remove \
		-o DPkg::Lock::Timeout=300 "$@" 2>&1); then
		echo "$output" >&2
		return 1
	fi
	command -v systemctl >/dev/null || return 0
	for package in $(installed_packages | grep -vxF "$before"); do
		for unit in $(dpkg -L "$package" | sed -nE 's,.*/systemd/system/([^/@]*\.(service|socket))$,\1,p'); do
			systemctl --quiet disable "$unit" || echo "Could not keep $unit from starting at boot." >&2
		done
	done
}

debian() {
	local missing sudo=
	missing=$(awk -v target="$target" '/^[a-z]/ && (target == "test" || $2 == target) { print $1 }' scripts/packages.txt |
		{ grep -vxF "$(installed_packages)" || true; } | xargs)
	[[ -n $missing ]] || return 0
	((EUID == 0)) || sudo=sudo
	echo "Installing with ${sudo:+sudo }apt-get, without starting any system service: $missing"
	if [[ -n $sudo ]] && ! have sudo; then
		echo "There is no sudo here. Run scripts/setup.sh $target as root, and then try again." >&2
		exit 1
	fi
	# shellcheck disable=SC2086
	$sudo bash -euc "$(declare -f installed_packages install_without_services)"'; install_without_services "$@"' setup $missing
}

other_system() {
	local program missing='' programs='php php-fpm mariadbd mariadb-install-db redis-server redis-cli'
	case $target in
	lint) programs=phpcs ;;
	test) programs+=' nginx nutcracker sysbench wrk' ;;
	esac
	for program in $programs; do have "$program" || missing+=" $program"; done
	[[ -n $missing ]] || return 0
	echo "This is not Debian or Ubuntu, so nothing is installed for you. Please install:$missing" >&2
	echo "PHP needs the extensions pdo_mysql, mysqli, redis and curl. scripts/packages.txt has Debian's names." >&2
	exit 1
}

# conda_install ENVIRONMENT PROGRAM PACKAGE... makes an environment in the cache unless it has that program.
conda_install() {
	local prefix=$cache/$1 program=$2
	shift 2
	if [[ -x $prefix/bin/$program ]]; then return 0; fi
	echo "Installing from conda-forge into $prefix: $*"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

if have apt-get && have dpkg-query; then debian; else other_system; fi
if [[ $target == test ]] && have micromamba; then
	conda_install mysql mysqld mysql-server=8.4 mysql-client=8.4
	conda_install valkey valkey-server valkey-server
	conda_install php7.4 php php=7.4
	conda_install php7.3 php php=7.3
fi
