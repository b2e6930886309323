/* A whole forward pass of a Llama or GPT-2 model over a tree of tokens.
 *
 * A linear layer multiplies bytes: its weights have a scale for each output, and its inputs one for each SPAN values of
 * a token. Keys and values are half precision, and the rest is fp32. A token's arithmetic is the same, and in the same
 * order, wherever it stands, so neither its batch nor a cache changes a bit of its result.
 * HEAD (a head's width) and GROUP (query heads for each key head) are set when this is compiled.
 */
#include <math.h>
#include <stddef.h>

#include "vectors.h"

#define PANEL (2 * LANES)
#define SPAN 32
#define AHEAD 4096 /* how far, in bytes, a lone tile fetches weights before it needs them */
#define ROUNDER 12582912.0f /* adding 1.5 * 2^23 rounds to a whole number, which the lowest bits then hold */
#define UNROLL _Pragma("GCC unroll 16")

/* weight is [outputs / PANEL][inputs / 4][PANEL][4], padded to whole panels and spans; scale and bias to whole panels. */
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
/* Inputs, rounded to bytes. A sum of their products starts at start, which cancels WEIGHT_OFFSET. */
typedef struct { int8_t values[SPAN]; float scale; int32_t start; } Span;

const int chai_panel = PANEL, chai_span = SPAN, chai_weight_offset = WEIGHT_OFFSET;
const int chai_tokens_per_step = LANES == 16 ? 20 : 8; /* more take longer to multiply than the weights do to arrive */

INLINE vec exponential(vec x) {
    x = smaller(all(80.0f), larger(all(-80.0f), x));
    vec n = (x * 1.44269504f + ROUNDER) - ROUNDER;
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f;
    vec series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720))))));
    return series * (vec)((__builtin_convertvector(n, ivec) + 127) << 23);
}

INLINE float lane_sum(vec v) {
    float total = 0;
    for (int i = 0; i < LANES; i++) total += v[i];
    return total;
}

INLINE int32_t bits_of(float value) { int32_t bits; memcpy(&bits, &value, 4); return bits; }

INLINE void round_span(const float *restrict x, Span *restrict span) {
    int32_t most = bits_of(1e-20f), sum = 0; /* sizes compare as their bits do, and a loop over integers is vectorised */
    for (int i = 0; i < SPAN; i++) most = (bits_of(x[i]) & INT32_MAX) > most ? bits_of(x[i]) & INT32_MAX : most;
    float largest;
    memcpy(&largest, &most, 4);
    const float inverse = 127 / largest;
    for (int i = 0; i < SPAN; i++) {
        int32_t whole = bits_of(x[i] * inverse + ROUNDER) - bits_of(ROUNDER);
        span->values[i] = (int8_t)whole;
        sum += (int8_t)whole;
    }
    span->scale = largest * (1.0f / 127);
    span->start = -WEIGHT_OFFSET * sum;
}

/* spans is [inputs / SPAN][count]. */
static void round_inputs(int count, int inputs, const float *x, Span *spans) {
#pragma omp for schedule(static)
    for (int t = 0; t < count; t++) {
        const float *in = x + (size_t)t * inputs;
        for (int s = 0; s < inputs / SPAN; s++) round_span(in + s * SPAN, spans + s * count + t);
        if (inputs % SPAN) {
            float rest[SPAN] = {0};
            memcpy(rest, in + inputs / SPAN * SPAN, inputs % SPAN * sizeof(float));
            round_span(rest, spans + inputs / SPAN * count + t);
        }
    }
}

/* One panel's outputs for some tokens. Meanwhile it fetches the weights at ahead, pace bytes for each vector it reads. */
INLINE void tile(const int rows, const Linear *layer, int first, const Span *x, int count, float *y, int add,
                 const int8_t *ahead, ptrdiff_t pace) {
    const ptrdiff_t spans = (layer->inputs + SPAN - 1) / SPAN, outputs = layer->outputs;
    const int8_t *weight = layer->weight + first * spans * SPAN;
    vec sums[ROWS][2];
    UNROLL for (int r = 0; r < rows; r++) sums[r][0] = sums[r][1] = all(0);
    for (ptrdiff_t s = 0; s < spans; s++, x += count) {
        ivec low[ROWS], high[ROWS];
        UNROLL for (int r = 0; r < rows; r++) low[r] = high[r] = WEIGHT_OFFSET ? all_four(&x[r].start) : (ivec){0};
        UNROLL for (int k = 0; k < SPAN; k += 4, weight += 4 * PANEL, ahead += 2 * pace) {
            if (k * PANEL % 64 == 0) __builtin_prefetch(ahead, 0, 2);
            if (LANES == 16) __builtin_prefetch(ahead + pace, 0, 2);
            ivec left = load_bytes(weight), right = load_bytes(weight + 4 * LANES);
            UNROLL for (int r = 0; r < rows; r++) {
                ivec inputs = all_four(x[r].values + k);
                low[r] = dot(low[r], left, inputs);
                high[r] = dot(high[r], right, inputs);
            }
        }
        UNROLL for (int r = 0; r < rows; r++) {
            sums[r][0] = multiply_add(__builtin_convertvector(low[r], vec), all(x[r].scale), sums[r][0]);
            sums[r][1] = multiply_add(__builtin_convertvector(high[r], vec), all(x[r].scale), sums[r][1]);
        }
    }
    UNROLL for (int half = 0; half < 2; half++) {
        const ptrdiff_t at = first + half * LANES;
        UNROLL for (int r = 0; r < rows; r++) {
            vec v = multiply_add(sums[r][half], load(layer->scale + at), load(layer->bias + at));
            float *out = y + r * outputs + at;
            if (at + LANES <= outputs) store(out, add ? v + load(out) : v);
            else if (at < outputs) memcpy(out, &v, (outputs - at) * sizeof(float)); /* only the vocabulary ends so */
        }
    }
}

#define TILE(n) case n: tile(n, layer, first, spans + row, count, y + (size_t)row * layer->outputs, add, ahead, pace); break;

static void linear(const Linear *layer, int count, const float *x, Span *spans, float *y, int add) {
    const int tiles = (count + ROWS - 1) / ROWS;
    const ptrdiff_t inputs = (layer->inputs + SPAN - 1) / SPAN * SPAN, pace = (4 * LANES + tiles - 1) / tiles;
    round_inputs(count, layer->inputs, x, spans);
#pragma omp for schedule(static)
    for (int first = 0; first < layer->outputs; first += PANEL)
        for (int t = 0; t < tiles; t++) { /* the tiles of a panel share the work of fetching the next */
            const int row = t * count / tiles;
            const int8_t *ahead = layer->weight + first * inputs + (tiles > 1 ? PANEL * inputs * (tiles + t) / tiles : AHEAD);
            switch ((t + 1) * count / tiles - row) {
                TILE(1) TILE(2) TILE(3) TILE(4)
#if ROWS > 4
                TILE(5) TILE(6)
#endif
            }
        }
}

static void normalise(const Model *model, const Norm *norm, int count, const float *x, float *y) {
    const int width = model->width;
#pragma omp for schedule(static)
    for (int t = 0; t < count; t++) {
        const float *in = x + (size_t)t * width;
        vec sum = all(0), squares = all(0);
        for (int i = 0; norm->bias && i < width; i += LANES) sum += load(in + i);
        float mean = lane_sum(sum) / width;
        for (int i = 0; i < width; i += LANES) squares += (load(in + i) - mean) * (load(in + i) - mean);
        float scale = 1.0f / sqrtf(lane_sum(squares) / width + model->epsilon);
        for (int i = 0; i < width; i += LANES) {
            vec v = (load(in + i) - mean) * scale * load(norm->weight + i);
            store(y + (size_t)t * width + i, norm->bias ? v + load(norm->bias + i) : v);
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
            store(v + i, load(v + i) * load(cos + i) + load(turned + i) * load(sin + i));
    }
    for (int head = 0; head < model->key_heads; head++) {
        uint16_t *keys = keys_of(model, block, layer, head), *values = keys + HEAD * (block->stride + offset);
        const float *key = qkv + (queries + head) * HEAD, *value = key + model->key_heads * HEAD;
        uint16_t column[HEAD];
        for (int i = 0; i < HEAD; i += LANES) {
            store_halves(column + i, load(key + i));
            store_halves(values + i, load(value + i));
        }
        for (int i = 0; i < HEAD; i++) keys[i * block->stride + offset] = column[i];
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
            UNROLL for (int g = 0; g < GROUP; g++) even[g] = odd[g] = all(0);
            for (int i = 0; i < HEAD; i += 2) {
                vec first = load_halves(keys + i * block->stride + at), second = load_halves(keys + (i + 1) * block->stride + at);
                UNROLL for (int g = 0; g < GROUP; g++) {
                    even[g] = multiply_add(all(query[g * HEAD + i]), first, even[g]);
                    odd[g] = multiply_add(all(query[g * HEAD + i + 1]), second, odd[g]);
                }
            }
            UNROLL for (int g = 0; g < GROUP; g++)
                store(scores[g] + block->start + at, (even[g] + odd[g]) * (1.0f / sqrtf(HEAD)));
        }
    }
    for (int g = 0; g < GROUP; g++) {
        vec most = all(-1e30f), sum = all(0);
        store(scores[g] + seen, most);
        for (int at = 0; at < seen; at += LANES) most = larger(most, load(scores[g] + at));
        float top = most[0];
        for (int i = 1; i < LANES; i++) top = most[i] > top ? most[i] : top;
        for (int at = 0; at < seen; at += LANES) {
            vec weight = exponential(larger(all(-60.0f), load(scores[g] + at) - top)); /* stay clear of denormals */
            store(scores[g] + at, weight);
            sum += weight;
        }
        share[g] = 1.0f / lane_sum(sum);
    }
    vec mixed[GROUP][HEAD / LANES];
    UNROLL for (int g = 0; g < GROUP; g++) UNROLL for (int i = 0; i < HEAD / LANES; i++) mixed[g][i] = all(0);
    for (int step = depth - 1; step >= 0; step--) {
        const Block *block = blocks + path[step];
        const uint16_t *values = keys_of(model, block, layer, head) + HEAD * block->stride;
        for (int at = 0; at < (step ? block->length : token.offset + 1); at++)
            UNROLL for (int i = 0; i < HEAD / LANES; i++) {
                vec value = load_halves(values + at * HEAD + i * LANES);
                UNROLL for (int g = 0; g < GROUP; g++)
                    mixed[g][i] = multiply_add(all(scores[g][block->start + at]), value, mixed[g][i]);
            }
    }
    UNROLL for (int g = 0; g < GROUP; g++) UNROLL for (int i = 0; i < HEAD / LANES; i++)
        store(out + g * HEAD + i * LANES, mixed[g][i] * share[g]);
}

/* SiLU with a gate, or GELU in its tanh form. */
static void activate(int gated, int count, int width, const float *x, float *y) {
#pragma omp for schedule(static)
    for (int t = 0; t < count; t++) {
        const float *in = x + (size_t)t * width * (gated ? 2 : 1);
        for (int i = 0; i < width; i += LANES) {
            vec v = load(in + i), inner = gated ? v : 1.59576912f * (v + 0.044715f * v * v * v);
            v /= 1.0f + exponential(smaller(all(50.0f), -inner));
            store(y + (size_t)t * width + i, gated ? v * load(in + width + i) : v);
        }
    }
}

void chai_linear(const Linear *layer, int count, const float *x, Span *spans, float *y, int threads) {
#pragma omp parallel num_threads(threads)
    linear(layer, count, x, spans, y, 0);
}

/* x holds the tokens' embeddings, and then their hidden states. The rest is scratch: a row of the widest layer a token. */
void chai_forward(const Model *model, const Block *blocks, const Token *tokens, int count, float *x, float *a, float *b,
                  Span *spans, int threads) {
#pragma omp parallel num_threads(threads)
    {
        for (int index = 0; index < model->depth; index++) {
            const Layer *layer = model->layers + index;
            normalise(model, &layer->before_attention, count, x, a);
            linear(&layer->qkv, count, a, spans, b, 0);
#pragma omp for schedule(static)
            for (int t = 0; t < count; t++)
                remember(model, index, blocks + tokens[t].block, tokens[t].offset, b + (size_t)t * layer->qkv.outputs);
#pragma omp for collapse(2) schedule(static)
            for (int head = 0; head < model->key_heads; head++)
                for (int t = 0; t < count; t++)
                    attend(model, index, head, blocks, tokens[t], b + (size_t)t * layer->qkv.outputs + head * GROUP * HEAD,
                           a + (size_t)t * layer->mix.inputs + head * GROUP * HEAD);
            linear(&layer->mix, count, a, spans, x, 1);
            normalise(model, &layer->before_mlp, count, x, a);
            linear(&layer->up, count, a, spans, b, 0);
            activate(model->gated, count, layer->down.inputs, b, a);
            linear(&layer->down, count, a, spans, x, 1);
        }
        normalise(model, &model->last, count, x, x);
    }
}
