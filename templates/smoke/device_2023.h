// Running a graph on a ggml from before December 2023, whose CPU loop hands a node to the GPU if its inputs are there.
// The inputs' host copies are poisoned after the upload, so a right answer can only have come from the GPU.
#pragma once

#include "cases.h"
#include "report.h"

// That loop also hands over any large product, even where there is no GPU. These take the two calls' places.
extern "C" __attribute__((weak)) bool ggml_cuda_can_mul_mat(void *a, void *b, void *product) {
    return on_gpu && api::lookup<bool(void *, void *, void *)>(__func__, RTLD_NEXT)(a, b, product);
}
extern "C" __attribute__((weak)) bool ggml_cuda_compute_forward(void *params, void *node) {
    return on_gpu && api::lookup<bool(void *, void *)>(__func__, RTLD_NEXT)(params, node);
}

class Device {
public:
    explicit Device(char **) {
        if (!on_gpu) {
            say("backend\tCPU\t1");
            return;
        }
        if (!upload_to_gpu) refuse("no-backend");
        const int devices = api::lookup<int()>("ggml_cuda_get_device_count")();
        if (devices < 1) refuse("no-device");
        say("backend\tCUDA\t%d", devices);
    }

    static ggml_init_params context_params() { return {16 << 20, nullptr, false}; }

    bool supports(const ggml_tensor *) const { return true; }

    Answer solve(ggml_context *ctx, const Problem &problem) const {
        for (const auto &[tensor, bytes] : problem.uploads) {
            memcpy(tensor->data, bytes.data(), bytes.size());
            if (!on_gpu) continue;
            tensor->backend = GGML_BACKEND_GPU;
            upload_to_gpu(tensor->data, tensor);
            memset(tensor->data, POISON, bytes.size());
        }
        uint8_t *output = static_cast<uint8_t *>(problem.output->data);
        memset(output, POISON, ggml_nbytes(problem.output));

        ggml_cgraph *graph = ggml_new_graph(ctx);
        ggml_build_forward_expand(graph, problem.output);
        ggml_graph_compute_with_ctx(ctx, graph, 1);
        return {Bytes(output, output + ggml_nbytes(problem.output)), !on_gpu};
    }

private:
    using Upload = void(void *, ggml_tensor *);
    Upload *upload_to_gpu = api::lookup<Upload>("ggml_cuda_transform_tensor");
};
