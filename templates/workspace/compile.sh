#!/bin/sh
# The compiler launcher. It waits for one of ROCM_MATRIX_SLOTS locks, which every build on this cache shares,
# so that overlapping builds keep all cores busy and stay within memory.
if [ -n "${ROCM_MATRIX_SLOTS-}" ] && command -v flock >/dev/null && true 2>/dev/null >>"$ROCM_MATRIX_SLOT_DIR/queue"; then
    exec 8>>"$ROCM_MATRIX_SLOT_DIR/queue"
    flock 8 # only the first in line polls
    slot=0
    until exec 9>>"$ROCM_MATRIX_SLOT_DIR/$slot" && flock -n 9; do
        slot=$(((slot + 1) % ROCM_MATRIX_SLOTS))
        [ "$slot" != 0 ] || sleep 0.1
    done
    exec 8>&-
fi
command -v python3 >/dev/null || ROCM_MATRIX_LAUNCHER=
exec ${ROCM_MATRIX_LAUNCHER:+"$ROCM_MATRIX_LAUNCHER"} "$@"
