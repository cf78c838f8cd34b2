#!/bin/sh
# Runs a command on the null GPU. The driver is in this script's folder.
# Usage: ROCM_MATRIX_MACHINE=FOLDER pose.sh COMMAND...
folder=${0%/*}
library=$folder/libnull-gpu.so
# LD_PRELOAD cannot hold a space, and LD_LIBRARY_PATH can.
case $folder in *" "*)
    library=libnull-gpu.so
    export LD_LIBRARY_PATH="$folder${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    ;;
esac
export LD_PRELOAD="$library ${LD_PRELOAD-}"
# The driver has no DMA engines, so the runtime copies with kernels.
export HSA_ENABLE_SDMA=0
# Otherwise small buffers share one allocation, and a write to one could not be told from a write to its neighbour.
export HSA_DISABLE_FRAGMENT_ALLOCATOR=1
exec "$@"
