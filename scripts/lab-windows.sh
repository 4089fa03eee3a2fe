#!/usr/bin/env bash
# Builds the Windows test host into the lab cache. Needs root, Debian's apt, Go and micromamba.
#
#   lab-windows.sh             build what is missing; print the image's directory, then the programs'
#   lab-windows.sh --packages  print the Debian packages that this machine needs
#   lab-windows.sh --enter IMAGE DIR COMMAND...
#                              run COMMAND in the image, with DIR at /host; all that it starts ends with it
set -euo pipefail

self=$(realpath "${BASH_SOURCE[0]}")
repository=$(dirname "$(dirname "$self")")
cache=${JOBMON_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jobmon-lab}
builtins=/usr/lib/x86_64-linux-gnu/wine/x86_64-windows

# Debian 12's Wine 8 cannot start a current Go program.
suite=trixie
packages=(dash coreutils libc-bin libunwind8 libgnutls30t64 libfreetype6 libfontconfig1 python3 python3-winrm
	python3-pyspnego python3-gssapi python3-kerberos krb5-kdc krb5-admin-server krb5-user)
# Unpacked without their dependencies, which are 600 MB of sound and video.
wine_packages=(wine64 libwine libz-mingw-w64)

enter() {
	exec unshare --mount --uts --ipc --pid --kill-child "$self" --entered "$@"
}

entered() {
	local root=$1/root dir=$2
	shift 2
	echo lab-win >/proc/sys/kernel/hostname
	mount --bind -o ro "$root" "$root"
	mount --bind "$dir" "$root/host"
	mount --rbind /dev "$root/dev"
	mount -t proc proc "$root/proc"
	mount -t tmpfs tmpfs "$root/tmp"
	exec env -i PATH=/usr/sbin:/usr/bin:/usr/lib/wine HOME=/tmp USER=Administrator LANG=C.UTF-8 \
		WINEPREFIX=/host/prefix WINEDEBUG=-all WINEDLLOVERRIDES='winedbg.exe,winemenubuilder.exe=;schtasks.exe,shutdown.exe,powershell.exe=n' \
		"$(command -v chroot)" "$root" "$@"
}

# unpack_debian fills a directory from this machine's own mirror. It runs only the one maintainer script that matters.
unpack_debian() {
	local root=$1 apt=$2 codename mirror dir
	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016 # apt expands this itself.
	mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $codename" | sed -n 1p)
	[[ $mirror ]] || { echo "lab-windows: apt knows no mirror; run apt-get update" && exit 1; }
	mkdir -p "$apt"/{lists/partial,archives/partial,none} "$root"/usr/{bin,sbin,lib,lib64}
	touch "$apt/status"
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$apt/sources.list"
	local get=(apt-get -qq -o Dir::Etc::SourceList="$apt/sources.list" -o Dir::Etc::SourceParts="$apt/none"
		-o Dir::State="$apt" -o Dir::State::Status="$apt/status" -o Dir::Cache="$apt"
		-o Acquire::Languages=none -o Acquire::Retries=3 -o APT::Sandbox::User=root)
	"${get[@]}" --error-on=any update
	"${get[@]}" install --download-only --no-install-recommends -y "${packages[@]}"
	(cd "$apt/archives" && "${get[@]}" download "${wine_packages[@]}")
	find "$apt/archives" -name '*.deb' -print0 | xargs -0 -P "$(nproc)" -I{} dpkg-deb -x {} "$root"
	for dir in bin sbin lib lib64; do ln -sT "usr/$dir" "$root/$dir"; done
	mkdir -p "$root"/{dev,host,opt,proc,tmp}
	echo 'root:x:0:0::/tmp:/bin/sh' >"$root/etc/passwd"
	echo '127.0.0.1 localhost' >"$root/etc/hosts"
	echo '127.0.0.1 lab-win' >>"$root/etc/hosts"
	echo 'hosts: files' >"$root/etc/nsswitch.conf"
	cat "$root"/usr/share/ca-certificates/mozilla/* >"$root/etc/ssl/certs/ca-certificates.crt"
	dpkg-deb --ctrl-tarfile "$apt"/archives/libwine_*.deb | tar -xO ./postinst | chroot "$root" sh -s configure
	# Python cannot cache byte code in a read-only image, so let it do so now.
	chroot "$root" python3 -E -c 'import dataclasses, encodings.idna, json, netrc, gssapi, spnego, winrm'
}

make_prefix() {
	local image=$1 file
	mkdir "$image/host"
	# A host has no devices or display, and boots sooner without their drivers.
	cat >"$image/host/lab.reg" <<-'END'
		REGEDIT4

		[HKEY_CURRENT_USER\Software\Wine\Drivers]
		"Graphics"="null"
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\winebus]
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\wineusb]
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\winebth]
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\winehid]
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\PlugPlay]
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\Eventlog]
		[-HKEY_LOCAL_MACHINE\System\CurrentControlSet\Services\NDIS]
	END
	(enter "$image" "$image/host" sh -ec 'mkdir /host/prefix; wineserver64 -p
		WINEDLLOVERRIDES=mscoree,mshtml= wine64 wineboot -i
		wine64 reg import "Z:\host\lab.reg"; wineserver64 -k15; wineserver64 -w') 2>"$image/wineboot.log" ||
		{ cat "$image/wineboot.log" && exit 1; }
	mv "$image/host/prefix" "$image/prefix"
	rm -r "$image/host"
	echo disable >"$image/prefix/.update-timestamp"
	# Links in place of Wine's copies of its own files make a prefix cheap to copy.
	while IFS= read -r -d '' file; do
		if [[ -f $image/root$builtins/${file##*/} ]]; then ln -sf "$builtins/${file##*/}" "$file"; fi
	done < <(find "$image/prefix/drive_c" -type f -print0)
	mkdir -p "$image/prefix/drive_c/Program Files/PowerShell"
	ln -s /opt/powershell "$image/prefix/drive_c/Program Files/PowerShell/7"
}

build_image() {
	local image=$1
	micromamba create -q -y -r "$image/mamba" -p "$image/conda" --platform win-64 --no-deps \
		--override-channels -c conda-forge 'powershell=7.5' &
	unpack_debian "$image/root" "$image/apt"
	wait $!
	mv "$image/conda/powershell" "$image/root/opt/"
	rm -rf "$image"/{apt,conda,mamba}
	make_prefix "$image"
}

build_programs() {
	GOOS=windows GOARCH=amd64 CGO_ENABLED=0 GOFLAGS='' go build -C "$repository" -buildvcs=false \
		-ldflags='-s -w' -o "$1/" ./internal/lab/windows/guest/...
}

# once runs a builder unless its directory exists, and prints the directory.
once() {
	local dir=$cache/$1 builder=$2
	if [[ ! -d $dir ]]; then
		mkdir -p "$cache"
		exec 9>"$dir.lock"
		flock 9
		if [[ ! -d $dir ]]; then
			rm -rf "$dir.new"
			mkdir "$dir.new"
			"$builder" "$dir.new" >&2 9>&-
			mv -T "$dir.new" "$dir"
		fi
		exec 9>&-
	fi
	echo "$dir"
}

digest() { sha256sum | cut -c1-12; }

case ${1-} in
--packages) printf '%s\n' debian-archive-keyring mount util-linux ;;
--enter) enter "${@:2}" ;;
--entered) entered "${@:2}" ;;
'')
	cache=$(realpath -m "$cache")
	once "windows-$({ declare -f unpack_debian make_prefix build_image && declare -p suite packages wine_packages; } | digest)" build_image
	once "windows-programs-$(find "$repository/internal/lab/windows/guest" -name '*.go' -print0 | LC_ALL=C sort -z | xargs -0 cat | digest)" build_programs
	;;
*) echo "usage: lab-windows.sh [--packages | --enter IMAGE DIR COMMAND...]" >&2 && exit 2 ;;
esac
