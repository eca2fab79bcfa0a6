#!/bin/sh
# Outlives cuprobe to clean up after it, which nothing else would do after a SIGKILL.
# Reads "+ GROUP" and "- GROUP" until the pipe closes, then kills the groups that are left.
groups=" "
while read -r change group; do
  case $change in
    +) groups="$groups$group " ;;
    -) groups="${groups%% "$group" *} ${groups#* "$group" }" ;;
  esac
done
for group in $groups; do
  kill -s KILL -- "-$group"
done

# "$1" is a scratch folder with a random name. A descendant that left its group still has its
# TMPDIR there.
[ -n "${1##*/}" ] || exit 0
grep -lszE "^TMPDIR=.*/${1##*/}(/|\$)" /proc/[0-9]*/environ | while IFS=/ read -r _ _ id _; do
  kill -s KILL "$id"
done
if [ -d "$1" ]; then
  sleep 0.1
  rm -rf -- "$1"
fi
