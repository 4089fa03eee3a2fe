#!/bin/sh
# Usage: install.sh VERSION
set -eu
dir=$HOME/lab-app

echo "::jobmon phase install expect=1m"
mkdir -p "$dir"
printf '%s\n' "$JOBMON_RUN $1" >>"$dir/history"
printf '%s\n' "$1" >"$dir/version"
echo "::jobmon output file=$dir/version"
echo "::jobmon count installs 1"
