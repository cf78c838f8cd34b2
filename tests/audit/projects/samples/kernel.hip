#include "../toy_ggml/tiny_hip.h"

__attribute__((device, noinline)) static float twice(float x) { return x + x; }

extern "C" __global__ void NAME(float *x) { x[THREAD] = twice(x[THREAD]); }
