#!/usr/bin/env bash
# Prints the Debian packages that the full test suite needs and this machine lacks,
# along with any of the arguments that it lacks.
set -euo pipefail
cd "$(dirname "$0")"

packages=(
	chromium
	dropbear-bin
	git
	libvirt-clients
	openssh-client
	openssh-server
	procps
	"$@"
)

for package in "${packages[@]}" $(./lab-linux.sh --packages) $(./lab-windows.sh --packages); do
	[[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || echo "$package"
done | sort -u | xargs
