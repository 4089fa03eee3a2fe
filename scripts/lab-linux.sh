#!/usr/bin/env bash
# Builds the root file system of the lab's systemd host, once, and prints its path.
# With --packages, prints the Debian packages that the host needs on this machine.
set -euo pipefail

if [[ ${1-} == --packages ]]; then
	echo debootstrap systemd-container
	exit
fi

packages=systemd,systemd-sysv,dbus,dbus-user-session,libpam-systemd,openssh-server,sudo,polkitd,procps,fish,tcsh,zsh

# A changed recipe gets a new directory, so hosts that are running keep theirs.
recipe=$(sha256sum <"$0" | cut -c1-12)
cache=${JOBMON_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jobmon-lab}
root=$cache/linux-$recipe

build() {
	local dir=$1 mirror
	# The mirror that apt uses here; on another distribution, debootstrap's own default.
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
	# In its own mount namespace, an interrupted debootstrap leaves nothing mounted.
	unshare --mount debootstrap --variant=minbase --include="$packages" bookworm "$dir" ${mirror:+"$mirror"}

	account() { chroot "$dir" useradd --create-home --shell "$2" "$1"; }
	account plain /bin/bash
	account sudoer /bin/bash
	account asker /bin/bash
	account fish /usr/bin/fish
	account tcsh /usr/bin/tcsh
	account zsh /usr/bin/zsh
	printf '%s\n' 'sudoer ALL=(ALL:ALL) NOPASSWD: ALL' 'asker ALL=(ALL:ALL) ALL' >"$dir/etc/sudoers.d/lab"
	chmod 440 "$dir/etc/sudoers.d/lab"

	# Each host gets its own keys. Timers and gettys would only cost time.
	rm -f "$dir"/etc/ssh/ssh_host_* "$dir"/var/cache/apt/archives/*.deb
	rm -rf "$dir"/etc/systemd/system/{timers,getty}.target.wants
	chroot "$dir" systemctl mask console-getty.service e2scrub_reap.service
	echo lab >"$dir/etc/hostname"
	echo '127.0.0.1 localhost lab' >"$dir/etc/hosts"
	: >"$dir/etc/resolv.conf"
}

if [[ ! -d $root ]]; then
	mkdir -p "$cache"
	exec 9>"$cache/linux.lock"
	flock 9
fi
if [[ ! -d $root ]]; then
	echo "Building the lab's Linux host in $root (about a minute, once)" >&2
	PATH=$PATH:/usr/sbin:/sbin
	umask 022
	rm -rf --one-file-system "$cache/linux.partial"
	trap 'tail -n 20 "$cache/linux.log" >&2' EXIT
	(build "$cache/linux.partial") >"$cache/linux.log" 2>&1
	trap - EXIT
	mv "$cache/linux.partial" "$root"
fi
echo "$root"
