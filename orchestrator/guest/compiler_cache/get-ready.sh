#!/bin/sh
# Does ahead what the first compiles would otherwise wait for. A build works without it.
cd "$(dirname "$0")" || exit
sh make-programs.sh
python3 -ES -c 'import worker'
# A new container has read nothing of its image yet, and clang's libraries are large.
"${ROCM_CLANGXX:-false}" --version
