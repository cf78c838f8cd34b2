#!/bin/sh
# Gathers a finished build into artifacts/, in the layout of orchestrator/core/artifacts.py.
# Usage: collect.sh cmake|make|wheel [FOLDER OF ggml.h]
set -eu
out=$PWD/artifacts
mkdir -p "$out/files" "$out/meta"

# Copies the binaries among the files that `find` selects, and the links that lead to them.
copy_binaries() {
    find . -name CMakeFiles -prune -o ! -type d "$@" -exec sh -ec '
        out=$1; shift
        for file; do
            [ -f "$file" ] || continue
            case $(head -c 4 "$file" | tr -d "\000") in ?ELF | "!<ar") ;; *) continue ;; esac
            case $(readlink "$file" || true) in
                */*) cp -L --parents "$file" "$out" ;;
                *) cp -P --parents "$file" "$out" ;;
            esac
        done' sh "$out/files" {} +
}

case $1 in
cmake)
    (cd build && copy_binaries \( -name '*.so' -o -name '*.so.*' -o -name '*.a' -o -perm -u+x \))
    ;;
make)
    (cd src && copy_binaries -newer ../build-started \
        \( -name '*.so' -o -name '*.so.*' -o -name '*.a' -o -perm -u+x -o -path '*ggml*.o' -o -name '*gemm.o' \))
    ;;
wheel)
    cp -R dist "$out/dist"
    for wheel in dist/*.whl; do python3 -m zipfile -e "$wheel" "$out/files"; done
    ;;
esac

for name in CMakeCache.txt compile_commands.json; do
    # setuptools makes its build folder inside the source.
    for file in build/"$name" src/build/*/"$name" src/build/*/*/"$name"; do
        if [ -f "$file" ]; then cp "$file" "$out/meta/"; break; fi
    done
done

if [ -n "${2-}" ]; then
    mkdir "$out/include"
    cp "src/$2"/gg*.h "$out/include/"
fi
