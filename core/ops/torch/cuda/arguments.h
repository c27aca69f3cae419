#pragma once

// What the kernels of this folder take. The host includes this file, and the kernels are compiled with its text.

#ifndef HEADROOM_KERNEL_SOURCE
#include "ops/mask_hash.h"
#endif

namespace headroom {

enum class ValueType { Fp32, Bf16, Fp16 };

/// A matrix with dense rows, or one row. Without data it reads as zeros, and a store does nothing.
struct Values {
    void* data;
    long long step; ///< From one row to the next.
    ValueType type;
};

/// Dropout at one site. Without keys nothing is dropped.
struct RowMask {
    const int* rowKeys;
    MaskKey site;
};

struct CastArguments {
    static constexpr int most = 5;
    Values from[most];
    Values to[most];
    long long ends[most]; ///< Of each part, with all laid end to end.
};

struct ColumnSum {
    Values from;
    Values copy;
    float* total;
    long long rows;
    int width;
    int endBlock; ///< The blocks are dealt out to the parts in order.
};

struct ColumnSumArguments {
    static constexpr int most = 8;
    static constexpr int columnsPerBlock = 16;
    static constexpr int rowsAtOnce = 128;
    ColumnSum parts[most];
};

/// sum = residual + dropout(branch + bias), and then its layer norm if there is a gain.
struct AddNormArguments {
    long long rows; ///< A block takes each, and the blocks after them do the casts.
    int width;
    Values branch;
    Values bias;
    RowMask mask;
    Values residual;
    Values gain;
    Values shift;
    float epsilon;
    Values sum;
    Values normed;
    Values narrow;  ///< The same in a matmul's type.
    float* moments; ///< The mean and the inverse deviation of each row.
    Values onwardBias;
    Values onward; ///< The sum plus that bias.
    CastArguments casts;
};

struct AddNormGradientArguments {
    long long rows;
    int width;
    Values incoming; ///< Of the norm's output.
    Values passed;   ///< Of the sum, by a way that skips the norm.
    Values sum;
    const float* moments;
    Values gain;
    RowMask mask;
    Values ofSum;
    Values ofBranch;
    Values partials; ///< For each block: its share of the gain's, the shift's and the bias's gradient.
};

enum class PoolingMode { Mean, Statistics, Max, Weighted };

struct PoolingArguments {
    PoolingMode mode;
    const float* input;
    const float* scores;
    const int* starts;
    long long rows;
    int width;
    int lost;       ///< The last frames of each clip, which are left out.
    int correction; ///< Taken off the number of frames that divides a variance.
    float epsilon;
    float* pooled;
};

/// Between the rows of a pack and [parts, clips, heads, length, head width].
struct PaddingArguments {
    static constexpr int most = 5;
    Values packs[most];
    Values padded;
    const int* starts;
    int clips;
    int heads;
    int length;
    int headWidth;
    bool toPacks;
};

/// The scores of some queries of padded clips: [clips, heads, queries, length].
struct ScoreArguments {
    float* scores;
    const int* starts;
    int heads;
    int length;
    int firstQuery;
    int queries;
    float scale;
    const float* gates;
    const float* byDistance;
    int distances;
    RowMask mask;
    /// Each query's products with the keys for the distances in its reach: [clips, heads, queries, length + queries].
    const float* relative;
};

struct DepthwiseArguments {
    const int* starts;
    int clips;
    int width;
    int taps;
    int before; ///< Frame t reads from t - `before` on.
};

} // namespace headroom
