// A FAKE: see ggml.h. It works from shapes and bytes alone, as ggml does, and shares no code with the smoke program.
#include <math.h>
#include <string.h>

#include "ggml.h"

static int64_t count(const ggml_tensor *t) { return t->ne[0] * t->ne[1] * t->ne[2] * t->ne[3]; }

static float half_at(const uint8_t *bytes) { return *reinterpret_cast<const _Float16 *>(bytes); }

static float get(const ggml_tensor *t, int64_t i0, int64_t i1, int64_t i2) {
    const int64_t i = (i2 * t->ne[1] + i1) * t->ne[0] + i0;
    if (t->type == GGML_TYPE_F32) return reinterpret_cast<const float *>(t->data)[i];
    if (t->type == GGML_TYPE_F16) return half_at(t->data + 2 * i);
    const uint8_t *block = t->data + i / 32 * (t->type == GGML_TYPE_Q8_0 ? 34 : 18);
    if (t->type == GGML_TYPE_Q8_0) return half_at(block) * static_cast<int8_t>(block[2 + i % 32]);
    return half_at(block) * ((block[2 + i % 16] >> (i % 32 < 16 ? 0 : 4) & 15) - 8);
}

static float im2col(const ggml_tensor *t, int64_t column, int64_t x, int64_t y) {
    const ggml_tensor *kernel = t->src[0], *image = t->src[1];
    const int64_t width = kernel->ne[0], height = t->is_2d ? kernel->ne[1] : 1, channel = column / (width * height);
    x = x * t->stride[0] + column % width - t->pad[0];
    y = y * t->stride[1] + column / width % height - t->pad[1];
    if (x < 0 || x >= image->ne[0] || y < 0 || y >= image->ne[1]) return 0;
    return t->is_2d ? get(image, x, y, channel) : get(image, x, channel, 0);
}

static float dot(const ggml_tensor *a, int64_t a1, int64_t a2, const ggml_tensor *b, int64_t b1, int64_t b2) {
    float sum = 0;
    for (int64_t i = 0; i < a->ne[0]; i++) sum += get(a, i, a1, a2) * get(b, i, b1, b2);
    return sum;
}

static float attention(const ggml_tensor *t, int64_t i, int64_t head, int64_t row) {
    const ggml_tensor *q = t->src[0], *k = t->src[1], *v = t->src[2], *mask = t->src[3];
    const int64_t kv_head = head * k->ne[2] / q->ne[2];
    static float weights[4096];  // worked out once for each row of the answer
    float sum = 0, total = 0;
    for (int64_t key = 0; key < k->ne[1]; key++) {
        if (i == 0) weights[key] = expf(t->scale * dot(q, row, head, k, key, kv_head) + (mask ? get(mask, key, row, 0) : 0));
        sum += weights[key] * get(v, i, key, kv_head);
        total += weights[key];
    }
    return sum / total;
}

void fake_compute(ggml_tensor *t, float gain) {
    for (int64_t i = 0; i < count(t); i++) {
        const int64_t i0 = i % t->ne[0], i1 = i / t->ne[0] % t->ne[1], i2 = i / t->ne[0] / t->ne[1];
        if (strcmp(t->op, "IM2COL") == 0) {
            reinterpret_cast<_Float16 *>(t->data)[i] = gain * im2col(t, i0, i1, i2);
        } else {
            const bool product = strcmp(t->op, "MUL_MAT") == 0;
            reinterpret_cast<float *>(t->data)[i] =
                gain * (product ? dot(t->src[0], i0, i2, t->src[1], i1, i2) : attention(t, i0, i1, i2));
        }
    }
}

ggml_context *ggml_init(ggml_init_params) { return nullptr; }

size_t ggml_nbytes(const ggml_tensor *t) { return count(t) * (t->type == GGML_TYPE_F32 ? 4 : 2); }

ggml_tensor *ggml_new_tensor_4d(ggml_context *, ggml_type type, int64_t n0, int64_t n1, int64_t n2, int64_t n3) {
    return new ggml_tensor{type, {n0, n1, n2, n3}, new uint8_t[4 * n0 * n1 * n2 * n3]};
}

static ggml_tensor *node(const char *op, ggml_type type, int64_t n0, int64_t n1, int64_t n2, ggml_tensor *a, ggml_tensor *b) {
    ggml_tensor *t = ggml_new_tensor_4d(nullptr, type, n0, n1, n2, 1);
    t->op = op, t->src[0] = a, t->src[1] = b;
    return t;
}

ggml_tensor *ggml_im2col(ggml_context *, ggml_tensor *kernel, ggml_tensor *image, int s0, int s1, int p0, int p1, int, int,
                         bool is_2d, ggml_type type) {
    const int64_t width = (image->ne[0] + 2 * p0 - kernel->ne[0]) / s0 + 1;
    const int64_t height = is_2d ? (image->ne[1] + 2 * p1 - kernel->ne[1]) / s1 + 1 : 1;
    ggml_tensor *t = node("IM2COL", type, count(kernel), width, height, kernel, image);
    t->stride[0] = s0, t->stride[1] = s1, t->pad[0] = p0, t->pad[1] = p1, t->is_2d = is_2d;
    return t;
}

ggml_tensor *ggml_mul_mat(ggml_context *, ggml_tensor *a, ggml_tensor *b) {
    return node("MUL_MAT", GGML_TYPE_F32, a->ne[1], b->ne[1], b->ne[2], a, b);
}

ggml_tensor *ggml_flash_attn_ext(ggml_context *, ggml_tensor *q, ggml_tensor *k, ggml_tensor *v, ggml_tensor *mask,
                                 float scale, float, float) {
    ggml_tensor *t = node("FLASH_ATTN_EXT", GGML_TYPE_F32, q->ne[0], q->ne[2], q->ne[1], q, k);
    t->src[2] = v, t->src[3] = mask, t->scale = scale;
    return t;
}
