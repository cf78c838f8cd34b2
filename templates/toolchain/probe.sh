# Runs after discover.sh, with the backend as $1. Prints one `name=value` line for each fact.
fact() { printf '%s=%s\n' "$1" "$2"; }

prefixes() { printf '%s\n' "${ROCM_PATH:-}:${HIP_PATH:-}:${CMAKE_PREFIX_PATH:-}" | tr : '\n' | sed '/^$/d'; }

packaged_rocm() {
  [ "$ROCM_PATH" = /usr ] || return
  dpkg-query -Wf '${Version}' libamdhip64-dev || rpm -q --qf '%{VERSION}' rocm-hip-devel
}

probe_hip() {
  fact hipcc "$ROCM_HIPCC"
  [ -n "$ROCM_HIPCC" ] || return
  fact clang "$ROCM_CLANGXX"
  fact clang_c "$ROCM_CLANG"
  fact compiler_version "$("$ROCM_CLANGXX" --version | head -n 1)"
  fact hip "$(printf '%s\n' "$about" | sed -n 's/^HIP version: //p')"
  fact rocm "$(cat "$ROCM_PATH/.info/version" || cat "$ROCM_PATH"/core*/.info/version || packaged_rocm)"
  fact objdump "$(first_existing "$("$ROCM_CLANGXX" -print-prog-name=llvm-objdump)" "$(command -v llvm-objdump)")"
  prefixes | while read -r prefix; do
    [ ! -e "$prefix/include/rocwmma/rocwmma.hpp" ] || fact rocwmma yes
    for lib in "$prefix/lib" "$prefix/lib64" "$prefix"/lib/*-linux-gnu; do
      for file in "$lib"/libamdhip64.so "$lib"/libhipblas.so "$lib"/librocblas.so; do
        [ ! -e "$file" ] || fact library "$file"
      done
      for folder in "$lib"/rocblas/library "$lib"/rocblas/*/library; do
        ls -R "$folder" | sed -n 's/^\(TensileLibrary\|Kernels\).*\(gfx[0-9][0-9a-f]*\).*/rocblas_target=\2/p' | sort -u
      done
    done
  done
}

probe_cuda() {
  nvcc=$(first_existing "${CUDACXX:-}" "$(command -v nvcc)" "${CUDA_HOME:-${CUDA_PATH:-/usr/local/cuda}}/bin/nvcc")
  fact nvcc "$nvcc"
  fact compiler_version "$("$nvcc" --version | grep release)"
}

{
  fact machine "$(uname -m)"
  fact distro "$(. /etc/os-release; [ "$ID" != debian ] || VERSION_ID=$VERSION_CODENAME; echo "$ID-$VERSION_ID")"
  fact cmake "$(cmake --version | head -n 1)"
  fact ninja "$(command -v ninja)"
  fact ccache "$(ccache --version | head -n 1)"
  "probe_$1"
  for name in ROCM_PATH HIP_PLATFORM HIP_DEVICE_LIB_PATH CMAKE_PREFIX_PATH PATH; do
    eval "fact env.$name \"\${$name:-}\""
  done
} 2>/dev/null
