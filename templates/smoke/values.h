// Inputs, their encodings and the measure of error. None of it calls ggml, so a fault in ggml cannot hide itself.
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include <vector>

using Values = std::vector<float>;
using Bytes = std::vector<uint8_t>;

// Bytes of this are NaN in F16 and in F32, so an element that no kernel writes cannot pass.
constexpr uint8_t POISON = 0xff;

inline int random_below(int bound) {
    static uint64_t state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return static_cast<int>((state >> 33) % bound);
}

// Multiples of 1/1024 in [-1, 1], which F16 holds exactly.
inline Values random_values(size_t count) {
    Values values(count);
    for (float &value : values) value = (random_below(2049) - 1024) / 1024.0f;
    return values;
}

// ggml rounds a quantised product's other side to 8 bits, in blocks of 32. These lose nothing by that, so that the
// rounding, which can take two fifths of the limit, is not counted against the kernel.
inline Values random_activations(size_t count) {
    Values values(count);
    for (size_t i = 0; i < count; i++) {
        const int step = i % 32 == 0 ? 127 - 254 * random_below(2) : random_below(255) - 127;
        values[i] = step / 128.0f;
    }
    return values;
}

// For zero, infinities and the normal numbers that F16 holds exactly.
inline uint16_t to_half(float value) {
    const int sign = value < 0 ? 0x8000 : 0;
    if (value == 0) return 0;
    if (isinf(value)) return sign | 0x7c00;
    int exponent;
    const float fraction = frexpf(fabsf(value), &exponent);
    return sign | (exponent + 14) << 10 | (static_cast<int>(fraction * 2048) & 0x3ff);
}

inline float from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    if (exponent == 0x1f) return NAN;
    const float magnitude = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    return bits & 0x8000 ? -magnitude : magnitude;
}

inline void append_half(Bytes &bytes, float value) {
    const uint16_t bits = to_half(value);
    bytes.push_back(bits & 0xff);
    bytes.push_back(bits >> 8);
}

// What a tensor holds, and the numbers that it stands for.
struct Input {
    Values values;
    Bytes bytes;
};

inline Input as_f32(const Values &values) {
    Bytes bytes(values.size() * sizeof(float));
    memcpy(bytes.data(), values.data(), bytes.size());
    return {values, bytes};
}

inline Input as_f16(const Values &values) {
    Bytes bytes;
    for (float value : values) append_half(bytes, value);
    return {values, bytes};
}

inline Values from_f32(const Bytes &bytes) {
    Values values(bytes.size() / sizeof(float));
    memcpy(values.data(), bytes.data(), bytes.size());
    return values;
}

inline Values from_f16(const Bytes &bytes) {
    Values values;
    for (size_t i = 0; i < bytes.size(); i += 2) values.push_back(from_half(bytes[i] | bytes[i + 1] << 8));
    return values;
}

// Q8_0 or Q4_0: blocks of an F16 scale and 32 integers. Q4_0 keeps integers i and i + 16 in one byte, each plus 8.
inline Input random_quantised(size_t count, int bits) {
    const int levels = 1 << (bits - 1);
    Input input;
    for (size_t block = 0; block < count / 32; block++) {
        const float scale = (8 + random_below(8)) / (16.0f * levels);
        int quants[32];
        for (int &quant : quants) {
            quant = random_below(2 * levels - 1) - (levels - 1);
            input.values.push_back(scale * quant);
        }
        append_half(input.bytes, scale);
        for (int i = 0; i < 4 * bits; i++) {
            input.bytes.push_back(bits == 8 ? quants[i] : (quants[i] + 8) | (quants[i + 16] + 8) << 4);
        }
    }
    return input;
}

// Normalised mean squared error. It is not finite if any result is not.
inline double nmse(const Values &actual, const Values &expected) {
    if (actual.size() != expected.size()) return NAN;
    double error = 0, energy = 0;
    for (size_t i = 0; i < expected.size(); i++) {
        const double difference = static_cast<double>(actual[i]) - expected[i];
        error += difference * difference;
        energy += static_cast<double>(expected[i]) * expected[i];
    }
    return error / energy;
}
