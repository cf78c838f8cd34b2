// One interface over the eras of ggml's API. Eras are told apart by signatures, because forks and vendored copies
// have no version to go by.
#pragma once

#include <dlfcn.h>

#include <type_traits>

#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "ggml.h"

namespace api {

// Backends are looked up by symbol. ggml's registry would start every backend, and rocBLAS aborts with no GPU.
template <class Signature> Signature *lookup(const char *name, void *library = RTLD_DEFAULT) {
    return reinterpret_cast<Signature *>(dlsym(library, name));
}

// In each pair below, a call with 0 takes the first overload if this ggml has the function, and else the second.

// The destination type became a parameter in January 2024. It was F16 before.
template <class... Args> auto im2col(int, Args... args) -> decltype(ggml_im2col(args..., GGML_TYPE_F16)) {
    return ggml_im2col(args..., GGML_TYPE_F16);
}
template <class... Args> auto im2col(long, Args... args) -> decltype(ggml_im2col(args...)) {
    return ggml_im2col(args...);
}
inline ggml_tensor *im2col(...) { return nullptr; }

// Parameters after the scale were added one by one (ALiBi, soft cap), and zero turns each off.
template <int zeros_left, class... Args>
auto flash_attn(int, Args... args) -> decltype(ggml_flash_attn_ext(args...)) {
    return ggml_flash_attn_ext(args...);
}
template <int zeros_left, class... Args> ggml_tensor *flash_attn(long, Args... args) {
    if constexpr (zeros_left > 0) {
        return flash_attn<zeros_left - 1>(0, args..., 0.0f);
    } else {
        return nullptr;
    }
}

template <class Buffer> auto is_host(int, Buffer buffer) -> decltype(ggml_backend_buffer_is_host(buffer)) {
    return ggml_backend_buffer_is_host(buffer);
}
// Before this function, the GPU backend had no kind of buffer but its own.
template <class Buffer> bool is_host(long, Buffer) { return false; }

// The graph goes straight to one backend: no scheduler is there to move it to the CPU.
template <class Backend> bool compute(Backend backend, ggml_cgraph *graph) {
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

inline int mask_rows(int queries) {
#ifdef GGML_KQ_MASK_PAD
    return GGML_PAD(queries, GGML_KQ_MASK_PAD);
#else
    return queries;
#endif
}

}  // namespace api
