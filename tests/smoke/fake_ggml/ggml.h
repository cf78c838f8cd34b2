// A FAKE ggml: the few calls that the smoke program makes, so that a test can stand in for a GPU and plant faults.
#pragma once

#include <stddef.h>
#include <stdint.h>

extern "C" {

enum ggml_type { GGML_TYPE_F32, GGML_TYPE_F16, GGML_TYPE_Q4_0, GGML_TYPE_Q8_0 };

struct ggml_tensor {
    ggml_type type;
    int64_t ne[4];
    uint8_t *data;
    const char *op;
    ggml_tensor *src[4];
    int stride[2], pad[2];
    bool is_2d;
    float scale;
};
struct ggml_context;
struct ggml_cgraph {
    ggml_tensor *node;
};
struct ggml_init_params {
    size_t size;
    void *buffer;
    bool no_alloc;
};
struct ggml_backend {
    const char *name;
    bool is_host;
    bool (*supports)(const ggml_tensor *);
    int (*compute)(ggml_tensor *);
};
typedef ggml_backend *ggml_backend_t, *ggml_backend_buffer_t;

ggml_context *ggml_init(ggml_init_params);
size_t ggml_nbytes(const ggml_tensor *);
ggml_tensor *ggml_new_tensor_4d(ggml_context *, ggml_type, int64_t, int64_t, int64_t, int64_t);
ggml_tensor *ggml_im2col(ggml_context *, ggml_tensor *, ggml_tensor *, int, int, int, int, int, int, bool, ggml_type);
ggml_tensor *ggml_mul_mat(ggml_context *, ggml_tensor *, ggml_tensor *);
#ifndef FAKE_WITHOUT_FLASH_ATTN
ggml_tensor *ggml_flash_attn_ext(ggml_context *, ggml_tensor *, ggml_tensor *, ggml_tensor *, ggml_tensor *, float scale,
                                 float max_bias, float soft_cap);
#endif

// Works out a node. Every value of the answer is multiplied by `gain`.
void fake_compute(ggml_tensor *, float gain);

}
