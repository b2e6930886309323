/* A whole forward pass of a Llama or GPT-2 model over a tree of tokens, for x86 with AVX2 or AVX-512.
 *
 * Weights are int8 with a scale for each output, and keys and values are half precision. All arithmetic is fp32, and
 * in the same order for a token wherever it stands, so neither its batch nor a cache changes a bit of its result.
 * HEAD (a head's width) and GROUP (query heads for each key head) are set when this is compiled.
 */
#include <immintrin.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX512F__
#define LANES 16
#define ROWS 12
#define V(op) _mm512_##op##_ps
#define FROM_INT8(p) _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)(p))))
#define FROM_HALF(p) _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(p)))
#else
#define LANES 8
#define ROWS 6
#define V(op) _mm256_##op##_ps
#define FROM_INT8(p) _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(p))))
#define FROM_HALF(p) _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(p)))
#endif
#define PANEL (2 * LANES)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));

/* weight is [outputs / PANEL][inputs][PANEL]; it, scale and bias are padded to whole panels. */
typedef struct { const int8_t *weight; const float *scale, *bias; int outputs, inputs; } Linear;
typedef struct { const float *weight, *bias; } Norm; /* with no bias, an RMS norm */
typedef struct { Norm before_attention, before_mlp; Linear qkv, mix, up, down; } Layer;
typedef struct {
    const Layer *layers;
    const float *cos, *sin; /* [position][HEAD], or null where positions are learned */
    Norm last;
    int depth, width, key_heads, gated;
    float epsilon;
} Model;
/* For each layer and key head, memory holds keys as [HEAD][stride] and then values as [stride][HEAD]. */
typedef struct { uint16_t *memory; int stride, length, parent, start; } Block;
typedef struct { int block, offset; } Token;

int chai_panel(void) { return PANEL; }

INLINE vec exponential(vec x) {
    x = V(min)(V(set1)(80.0f), V(max)(V(set1)(-80.0f), x));
    vec n = (x * 1.44269504f + 12582912.0f) - 12582912.0f; /* adding 1.5 * 2^23 rounds to a whole number */
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f;
    vec series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720))))));
    return series * (vec)((__builtin_convertvector(n, ivec) + 127) << 23);
}

INLINE float lane_sum(vec v) {
    float total = 0;
    for (int i = 0; i < LANES; i++) total += v[i];
    return total;
}

INLINE void tile(const int rows, const Linear *layer, int first, const float *x, float *y, int add) {
    const ptrdiff_t inputs = layer->inputs, outputs = layer->outputs;
    const int8_t *weight = layer->weight + first * inputs;
    vec low[ROWS], high[ROWS];
    UNROLL for (int r = 0; r < rows; r++) low[r] = high[r] = V(setzero)();
    for (ptrdiff_t k = 0; k < inputs; k++, weight += PANEL) {
        __builtin_prefetch(weight + 3072);
        vec left = FROM_INT8(weight), right = FROM_INT8(weight + LANES);
        UNROLL for (int r = 0; r < rows; r++) {
            vec value = V(set1)(x[r * inputs + k]);
            low[r] = V(fmadd)(value, left, low[r]);
            high[r] = V(fmadd)(value, right, high[r]);
        }
    }
    float sums[ROWS][PANEL];
    UNROLL for (int r = 0; r < rows; r++) {
        V(storeu)(sums[r], low[r]);
        V(storeu)(sums[r] + LANES, high[r]);
    }
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < PANEL && first + c < outputs; c += LANES) {
            float *out = y + r * outputs + first + c;
            vec v = V(fmadd)(V(loadu)(sums[r] + c), V(loadu)(layer->scale + first + c), V(loadu)(layer->bias + first + c));
            if (first + c + LANES <= outputs) V(storeu)(out, add ? v + V(loadu)(out) : v);
            else for (int i = 0; first + c + i < outputs; i++) out[i] = add ? v[i] + out[i] : v[i];
        }
}

#define TILE(n) case n: tile(n, layer, first, x + (size_t)row * layer->inputs, y + (size_t)row * layer->outputs, add); break;

static void linear(const Linear *layer, int count, const float *x, float *y, int add) {
    int tiles = (count + ROWS - 1) / ROWS;
#pragma omp for schedule(static)
    for (int first = 0; first < layer->outputs; first += PANEL)
        for (int t = 0; t < tiles; t++) {
            int row = t * count / tiles;
            switch ((t + 1) * count / tiles - row) {
                TILE(1) TILE(2) TILE(3) TILE(4) TILE(5) TILE(6)
#if ROWS > 6
                TILE(7) TILE(8) TILE(9) TILE(10) TILE(11) TILE(12)
#endif
            }
        }
}

static void normalise(const Model *model, const Norm *norm, int count, const float *x, float *y) {
    const int width = model->width;
#pragma omp for schedule(static)
    for (int t = 0; t < count; t++) {
        const float *in = x + (size_t)t * width;
        vec sum = V(setzero)(), squares = V(setzero)();
        for (int i = 0; norm->bias && i < width; i += LANES) sum += V(loadu)(in + i);
        float mean = lane_sum(sum) / width;
        for (int i = 0; i < width; i += LANES) squares += (V(loadu)(in + i) - mean) * (V(loadu)(in + i) - mean);
        float scale = 1.0f / sqrtf(lane_sum(squares) / width + model->epsilon);
        for (int i = 0; i < width; i += LANES) {
            vec v = (V(loadu)(in + i) - mean) * scale * V(loadu)(norm->weight + i);
            V(storeu)(y + (size_t)t * width + i, norm->bias ? v + V(loadu)(norm->bias + i) : v);
        }
    }
}

INLINE uint16_t *keys_of(const Model *model, const Block *block, int layer, int head) {
    return block->memory + (size_t)(layer * model->key_heads + head) * 2 * HEAD * block->stride;
}

/* Rotate a token's queries and keys, and store its keys and values. */
static void remember(const Model *model, int layer, const Block *block, int offset, float *qkv) {
    const int queries = model->key_heads * GROUP;
    for (int head = 0; model->cos && head < queries + model->key_heads; head++) {
        const float *cos = model->cos + (size_t)(block->start + offset) * HEAD;
        const float *sin = model->sin + (size_t)(block->start + offset) * HEAD;
        float *v = qkv + head * HEAD, turned[HEAD];
        for (int i = 0; i < HEAD / 2; i++) turned[i] = -v[i + HEAD / 2], turned[i + HEAD / 2] = v[i];
        for (int i = 0; i < HEAD; i += LANES)
            V(storeu)(v + i, V(loadu)(v + i) * V(loadu)(cos + i) + V(loadu)(turned + i) * V(loadu)(sin + i));
    }
    for (int head = 0; head < model->key_heads; head++) {
        uint16_t *keys = keys_of(model, block, layer, head), *values = keys + HEAD * (block->stride + offset);
        const float *key = qkv + (queries + head) * HEAD, *value = key + model->key_heads * HEAD;
        for (int i = 0; i < HEAD; i++) {
            keys[i * block->stride + offset] = _cvtss_sh(key[i], 0);
            values[i] = _cvtss_sh(value[i], 0);
        }
    }
}

/* One token's attention, for the query heads that share a key head. */
static void attend(const Model *model, int layer, int head, const Block *blocks, Token token, const float *query, float *out) {
    const int seen = blocks[token.block].start + token.offset + 1;
    float scores[GROUP][seen + 2 * LANES], share[GROUP];
    int path[seen], depth = 0;
    for (int b = token.block; b >= 0; b = blocks[b].parent) path[depth++] = b;

    for (int step = depth - 1; step >= 0; step--) { /* root first: a block overwrites the padding of the one before */
        const Block *block = blocks + path[step];
        const uint16_t *keys = keys_of(model, block, layer, head);
        for (int at = 0; at < (step ? block->length : token.offset + 1); at += LANES) {
            vec even[GROUP], odd[GROUP];
            UNROLL for (int g = 0; g < GROUP; g++) even[g] = odd[g] = V(setzero)();
            for (int i = 0; i < HEAD; i += 2) {
                vec first = FROM_HALF(keys + i * block->stride + at), second = FROM_HALF(keys + (i + 1) * block->stride + at);
                UNROLL for (int g = 0; g < GROUP; g++) {
                    even[g] = V(fmadd)(V(set1)(query[g * HEAD + i]), first, even[g]);
                    odd[g] = V(fmadd)(V(set1)(query[g * HEAD + i + 1]), second, odd[g]);
                }
            }
            UNROLL for (int g = 0; g < GROUP; g++)
                V(storeu)(scores[g] + block->start + at, (even[g] + odd[g]) * (1.0f / sqrtf(HEAD)));
        }
    }
    for (int g = 0; g < GROUP; g++) {
        vec most = V(set1)(-1e30f), sum = V(setzero)();
        V(storeu)(scores[g] + seen, most);
        for (int at = 0; at < seen; at += LANES) most = V(max)(most, V(loadu)(scores[g] + at));
        float top = most[0];
        for (int i = 1; i < LANES; i++) top = most[i] > top ? most[i] : top;
        for (int at = 0; at < seen; at += LANES) {
            vec weight = exponential(V(max)(V(set1)(-60.0f), V(loadu)(scores[g] + at) - top)); /* stay clear of denormals */
            V(storeu)(scores[g] + at, weight);
            sum += weight;
        }
        share[g] = 1.0f / lane_sum(sum);
    }
    vec mixed[GROUP][HEAD / LANES];
    UNROLL for (int g = 0; g < GROUP; g++) UNROLL for (int i = 0; i < HEAD / LANES; i++) mixed[g][i] = V(setzero)();
    for (int step = depth - 1; step >= 0; step--) {
        const Block *block = blocks + path[step];
        const uint16_t *values = keys_of(model, block, layer, head) + HEAD * block->stride;
        for (int at = 0; at < (step ? block->length : token.offset + 1); at++)
            UNROLL for (int i = 0; i < HEAD / LANES; i++) {
                vec value = FROM_HALF(values + at * HEAD + i * LANES);
                UNROLL for (int g = 0; g < GROUP; g++)
                    mixed[g][i] = V(fmadd)(V(set1)(scores[g][block->start + at]), value, mixed[g][i]);
            }
    }
    UNROLL for (int g = 0; g < GROUP; g++) UNROLL for (int i = 0; i < HEAD / LANES; i++)
        V(storeu)(out + g * HEAD + i * LANES, mixed[g][i] * share[g]);
}

/* SiLU with a gate, or GELU in its tanh form. */
static void activate(int gated, int count, int width, const float *x, float *y) {
#pragma omp for schedule(static)
    for (int t = 0; t < count; t++) {
        const float *in = x + (size_t)t * width * (gated ? 2 : 1);
        for (int i = 0; i < width; i += LANES) {
            vec v = V(loadu)(in + i), inner = gated ? v : 1.59576912f * (v + 0.044715f * v * v * v);
            v /= 1.0f + exponential(V(min)(V(set1)(50.0f), -inner));
            V(storeu)(y + (size_t)t * width + i, gated ? v * V(loadu)(in + width + i) : v);
        }
    }
}

void chai_linear(const Linear *layer, int count, const float *x, float *y, int threads) {
#pragma omp parallel num_threads(threads)
    linear(layer, count, x, y, 0);
}

/* x holds the tokens' embeddings, and then their hidden states. a and b are scratch: a row of the widest layer a token. */
void chai_forward(const Model *model, const Block *blocks, const Token *tokens, int count, float *x, float *a, float *b, int threads) {
#pragma omp parallel num_threads(threads)
    {
        for (int index = 0; index < model->depth; index++) {
            const Layer *layer = model->layers + index;
            normalise(model, &layer->before_attention, count, x, a);
            linear(&layer->qkv, count, a, b, 0);
#pragma omp for schedule(static)
            for (int t = 0; t < count; t++)
                remember(model, index, blocks + tokens[t].block, tokens[t].offset, b + (size_t)t * layer->qkv.outputs);
#pragma omp for collapse(2) schedule(static)
            for (int head = 0; head < model->key_heads; head++)
                for (int t = 0; t < count; t++)
                    attend(model, index, head, blocks, tokens[t], b + (size_t)t * layer->qkv.outputs + head * GROUP * HEAD,
                           a + (size_t)t * layer->mix.inputs + head * GROUP * HEAD);
            linear(&layer->mix, count, a, x, 1);
            normalise(model, &layer->before_mlp, count, x, a);
            linear(&layer->up, count, a, b, 0);
            activate(model->gated, count, layer->down.inputs, b, a);
            linear(&layer->down, count, a, x, 1);
        }
        normalise(model, &model->last, count, x, x);
    }
}
