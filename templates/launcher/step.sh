#!/bin/sh
# What ccache takes for the compiler; see cached_step.py.
mode=compile text= previous=
for word; do
    [ "$word" = -E ] && mode=preprocess
    [ "$previous" = -o ] && text=$word
    previous=$word
done

run_compiler() { eval "$ROCM_MATRIX_COMPILE"; }
run_preprocessor() { eval "$ROCM_MATRIX_PREPROCESS"; }

# The compiler expands macros in `#pragma unroll N` and its kind, but the preprocessor prints them as written.
has_macro_in_pragma() {
    LC_ALL=C grep -aF '#pragma ' "$1" |
        LC_ALL=C sed -E 's/\<(push|pop|unroll_and_jam)\>/unroll/g; s/[(,] *unroll\>//g' |
        LC_ALL=C grep -aqE '^ *#pragma +((GCC +)?unroll|pack|clang +(loop|attribute|section))\>.*[A-Za-z_]'
}

preprocess_into() {
    run_preprocessor >"$1" || return
    if has_macro_in_pragma "$1"; then run_preprocessor -dM -w >>"$1"; fi
}

if [ $mode = compile ]; then
    run_compiler
elif [ -n "$text" ]; then
    preprocess_into "$text"
else # an older ccache reads standard output
    text=$(mktemp) || exit
    trap 'rm -f "$text"' EXIT
    preprocess_into "$text" && cat "$text"
fi
