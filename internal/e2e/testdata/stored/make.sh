#!/bin/sh
# Usage, as root on Linux with sqlite3: make.sh JOBMON >NAME.txtar
#
# Has a released jobmon store one of everything, and cuts the power. Prints the
# files, and then what that jobmon says of them in the next boot. It all happens
# in private namespaces, so no name of this machine gets in.
set -eu

# boot runs a part of this script under a boot id, and kills all that it leaves running.
boot() {
	echo "00000000-0000-4000-8000-00000000000$1" >/home/boot_id
	env -i PATH=/home/bin:/usr/bin:/bin HOME=/home/ci USER=ci JOBMON_HOME=/home/ci/state \
		unshare --pid --fork --mount-proc sh /home/bin/make.sh "$2"
}

await() {
	pattern=$1
	shift
	until jobmon "$@" --json | grep -q "$pattern"; do sleep 0.1; done
}

launch() { jobmon launch local --id "$@"; }

# add takes a spec, and the state to wait for.
add() {
	monitor=$(printf 'every: 200ms\n%s\n' "$1" | jobmon monitor add --file -)
	await "\"state\":\"$2\"" monitor show "$monitor"
}

answer() {
	await '"requests":\[{' monitor show "$monitor"
	jobmon monitor "$1" "$monitor" "$(jobmon monitor show "$monitor" | sed -n 's/^request: *\([a-z0-9]*\):.*/\1/p')"
}

start_run() {
	run=$(jobmon run start plan.yaml --detach | head -n 1)
	await '"attention":"needs-approval"' monitor show "$run"
}

make_jobs() {
	printf '#!/bin/sh\ncat notes.txt\n' >install.sh
	chmod +x install.sh
	echo 'café' >notes.txt
	launch phases --name build --wait -- printf '::jobmon phase compile expect=5m next=link\n::jobmon progress 3/7\n::jobmon output size=12\nno end'
	launch uploads --upload install.sh --upload notes.txt --verify file:notes.txt --verify local-cmd:true --cleanup 'echo tidy' --wait -- ./install.sh
	launch failed --secret-env KEY=file:notes.txt --wait -- sh -c 'printenv KEY >&2; exit 7' || true
	launch unverified --verify cmd:false --verify-timeout 1s --wait -- true || true
	launch canceled -- sleep 600
	jobmon cancel local canceled
	launch missing --wait -- true
	launch removed --wait -- true
}

make_monitors() {
	add 'source: {type: job, reference: local/failed}
actions: {on_failure: [{type: collect_logs}, {type: command, command: ["true"]}]}' needs-approval
	answer reject
	await '"state":"finished"' monitor show "$monitor"
	add 'source: {type: probe, reference: "cmd:echo bad", failed_when: bad}
actions: {on_failure: [{type: command, command: [no-such-program]}]}' needs-approval
	for _ in 1 2 3; do answer approve; done
	await '"state":"exhausted"' monitor show "$monitor"
	add 'source: {type: probe, reference: "cmd:false"}
deadlines: {stalled: 200ms, soft: 500ms, hard: 1s}' gave-up
	add 'source: {type: process, reference: 1}' watching
	jobmon monitor cancel "$monitor"
	add 'source: {type: job, reference: local/phases}
actions: {on_success: [{type: launch, name: sequel, command: [echo, approved]}]}' needs-approval
}

make_runs() {
	cat >plan.yaml <<-'END'
		name: lab
		inputs:
		  version: {default: "1.4"}
		steps:
		  - {id: install, each: [a, b], host: local, command: [echo, "::jobmon output version=${{ inputs.version }}"]}
		  - {id: sign-off, needs: [install], approve: "Hand it over?"}
		  - {id: announce, needs: [sign-off], host: local, command: [echo, "${{ inputs.version }}"]}
	END
	start_run
	jobmon run approve "$run"
	await '"state":"finished"' monitor show "$run"
	start_run
}

store() {
	jobmon daemon &
	daemon=$!
	make_jobs
	make_monitors
	make_runs
	launch cut -- sh -c 'echo "::jobmon phase copy"; echo copying; sleep 600'
	await '"phase":"copy"' monitor show cut
	kill -KILL "$daemon"
	launch spooled --wait -- true
	jobmon rm local removed
	rm -r ~/.jobmon/jobs/missing
}

# files leaves out the agent, and the blank lines that reserve room on the disk.
files() {
	cd /home/ci
	find .jobmon state -type f ! -path '.jobmon/bin/*' ! -name 'jobmon.db*' | LC_ALL=C sort | while read -r file; do
		echo "-- $file --"
		grep -av '^$' "$file" || true
	done
	echo '-- jobmon.sql --'
	sqlite3 state/jobmon.db .dump "SELECT format('PRAGMA application_id = %d; PRAGMA user_version = %d; PRAGMA journal_mode = WAL;',
		application_id, user_version) FROM pragma_application_id, pragma_user_version"
}

says() {
	code=0
	jobmon "$@" >/home/printed || code=$?
	echo "-- exit $code: jobmon $* --"
	awk 1 /home/printed
}

recite() {
	says wait local cut --json
	says logs local cut --raw
	for job in phases uploads failed unverified canceled; do
		says status local "$job" --json
		says logs local "$job"
	done
	for job in build missing removed; do says status local "$job" --json; done
	says list local --json
	says list --json
	says monitor list --json
	for id in $(sqlite3 ~/state/jobmon.db "SELECT id FROM monitors WHERE NOT listed OR reference IN ('uploads', 'cut')"); do
		says monitor show "$id" --history --json
	done
	says run list --json
	for id in $(sqlite3 ~/state/jobmon.db 'SELECT id FROM runs'); do
		for verb in status nodes events; do says run "$verb" "$id" --json; done
	done
}

case $1 in
store | recite)
	mount --bind /home/boot_id /proc/sys/kernel/random/boot_id
	cd /tmp
	if [ "$1" = store ]; then store >&2; else recite; fi
	;;
isolated)
	mount -t tmpfs none /home
	mount -t tmpfs none /tmp
	mount -t tmpfs none /run
	hostname lab
	mkdir /home/bin /home/ci
	cat <&3 >/home/bin/jobmon
	cat <&4 >/home/bin/make.sh
	chmod +x /home/bin/jobmon
	echo "Made by make.sh. Do not edit."
	boot 1 store
	files
	boot 2 recite
	;;
*)
	exec 3<"$1" 4<"$0"
	unshare --mount --net --uts sh "$0" isolated
	;;
esac
