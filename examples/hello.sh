#!/bin/sh
# A small job that tells jobmon how it advances.
set -eu

echo "::jobmon phase prepare expect=10s next=work"
echo "Hello from $(uname -n)"

echo "::jobmon phase work expect=10s"
for step in 1 2 3; do
	sleep 1
	echo "::jobmon progress $step/3"
done
