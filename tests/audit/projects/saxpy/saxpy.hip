#include <hip/hip_runtime.h>

__global__ void saxpy_kernel(float a, const float *x, float *y) { y[threadIdx.x] += a * x[threadIdx.x]; }

void saxpy(float a, const float *x, float *y, int count) { saxpy_kernel<<<1, count>>>(a, x, y); }
