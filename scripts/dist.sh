#!/usr/bin/env bash
# Usage: dist.sh VERSION BUILD-COMMAND...
# Writes an archive for each platform, and their checksums, to dist/. Run it through "make dist".
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1
shift

rm -rf dist
for os in linux darwin windows; do
	for arch in amd64 arm64; do
		name=jobmon_${version}_${os}_$arch
		mkdir -p "dist/$name"
		CGO_ENABLED=0 GOOS=$os GOARCH=$arch "$@" -o "dist/$name/" ./cmd/jobmon
		tar -cf - README.md CHANGELOG.md docs examples controller/web/openapi.json | tar -xf - -C "dist/$name"
		if [[ $os == windows ]]; then
			(cd dist && zip -qr "$name.zip" "$name")
		else
			tar -C dist -czf "dist/$name.tar.gz" "$name"
		fi
		rm -r "dist/$name"
	done
done
cd dist
shasum -a 256 jobmon_* | tee SHA256SUMS
