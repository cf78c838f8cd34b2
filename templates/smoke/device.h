// Running a graph on one ggml backend. No scheduler is in between, so nothing can move the graph to the CPU.
#pragma once

#include <type_traits>

#include "cases.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "report.h"

class Device {
public:
    explicit Device(char **cpu_modules) : backend(on_gpu ? open_gpu() : open_cpu(cpu_modules)) {}
    ~Device() { ggml_backend_free(backend); }

    static ggml_init_params context_params() {
        return {16 * ggml_tensor_overhead() + ggml_graph_overhead(), nullptr, true};
    }

    bool supports(const ggml_tensor *op) const { return ggml_backend_supports_op(backend, op); }

    Answer solve(ggml_context *ctx, const Problem &problem) const {
        ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(ctx, backend);
        if (!buffer) fail("the backend could not allocate a buffer: out of memory");
        for (const auto &upload : problem.uploads) {
            ggml_backend_tensor_set(upload.tensor, upload.bytes.data(), 0, upload.bytes.size());
        }
        Bytes output(ggml_nbytes(problem.output), POISON);
        ggml_backend_tensor_set(problem.output, output.data(), 0, output.size());

        ggml_cgraph *graph = ggml_new_graph(ctx);
        ggml_build_forward_expand(graph, problem.output);
        if (!compute(backend, graph)) fail("the backend reported that computing the graph failed");
        ggml_backend_synchronize(backend);

        ggml_backend_tensor_get(problem.output, output.data(), 0, output.size());
        const bool in_host_memory = is_host(0, buffer);
        ggml_backend_buffer_free(buffer);
        return {output, in_host_memory};
    }

private:
    ggml_backend_t backend;

    static ggml_backend_t open_gpu() {
        auto init = api::lookup<ggml_backend_t(int)>("ggml_backend_cuda_init");
        auto count = api::lookup<int()>("ggml_backend_cuda_get_device_count");
        if (!init) refuse("no-backend");
        ggml_backend_t backend = init(0);
        if (!backend) refuse("no-device");
        say("backend\t%s\t%d", ggml_backend_name(backend), count ? count() : 1);
        return backend;
    }

    static ggml_backend_t open_cpu(char **modules) {
        void *module = usable_module(modules);
        auto init = api::lookup<ggml_backend_t()>("ggml_backend_cpu_init", module);
        ggml_backend_t backend = init ? init() : nullptr;
        if (!backend) refuse("no-backend");
        // ggml's threads spin while they wait, which is slow beside a build.
        auto set_threads = api::lookup<void(ggml_backend_t, int)>("ggml_backend_cpu_set_n_threads", module);
        if (set_threads) set_threads(backend, 1);
        say("backend\t%s\t1", ggml_backend_name(backend));
        return backend;
    }

    // A build with GGML_CPU_ALL_VARIANTS has one module for each CPU level, and each scores itself on this CPU.
    static void *usable_module(char **paths) {
        for (; *paths; paths++) {
            void *module = dlopen(*paths, RTLD_NOW);
            auto score = module ? api::lookup<int()>("ggml_backend_score", module) : nullptr;
            if (score && score() > 0) return module;
        }
        return RTLD_DEFAULT;
    }

    template <class Buffer> static auto is_host(int, Buffer buffer) -> decltype(ggml_backend_buffer_is_host(buffer)) {
        return ggml_backend_buffer_is_host(buffer);
    }
    // Before that function, a backend allocated only its own kind of memory.
    template <class Buffer> static bool is_host(long, Buffer) { return !on_gpu; }

    template <class Backend> static bool compute(Backend backend, ggml_cgraph *graph) {
        using Status = decltype(ggml_backend_graph_compute(backend, graph));
        if constexpr (std::is_void_v<Status>) {
            ggml_backend_graph_compute(backend, graph);
            return true;
        } else if constexpr (std::is_same_v<Status, bool>) {
            return ggml_backend_graph_compute(backend, graph);
        } else {
            return ggml_backend_graph_compute(backend, graph) == 0;
        }
    }
};
