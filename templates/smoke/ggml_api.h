// One way to make each op in every era of ggml. Eras are told apart by signatures, because forks and vendored copies
// have no version to go by.
#pragma once

#include <dlfcn.h>

#include "ggml.h"

namespace api {

// Backends are looked up by symbol. ggml's registry would start every backend, and rocBLAS aborts with no GPU.
template <class Signature> Signature *lookup(const char *name, void *library = RTLD_DEFAULT) {
    return reinterpret_cast<Signature *>(dlsym(library, name));
}

// Below, a call with 0 takes the first overload that this ggml can compile. Null means that it lacks the op.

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

inline int mask_rows(int queries) {
#ifdef GGML_KQ_MASK_PAD
    return GGML_PAD(queries, GGML_KQ_MASK_PAD);
#else
    return queries;
#endif
}

}  // namespace api
