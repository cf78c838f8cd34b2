#!/bin/sh
# Gathers a finished build into artifacts/, in the layout of orchestrator/core/layout.py.
# It takes every file that may be a binary; orchestrator/run/collecting.py then drops what is redundant.
# Usage: collect.sh cmake|make|wheel 'FOLDER OF ggml.h' 'PATTERN OF OBJECTS TO KEEP' [keep-trees]
# shellcheck disable=SC2016 # the quoted scripts expand their own variables
set -eu
export LC_ALL=C
root=$PWD
out=$root/artifacts
mkdir -p "$out/files" "$out/meta"
printf '%s\n' "$root" > "$out/meta/root"
cp cache.log "$out/"
magic="^($(printf '\177')ELF|!<arch>|!<thin>|__CLANG_OFFLOAD_BUNDLE__|CCOB)"

# Copies the binaries among the paths on standard input, and the links that lead to them, into the folder $1.
# Hundreds of files are linked and looked into by one command, since starting one for each takes longer than all else.
copy_binaries() {
    xargs -0r sh -c 'grep -lsZaE "$0" -- "$@" || true' "$magic" | xargs -0r sh -ec '
        to=$0
        mkdir -p "$to"
        dirname -z "$@" | (cd "$to" && xargs -0 mkdir -p) # cp would make a read-only folder read-only again
        cp -flL --parents -t "$to" "$@" 2>/dev/null || cp -L --remove-destination --parents -t "$to" "$@"
        any_thin=$(head -c 7 -- "$@" | grep -ao "^!<thin>" || true)
        for file; do
            if [ -L "$file" ] && ! readlink "$file" | grep -q /; then
                rm "$to/$file"
                cp -P "$file" "$to/$file"
            elif [ "$any_thin" ] && [ "${file%.o}" = "$file" ] && [ "$(head -c 7 "$file" | tr -d "\000")" = "!<thin>" ]; then
                rm "$to/$file"
                ar t "$file" | tr "\n" "\0" | xargs -0r ar qcs "$to/$file"
            fi
        done' "$1"
}

# Lists the files below this folder that pass the tests given, without the probes that CMake makes of the compiler.
made() {
    find . -regex '.*/CMakeFiles/\([0-9][0-9.]*[^/]*[0-9]\|CMakeScratch\|CMakeTmp\)' -prune \
        -o -xtype f "$@" -print0
}

# Ninja's log names each output, also those outside the workspace.
made_elsewhere() {
    [ ! -f build/.ninja_log ] || cut -f4 build/.ninja_log | sort -u | while IFS= read -r file; do
        case $file in /*) ;; ../*) file=$root/build/$file ;; *) continue ;; esac
        [ ! -f "$file" ] || file=$(realpath -s "$file")
        case $file in "$root"/*) ;; *) printf '.%s\0' "$file" ;; esac
    done
}

# An absolute link that starts with $2 would not survive a move, so it is made relative, to the same place below $3.
make_links_relative() {
    find "$1" -type l -lname "$2/*" -exec sh -ec '
        old=$0 new=$1; shift
        for link; do target=$(readlink "$link"); ln -sfnr "$new${target#"$old"}" "$link"; done' "$2" "$3" {} +
}

# `source-loaded` was made before the first command of the project ran.
case $1 in
cmake)
    (cd build && made | copy_binaries "$out/files")
    (cd src && made -cnewer ../source-loaded | copy_binaries "$out/files/_src")
    ;;
make)
    (cd src && made -cnewer ../source-loaded | copy_binaries "$out/files")
    [ ! -d build ] || made -path './build/*' | copy_binaries "$out/files/_elsewhere"
    ;;
wheel)
    cp -R dist "$out/dist"
    for wheel in dist/*.whl; do python3 -m zipfile -e "$wheel" "$out/files"; done
    ;;
esac

if [ "$1" != wheel ]; then
    find . -maxdepth 1 ! -name . ! -name src ! -name build ! -name tools ! -name launcher-tmp ! -name artifacts -print0 |
        xargs -0r sh -c 'find "$@" -xtype f -print0' sh | copy_binaries "$out/files/_elsewhere"
    made_elsewhere | (cd / && copy_binaries "$out/files/_elsewhere")
fi

for name in CMakeCache.txt compile_commands.json cmake_install.cmake; do
    # setuptools makes its build folder inside the source.
    file=build/$name
    [ -f "$file" ] || file=$(find src -maxdepth 6 -path "*/build/*/$name" -cnewer source-loaded | sort | head -n 1)
    [ ! -f "$file" ] || cp "$file" "$out/meta/"
done
top=$(sed -n 's/^CMAKE_HOME_DIRECTORY:INTERNAL=//p' "$out/meta/CMakeCache.txt" 2>/dev/null || true)
[ ! -f "$top/CMakeLists.txt" ] || cp "$top/CMakeLists.txt" "$out/meta/"

if [ -n "${2-}" ]; then
    mkdir "$out/include"
    cp "src/$2"/gg*.h "$out/include/"
fi

if [ -n "${4-}" ]; then
    mkdir "$out/trees"
    for tree in src build; do [ ! -d "$tree" ] || cp -al "$tree" "$out/trees/"; done
    find "$out/trees" -path '*/CMakeFiles/*' -name '*.o' -delete
    make_links_relative "$out/trees" "$root" "$out/trees"
fi

# A project that cannot be installed has still been built. `export` reads the log, and refuses it.
if [ -f tools/install.sh ]; then
    if ! DESTDIR=$out/install sh tools/install.sh > "$out/meta/install.log" 2>&1; then
        echo 'The install step failed.' >> "$out/meta/install.log"
        rm -rf "$out/install"
    elif [ -d "$out/install" ]; then
        make_links_relative "$out/install" "$out/install" "$out/install"
        make_links_relative "$out/install" "" "$out/install"
    fi
fi

# Removing thousands of files takes a while. The workspace's end would have to wait for that, so it begins now.
rm -rf src build >/dev/null 2>&1 &

# Without Python, the same device code leaves several times, and is audited each time.
if [ "$1" != wheel ] && command -v python3 >/dev/null; then
    cd "$out" && python3 -IS "$root/tools/device_code.py" "$3"
fi
