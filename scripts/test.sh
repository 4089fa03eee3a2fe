#!/usr/bin/env bash
# Runs every test that this machine can, then says what was skipped and why.
# Arguments go to "go test". It installs no packages.
set -euo pipefail
cd "$(dirname "$0")/.."
PATH=$PATH:/usr/sbin

if command -v dpkg-query >/dev/null; then
	missing=$(scripts/lab-packages.sh)
	[[ -z $missing ]] || echo "Some tests will be skipped. To run them: apt-get install $missing" >&2
fi

# Built here so that it counts against no test's time limit.
# If a build fails, the tests that need it say so, and the rest still run.
build_host() {
	if [[ $EUID == 0 ]] && command -v "$2" >/dev/null; then "$1" >/dev/null || echo "$1 failed" >&2; fi
}
build_host scripts/lab-linux.sh debootstrap
build_host scripts/lab-windows.sh micromamba

# Tests build and run programs that the test cache cannot see, hence -count=1.
# Most of them wait on a host, so more run at once than there may be cores.
go test -json -count=1 -parallel=8 -timeout=30m "$@" ./... | go run ./scripts/testreport
