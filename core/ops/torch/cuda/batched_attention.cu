// The kernels between the matmuls of attention over padded clips.

/// A thread takes four values of the padded side.
extern "C" __global__ void padHeads(const PaddingArguments own, long long count) {
    if (threadNumber() >= count) {
        return;
    }
    const long long line = threadNumber() / (own.headWidth / 4);
    const int column = static_cast<int>(threadNumber() - line * (own.headWidth / 4)) * 4;
    const int matrix = static_cast<int>(line / own.length);
    const int frame = static_cast<int>(line - static_cast<long long>(matrix) * own.length);
    const int clip = matrix / own.heads % own.clips;
    const Values pack = own.packs[matrix / own.heads / own.clips];
    const int row = own.starts[clip] + frame;
    const int inRow = matrix % own.heads * own.headWidth + column;
    const bool isFrame = row < own.starts[clip + 1];
    if (!own.toPacks) {
        storeFour(own.padded, line, column, isFrame ? loadFour(pack, row, inRow) : Four{});
    } else if (isFrame) {
        storeFour(pack, row, inRow, loadFour(own.padded, line, column));
    }
}

/// The scores of one query in one head, which one warp takes.
struct ScoreLine {
    explicit ScoreLine(const ScoreArguments& own) : scale(own.scale) {
        const int query = own.firstQuery + blockIdx.x % own.queries;
        const int clip = blockIdx.x / own.queries / own.heads;
        const int frames = own.starts[clip + 1] - own.starts[clip];
        const int head = blockIdx.x / own.queries % own.heads;
        const long long row = own.starts[clip] + query;
        scores = own.scores + static_cast<long long>(blockIdx.x) * own.length;
        keys = query < frames ? frames : 0;
        gatePlace = row * own.heads + head;
        if (keys > 0) {
            mask = keyOf(own.mask, row, head);
        }
        if (keys > 0 && own.gates != nullptr) {
            gate = own.gates[gatePlace];
            bias = own.byDistance + static_cast<long long>(head) * own.distances + own.distances / 2 - query;
        }
        if (own.relative != nullptr) {
            gate = scale;
            firstDistance = own.queries - 1 - blockIdx.x % own.queries;
            bias = own.relative + static_cast<long long>(blockIdx.x) * (own.length + own.queries) + firstDistance;
        }
        for (int key = threadIdx.x; key < keys; key += 32) {
            most = fmaxf(most, logit(key));
        }
        most = warpMax(most);
        for (int key = threadIdx.x; key < keys; key += 32) {
            total += expf(logit(key) - most);
        }
        total = warpSum(total);
    }

    float biasAt(int key) const { return bias == nullptr ? 0 : bias[key]; }
    float logit(int key) const { return scores[key] * scale + gate * biasAt(key); }
    float probability(int key) const { return expf(logit(key) - most) / total; }

    float* scores;
    int keys; ///< None for a query in the padding.
    float scale;
    long long gatePlace;
    float gate = 0;
    int firstDistance = 0; ///< The first key's place among the relative products.
    const float* bias = nullptr;
    MaskKey mask = {};
    float most = minusInfinity();
    float total = 0;
};

/// The probabilities after dropout, with zeros in the padding.
extern "C" __global__ void softmax(const ScoreArguments own, Values weights) {
    const ScoreLine line(own);
    for (int key = threadIdx.x; key < own.length; key += 32) {
        store(weights, blockIdx.x, key, key < line.keys ? line.probability(key) * maskFactor(line.mask, key) : 0);
    }
}

/// The same again, and the gradients of the products and of the gates. With WavLM's bias, the scores become its
/// gradient. `ofRelative` starts as zeros.
extern "C" __global__ void softmaxGradient(const ScoreArguments own, const float* ofWeights, Values weights,
                                           Values ofProducts, float* ofGates, Values ofRelative) {
    const ScoreLine line(own);
    const float* incoming = ofWeights + static_cast<long long>(blockIdx.x) * own.length;
    float along = 0;
    for (int key = threadIdx.x; key < line.keys; key += 32) {
        along += line.probability(key) * maskFactor(line.mask, key) * incoming[key];
    }
    along = warpSum(along);
    float ofGate = 0;
    for (int key = threadIdx.x; key < own.length; key += 32) {
        float weight = 0;
        float slope = 0;
        if (key < line.keys) {
            const float probability = line.probability(key);
            weight = probability * maskFactor(line.mask, key);
            slope = weight * incoming[key] - probability * along;
            ofGate += slope * line.biasAt(key);
        }
        store(weights, blockIdx.x, key, weight);
        store(ofProducts, blockIdx.x, key, slope * own.scale);
        if (own.relative != nullptr) {
            store(ofRelative, blockIdx.x, line.firstDistance + key, slope * own.scale);
        }
        if (own.gates != nullptr) {
            line.scores[key] = slope * line.gate;
        }
    }
    if (ofGates != nullptr) {
        ofGate = warpSum(ofGate);
        if (threadIdx.x == 0 && line.keys > 0) {
            ofGates[line.gatePlace] = ofGate;
        }
    }
}

/// Adds each diagonal of the scores to [clips, heads, distances].
extern "C" __global__ void sumByDistance(const ScoreArguments own, long long count, float* sums) {
    if (threadNumber() >= count) {
        return;
    }
    const long long matrix = threadNumber() / own.distances;
    const int firstKey = static_cast<int>(threadNumber() % own.distances) - own.distances / 2 + own.firstQuery;
    const float* scores = own.scores + matrix * own.queries * own.length;
    const int end = own.length - firstKey < own.queries ? own.length - firstKey : own.queries;
    float sum = 0;
    for (int query = firstKey < 0 ? -firstKey : 0; query < end; ++query) {
        sum += scores[static_cast<long long>(query) * own.length + firstKey + query];
    }
    sums[threadNumber()] += sum;
}
