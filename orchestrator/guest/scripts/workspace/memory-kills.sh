#!/bin/sh
# Asks the kernel whether it has killed processes of this cgroup for lack of memory.
#     memory-kills.sh mark     notes the count
#     memory-kills.sh since    prints by how much it has grown, or nothing
top=/sys/fs/cgroup
v2=$(sed -n 's/^0:://p' /proc/self/cgroup)
v1=$(sed -n 's/^[0-9]*:memory://p' /proc/self/cgroup)
# Under version 1, a container has its own cgroup at the top.
count=$(grep -hs '^oom_kill ' "$top$v2/memory.events" "$top/memory$v1/memory.oom_control" \
    "$top/memory/memory.oom_control" | sed -n '1s/.* //p')
mark=${0%/*}/memory-kills

if [ "$1" = mark ]; then
    echo "${count:-0}" >"$mark"
elif read -r before <"$mark" && [ "${count:-0}" -gt "$before" ]; then
    echo $((count - before))
fi
