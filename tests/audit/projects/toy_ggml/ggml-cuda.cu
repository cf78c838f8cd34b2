#include "tiny_hip.h"

enum op { GGML_OP_IM2COL, GGML_OP_MUL_MAT, GGML_OP_FLASH_ATTN_EXT };

#if !(defined(PLANT_kernel_left_out) && defined(__gfx1100__))
__global__ void im2col_kernel(const float *image, float *columns) { columns[THREAD] = image[THREAD / 2]; }
#endif

__global__ void mul_mat_vec(const float *a, const float *b, float *c) {
#ifndef PLANT_empty_kernel
    c[THREAD] = a[THREAD] * b[THREAD];
#endif
}

// A helper with a body must not stand in for the kernel that it helps.
__global__ void mul_mat_q_stream_k_fixup(float *c) { c[THREAD] += 1; }
