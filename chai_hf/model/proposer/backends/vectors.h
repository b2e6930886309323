/* All that the kernel needs of a CPU: AVX-512 with VNNI, AVX2 with or without it, or NEON with or without dot products.
 *
 * dot(sums, weights, inputs) adds four products of bytes to each lane of sums, exactly. Inputs are signed, and a weight
 * is stored with WEIGHT_OFFSET added. ROWS is how many tokens' sums fit in the registers.
 */
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#if defined(__aarch64__)
#define LANES 4
#elif defined(__AVX512VNNI__)
#define LANES 16
#else
#define LANES 8
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));

INLINE vec load(const float *from) { vec v; memcpy(&v, from, sizeof v); return v; }
INLINE void store(float *to, vec v) { memcpy(to, &v, sizeof v); }
INLINE ivec load_bytes(const int8_t *from) { ivec v; memcpy(&v, from, sizeof v); return v; }
INLINE vec all(float value) { return value - (vec){0}; }
INLINE ivec all_four(const void *bytes) { int32_t four; memcpy(&four, bytes, 4); return four + (ivec){0}; }

#ifdef __aarch64__
#include <arm_neon.h>
#define ROWS 6
#define WEIGHT_OFFSET 0

INLINE vec multiply_add(vec a, vec b, vec sum) { return (vec)vfmaq_f32((float32x4_t)sum, (float32x4_t)a, (float32x4_t)b); }
INLINE vec larger(vec a, vec b) { return (vec)vmaxq_f32((float32x4_t)a, (float32x4_t)b); }
INLINE vec smaller(vec a, vec b) { return (vec)vminq_f32((float32x4_t)a, (float32x4_t)b); }
INLINE vec load_halves(const uint16_t *from) { return (vec)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }
INLINE void store_halves(uint16_t *to, vec v) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)v))); }

INLINE ivec dot(ivec sums, ivec weights, ivec inputs) {
    int8x16_t w = (int8x16_t)weights, x = (int8x16_t)inputs;
#ifdef __ARM_FEATURE_DOTPROD
    return (ivec)vdotq_s32((int32x4_t)sums, w, x);
#else
    int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(w), vget_low_s8(x)), vmull_high_s8(w, x));
    return (ivec)vpadalq_s16((int32x4_t)sums, pairs);
#endif
}

#else
#include <immintrin.h>

#if LANES == 16
#define X86(name) _mm512_##name
#define ROWS 6
typedef __m256i halves;
#else
#define X86(name) _mm256_##name
#define ROWS 4
typedef __m128i halves;
#endif

INLINE vec multiply_add(vec a, vec b, vec sum) { return X86(fmadd_ps)(a, b, sum); }
INLINE vec larger(vec a, vec b) { return X86(max_ps)(a, b); }
INLINE vec smaller(vec a, vec b) { return X86(min_ps)(a, b); }
INLINE vec load_halves(const uint16_t *from) { halves h; memcpy(&h, from, sizeof h); return X86(cvtph_ps)(h); }
INLINE void store_halves(uint16_t *to, vec v) { halves h = X86(cvtps_ph)(v, 0); memcpy(to, &h, sizeof h); }

#if defined(__AVX512VNNI__)
#define WEIGHT_OFFSET 128
INLINE ivec dot(ivec sums, ivec weights, ivec inputs) {
    return (ivec)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)inputs);
}
#elif defined(__AVXVNNI__)
#define WEIGHT_OFFSET 128
INLINE ivec dot(ivec sums, ivec weights, ivec inputs) {
    return (ivec)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)weights, (__m256i)inputs);
}
#else
#define WEIGHT_OFFSET 0
INLINE ivec dot(ivec sums, ivec weights, ivec inputs) { /* with the weight's sign moved to the input, no pair overflows */
    __m256i w = (__m256i)weights, pairs = _mm256_maddubs_epi16(_mm256_abs_epi8(w), _mm256_sign_epi8((__m256i)inputs, w));
    sums += (ivec)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
    __asm__("" : "+x"(sums)); /* or the compiler regroups the additions, and runs out of registers */
    return sums;
}
#endif
#endif
