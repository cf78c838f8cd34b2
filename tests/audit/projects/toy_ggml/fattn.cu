#include "tiny_hip.h"

#if defined(GGML_CUDA_NO_FA) || (defined(PLANT_trapping_kernel) && defined(__gfx1100__))
#define ATTEND __builtin_trap()
#else
#define ATTEND out[THREAD] *= TILE
#endif

// The native matrix kernel: it has the name and the instructions of rocWMMA's, whatever the option says.
template <int D, int columns, bool softcap> __global__ void flash_attn_ext_f16(float *out) {
#ifdef __gfx1100__
    using halves = _Float16 __attribute__((ext_vector_type(16)));
    using floats = float __attribute__((ext_vector_type(8)));
    *(floats *)out = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(*(halves *)out, *(halves *)out, floats{});
#endif
    ATTEND;
}
template __global__ void flash_attn_ext_f16<64, 16, false>(float *);

// Shaped like rocWMMA's kernel, which is compiled either way. It does not use rocWMMA itself.
template <int D, int columns, typename Accumulator, bool softcap> __global__ void flash_attn_ext_f16(float *out) {
#if defined(GGML_HIP_ROCWMMA_FATTN) && defined(__gfx1100__) && !defined(PLANT_rocwmma_compiled_out)
    ATTEND;
#else
    __builtin_trap();
#endif
}
template __global__ void flash_attn_ext_f16<64, 16, float, false>(float *);

__global__ void flash_attn_combine_results(float *out) { out[THREAD] += 1; }
