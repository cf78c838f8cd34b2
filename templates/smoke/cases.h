// The cases: for each, a graph of one node, its inputs, and the answer worked out in plain loops.
#pragma once

#include "ggml_api.h"
#include "values.h"

struct Problem {
    struct Upload {
        ggml_tensor *tensor;
        Bytes bytes;
    };
    std::vector<Upload> uploads;
    ggml_tensor *output = nullptr;  // stays null if this ggml lacks the op
    Values expected;

    ggml_tensor *tensor(ggml_context *ctx, ggml_type type, const Input &input, int n0, int n1, int n2, int n3 = 1) {
        uploads.push_back({ggml_new_tensor_4d(ctx, type, n0, n1, n2, n3), input.bytes});
        return uploads.back().tensor;
    }
};

struct Answer {
    Bytes bytes;
    bool in_host_memory;
};

// A height of 1 is the one-dimensional form, as in whisper's encoder. The other form's kernel is square, as in
// models: ggml's GPU code of 2024 gets any other shape wrong on every GPU, which would say nothing about one build.
inline Problem im2col(ggml_context *ctx, int width, int height) {
    const bool is_2d = height > 1;
    const int channels = 5, kernel_w = 3, stride_w = 2, pad_w = 1;
    const int kernel_h = is_2d ? kernel_w : 1, pad_h = is_2d ? 2 : 0;
    const Input kernel = as_f16(random_values(kernel_w * kernel_h * channels));
    const Input image = as_f32(random_values(width * height * channels));

    Problem p;
    ggml_tensor *a = is_2d ? p.tensor(ctx, GGML_TYPE_F16, kernel, kernel_w, kernel_h, channels)
                           : p.tensor(ctx, GGML_TYPE_F16, kernel, kernel_w, channels, 1);
    ggml_tensor *b = is_2d ? p.tensor(ctx, GGML_TYPE_F32, image, width, height, channels)
                           : p.tensor(ctx, GGML_TYPE_F32, image, width, channels, 1);
    p.output = api::im2col(0, ctx, a, b, stride_w, int{is_2d}, pad_w, pad_h, 1, int{is_2d}, is_2d);

    for (int top = -pad_h; top + kernel_h <= height + pad_h; top++)
        for (int left = -pad_w; left + kernel_w <= width + pad_w; left += stride_w)
            for (int channel = 0; channel < channels; channel++)
                for (int y = top; y < top + kernel_h; y++)
                    for (int x = left; x < left + kernel_w; x++) {
                        const bool inside = x >= 0 && x < width && y >= 0 && y < height;
                        p.expected.push_back(inside ? image.values[(channel * height + y) * width + x] : 0);
                    }
    return p;
}

inline double dot(const float *a, const float *b, int length) {
    double sum = 0;
    for (int i = 0; i < length; i++) sum += static_cast<double>(a[i]) * b[i];
    return sum;
}

inline Problem mul_mat(ggml_context *ctx, ggml_type type, int rows, int batches = 1) {
    const int depth = 512, outputs = 128, count = depth * outputs * batches;
    const Input weights = type == GGML_TYPE_F32   ? as_f32(random_values(count))
                          : type == GGML_TYPE_F16 ? as_f16(random_values(count))
                                                  : random_quantised(count, type == GGML_TYPE_Q8_0 ? 8 : 4);
    const Input activations = as_f32(random_activations(depth * rows * batches));

    Problem p;
    ggml_tensor *a = p.tensor(ctx, type, weights, depth, outputs, batches);
    ggml_tensor *b = p.tensor(ctx, GGML_TYPE_F32, activations, depth, rows, batches);
    p.output = ggml_mul_mat(ctx, a, b);

    for (int batch = 0; batch < batches; batch++)
        for (int row = 0; row < rows; row++)
            for (int output = 0; output < outputs; output++)
                p.expected.push_back(dot(&weights.values[(batch * outputs + output) * depth],
                                         &activations.values[(batch * rows + row) * depth], depth));
    return p;
}

// Each row sees more keys than the one before, and has a bias on them.
inline Values causal_mask(int keys, int rows) {
    Values mask = random_values(keys * rows);
    for (int row = 0; row < rows; row++)
        for (int key = keys / 2 + 2 * row; key < keys; key++) mask[row * keys + key] = -INFINITY;
    return mask;
}

// ggml takes its matrix-instruction kernels only with a mask, grouped heads, 256 keys and many rows.
inline Problem flash_attn(ggml_context *ctx, int head_size, int rows) {
    const int keys = 256, kv_heads = 2, group = 4, heads = kv_heads * group;
    const float scale = 4 / sqrtf(head_size);  // sharp enough that a plain mean of the values is far off
    const Input q = as_f32(random_values(head_size * rows * heads));
    const Input k = as_f16(random_values(head_size * keys * kv_heads));
    const Input v = as_f16(random_values(head_size * keys * kv_heads));
    const Input mask = as_f16(causal_mask(keys, api::mask_rows(rows)));

    Problem p;
    p.output = api::flash_attn<4>(0, ctx, p.tensor(ctx, GGML_TYPE_F32, q, head_size, rows, heads),
                                  p.tensor(ctx, GGML_TYPE_F16, k, head_size, keys, kv_heads),
                                  p.tensor(ctx, GGML_TYPE_F16, v, head_size, keys, kv_heads),
                                  p.tensor(ctx, GGML_TYPE_F16, mask, keys, api::mask_rows(rows), 1), scale);

    p.expected.resize(head_size * heads * rows);
    for (int row = 0; row < rows; row++)
        for (int head = 0; head < heads; head++) {
            const float *query = &q.values[(head * rows + row) * head_size];
            float *result = &p.expected[(row * heads + head) * head_size];
            double total = 0;
            for (int key = 0; key < keys; key++) {
                const int at = (head / group * keys + key) * head_size;
                const double weight = exp(scale * dot(query, &k.values[at], head_size) + mask.values[row * keys + key]);
                total += weight;
                for (int i = 0; i < head_size; i++) result[i] += weight * v.values[at + i];
            }
            for (int i = 0; i < head_size; i++) result[i] /= total;
        }
    return p;
}

struct Case {
    const char *op, *name;
    Problem (*make)(ggml_context *);
};

// One row takes ggml's vector kernels. Many rows take hipBLAS for floats, and ggml's tiled kernels for quantised types.
inline const Case CASES[] = {
    {"IM2COL", "1d", [](ggml_context *ctx) { return im2col(ctx, 301, 1); }},
    {"IM2COL", "2d", [](ggml_context *ctx) { return im2col(ctx, 37, 19); }},
    {"MUL_MAT", "f32, 1 row", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_F32, 1); }},
    {"MUL_MAT", "f16, 1 row", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_F16, 1); }},
    {"MUL_MAT", "q8_0, 1 row", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_Q8_0, 1); }},
    {"MUL_MAT", "q4_0, 1 row", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_Q4_0, 1); }},
    {"MUL_MAT", "q8_0, 24 rows", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_Q8_0, 24); }},
    {"MUL_MAT", "q4_0, 72 rows", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_Q4_0, 72); }},
    {"MUL_MAT", "f32, 72 rows", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_F32, 72); }},
    {"MUL_MAT", "f16, 72 rows", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_F16, 72); }},
    {"MUL_MAT", "f16, 3 batches of 24 rows", [](ggml_context *ctx) { return mul_mat(ctx, GGML_TYPE_F16, 24, 3); }},
    {"FLASH_ATTN_EXT", "head 128, 1 row", [](ggml_context *ctx) { return flash_attn(ctx, 128, 1); }},
    {"FLASH_ATTN_EXT", "head 64, 35 rows", [](ggml_context *ctx) { return flash_attn(ctx, 64, 35); }},
    {"FLASH_ATTN_EXT", "head 128, 16 rows", [](ggml_context *ctx) { return flash_attn(ctx, 128, 16); }},
};
