#!/bin/sh
# The compiler launcher: launcher.sh COMPILER ARGUMENT...
# docs/caching.md explains the design, and names the job of each file in this folder.
here=${0%/*}
[ -x "$here/client" ] || sh "$here/make-programs.sh" || exec "$@"
exec "$here/client" "$@"
