# Kills every process whose environment has $1, and all others in their sessions and in session $2.
# A process group is not enough: ninja gives each compiler its own.
sessions=${2:-none}
for attempt in 1 2 3 4 5 6 7 8 9 10; do
  for marked in $(grep -lsF -e "$1" /proc/[0-9]*/environ); do
    session=$(sed -n 's/.*) . [0-9]* [0-9]* \([1-9][0-9]*\) .*/\1/p' "${marked%environ}stat")
    sessions="$sessions|${session:-none}"
  done
  victims=$(grep -lsE "\) [^Z] [0-9]+ [0-9]+ ($sessions) " /proc/[0-9]*/stat | cut -d / -f 3)
  [ -n "$victims" ] || break
  kill -KILL $victims
done 2>/dev/null
