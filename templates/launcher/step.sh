#!/bin/sh
# What ccache takes for the compiler; see cached_step.py.
mode=compile text= previous=
for word; do
    [ "$word" = -E ] && mode=preprocess
    [ "$previous" = -o ] && text=$word
    previous=$word
done

run_preprocessor() { eval "$ROCM_MATRIX_PREPROCESS"; }
search() { LC_ALL=C grep -a "$@"; }

preprocess_into() {
    run_preprocessor >"$1" || return
    pragmas='(GCC +)?unroll|pack|weak|redefine_extname|clang +(loop|attribute|section)'
    directives=$(search -E -e "^ *#(embed|pragma +($pragmas))" -e '\.incbin' "$1")
    case $directives in
    *'#embed'* | *.incbin*) return 1 ;; # ccache would not watch that file. After a failure here it just compiles.
    esac
    # The compiler expands macros in `#pragma unroll N` and its kind, but the preprocessor prints them as written.
    names=$(printf '%s\n' "$directives" | search -oE '\<[A-Za-z_]\w*' |
        search -vxE 'pragma|GCC|unroll|pack|push|pop|weak|clang|loop') || return 0
    if run_preprocessor -dD -w | search -oE '^#define \w+' | search -qwF "$names"; then
        run_preprocessor -dD -w >>"$1"
    fi
}

if [ $mode = compile ]; then
    eval "$ROCM_MATRIX_COMPILE"
elif [ -n "$text" ]; then
    preprocess_into "$text"
else # an older ccache reads standard output
    text=$(mktemp) || exit
    trap 'rm -f "$text"' EXIT
    preprocess_into "$text" && cat "$text"
fi
