#!/bin/sh
# Sets up a lab VM in two parts, with a reboot between them. Launch it with
# --sudo --on-reboot resume; docs/reboots.md has the whole command.
set -eu

# jobmon runs the script again after each boot, and says where it had got to.
case $JOBMON_LAST_PHASE in
"" | accounts | settings)
	echo "::jobmon phase accounts expect=1m next=settings"
	for user in lab1 lab2 lab3; do
		id "$user" >/dev/null 2>&1 || useradd --create-home "$user"
		echo "::jobmon progress $user"
	done

	echo "::jobmon phase settings expect=1m next=reboot"
	echo "d /run/lab 0755 root root" >/etc/tmpfiles.d/lab.conf

	echo "::jobmon phase reboot expect=5m next=check"
	exit 194
	;;
esac

echo "::jobmon phase check expect=1m"
[ -d /run/lab ] || echo "::jobmon error the boot did not make /run/lab"
date >/etc/lab-provisioned
