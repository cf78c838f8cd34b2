// The ways in which ggml has left a kernel without a body, and real kernels that look like them.
#include <hip/hip_runtime.h>

[[noreturn]] static __device__ void no_device_code(const char *file, int line) {
    printf("%s:%d: no device code\n", file, line);
    abort();
    __builtin_unreachable();
}

extern "C" {
__global__ void stub_that_prints(float *) { no_device_code(__FILE__, __LINE__); }
__global__ void stub_that_traps(float *) { __builtin_trap(); }
__global__ void stub_that_returns(float *) {}
__global__ void real_and_tiny(float *x) { *x = 0; }
__global__ void real_with_a_guard(float *x) {
    if (x[threadIdx.x] < 0) no_device_code(__FILE__, __LINE__);
    x[threadIdx.x] += 1;
}
}
