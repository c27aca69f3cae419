// Attention as nodes, and all that tells it where frames lie.

#include "ops/onnx/onnx_ops.h"
#include "ops/position_buckets.h"

#include <cmath>

namespace headroom {
namespace {

/// [places, width / 2], rounded as in torch/positions.cpp.
OnnxValue onnxAnglesOf(const OnnxValue& places, std::int64_t width, double base) {
    const auto step = static_cast<float>(-std::log(base) / static_cast<double>(width));
    std::vector<float> rates;
    for (std::int64_t place = 0; place < width; place += 2) {
        rates.push_back(std::exp(static_cast<float>(place) * step));
    }
    const OnnxValue column = places.to(OnnxType::Float).unsqueeze(1);
    return column * places.graph->table(rates);
}

} // namespace

OnnxValue OnnxOps::inHeads(const Tensor& rows) const {
    return rows.reshape({-1, plan_.spec.heads, plan_.spec.hidden / plan_.spec.heads});
}

OnnxValue OnnxOps::attention(const Tensor& query, const Tensor& key, const Tensor& value,
                             const PositionBias<Tensor>& bias, const DropoutSite& /*site*/) const {
    const std::int64_t width = plan_.spec.hidden / plan_.spec.heads;
    const auto asQueries = [&](const Tensor& rows) { return inHeads(rows / std::sqrt(width)).permute({1, 0, 2}); };
    Tensor scores = asQueries(query).apply("MatMul", {inHeads(key).permute({1, 2, 0})});
    if (bias.relative) {
        scores = scores + relativeScores(asQueries(bias.relative->queries), bias.relative->byDistance);
    }
    if (bias.table != noTensor) {
        const Tensor gates = bias.gates.permute({1, 0}).unsqueeze(2);
        scores = scores + bucketBias(bias.table) * gates;
    }
    return scores.apply("Softmax")
        .apply("MatMul", {inHeads(value).permute({1, 0, 2})})
        .permute({1, 0, 2})
        .reshape({-1, plan_.spec.hidden});
}

/// Each query's scores by key start one place earlier among its scores by distance than those of the query before. So
/// they line up once the rows are read as one shorter. A spare distance keeps them long enough for a single frame.
OnnxValue OnnxOps::relativeScores(const Tensor& queries, const Tensor& byDistance) const {
    const std::int64_t heads = plan_.spec.heads;
    const Tensor shorter = frames_ * 2 - 1;
    const Tensor first = frames_ - 1;
    return queries.apply("MatMul", {inHeads(byDistance.pad(0, 1)).permute({1, 2, 0})})
        .reshape({heads, -1})
        .slice(1, first, first + frames_ * shorter)
        .reshape({heads, frames_, shorter})
        .slice(2, 0, frames_);
}

/// All distances from the farthest bucket's on are in that bucket.
OnnxValue OnnxOps::bucketBias(TensorId table) const {
    const std::int64_t farthest = plan_.spec.farthestBucket;
    const Tensor buckets = graph_.table(bucketsByDistance(plan_.spec.positionBuckets, farthest, farthest + 1));
    const Tensor places = graph_.range(0, frames_);
    const Tensor distances = (places - places.unsqueeze(1)).apply("Clip", {-farthest, farthest});
    return weight(table).gather(0, buckets).permute({1, 0}).gather(1, distances + farthest);
}

OnnxValue OnnxOps::positionGates(const Tensor& input, const LayerLayout& layer) const {
    const std::int64_t heads = plan_.spec.heads;
    const Tensor outputs = linear(input.reshape({-1, plan_.spec.hidden / heads}), layer.gate);
    const Tensor gates = outputs.reshape({-1, heads, 2, 4}).reduce("ReduceSum", {3}).squeeze(3).apply("Sigmoid");
    const Tensor inner = gates.gather(2, 1);
    const Tensor factors = inner * weight(layer.gateConstant, {heads}) - 1;
    return gates.gather(2, 0) * factors + 2;
}

OnnxValue OnnxOps::addPositions(const Tensor& input, TensorId table) const {
    return input + weight(table).slice(0, 0, frames_);
}

OnnxValue OnnxOps::rotate(const Tensor& input) const {
    const ModelSpec& spec = plan_.spec;
    const Tensor angles =
        onnxAnglesOf(graph_.range(0, frames_), spec.hidden / spec.heads, spec.conformer->rotaryBase).unsqueeze(1);
    const Tensor cosines = angles.apply("Cos");
    const Tensor sines = angles.apply("Sin");
    const auto [first, second] = inHeads(input).halves(2);
    return concatenated({first * cosines - second * sines, second * cosines + first * sines}, 2)
        .reshape({-1, spec.hidden});
}

OnnxValue OnnxOps::keysByDistance(TensorId table) const {
    const ConformerSpec& own = plan_.spec.conformer.value();
    const Tensor distances = graph_.range(frames_.apply("Neg") + 1, frames_);
    const Tensor rows = distances.apply("Clip", {-own.farthestLeft, own.farthestRight}) + own.farthestLeft;
    return weight(table).gather(0, rows).apply("Tile", {graph_.list({1, plan_.spec.heads})});
}

OnnxValue OnnxOps::sinusoidsByDistance() const {
    const Tensor last = frames_ - 1;
    const Tensor angles =
        onnxAnglesOf(graph_.range(last, frames_.apply("Neg"), -1), plan_.spec.hidden, 1e4).unsqueeze(2);
    return concatenated({angles.apply("Sin"), angles.apply("Cos")}, 2).reshape({-1, plan_.spec.hidden});
}

OnnxValue OnnxOps::addToRows(const Tensor& input, TensorId vector) const {
    return input + weight(vector, {plan_.spec.hidden});
}

} // namespace headroom
