#!/usr/bin/env bash
# Runs every static check, and fails at the end if any did.
# Needs golangci-lint, shellcheck, mypy, and the tsc of "npm ci --prefix controller/web".
set -uo pipefail
cd "$(dirname "$0")/.." || exit
status=0

check() {
	echo "+ $*"
	"$@" || status=1
}

# check_files PATTERN COMMAND... runs the command on the files that match.
check_files() {
	echo "+ ${*:2} $1"
	git ls-files -z --cached --others --exclude-standard "$1" | xargs -0 "${@:2}" || status=1
}

export CGO_ENABLED=0
for os in linux darwin windows; do
	check env GOOS=$os go vet ./...
done
check env GOOS=linux golangci-lint run
# Again for the files of other systems. Code that only Linux calls is not unused.
for os in darwin windows; do
	check env GOOS=$os golangci-lint run --disable=unused
done
check_files '*.sh' shellcheck .ci/run
check_files '*.py' mypy --disallow-untyped-defs --ignore-missing-imports --scripts-are-modules --cache-dir=/dev/null
check controller/web/node_modules/.bin/tsc --project controller/web
exit $status
