#include "ops/fake_ops.h"

#include "ops/library_scratch.h"

#include <algorithm>
#include <numeric>

namespace headroom {

FakePass::FakePass(const ModelPlan& plan, const DeviceChoice& where, std::vector<std::int64_t> clipSamples,
                   const PassMethod& how, bool isTraining, Tape& onTape, FakeAllocator& inAllocator)
    : model(plan), device(where), tape(onTape), allocator(inAllocator), method(how), training(isTraining),
      onCuda(!where.isCpu()), computeBytes(where.precision == "fp32" ? 4 : 2), samples(std::move(clipSamples)) {
    const std::int64_t most = std::ranges::max(samples);
    longest = model.spec.framesFor(most);
    for (std::int64_t& length : samples) {
        ownFrames.push_back(length == most ? longest : model.spec.framesFor(length));
        if (method.kernels.padded) {
            uneven = uneven || (length < most && !model.spec.padsToWindow());
            length = most;
        }
        frames.push_back(length == most ? longest : ownFrames.back());
        rows += frames.back();
    }
}

void FakeOps::leave(Block block, const Tensor& /*output*/) const {
    if (pass_.afterBlock) {
        pass_.afterBlock(block);
    }
}

FakeOps FakeOps::after(const ConvShape& conv) const {
    const auto pass = std::make_shared<FakePass>(pass_);
    for (std::vector<std::int64_t>* all : {&pass->frames, &pass->ownFrames}) {
        std::ranges::transform(*all, all->begin(), [&](std::int64_t frames) { return conv.outputsFor(frames); });
    }
    pass->rows = std::reduce(pass->frames.begin(), pass->frames.end());
    pass->longest = conv.outputsFor(pass_.longest);
    pass->rowKeys = pass_.allocator.hold(pass_.training ? 8 * pass->rows : 0);
    return FakeOps(*pass_.strided.emplace_back(pass));
}

FakeTensor FakeOps::make(std::int64_t rows, std::int64_t width, std::int64_t itemBytes, Use use) const {
    return {pass_.allocator.hold(rows * width * itemBytes, use), rows, width, itemBytes};
}

FakeTensor FakeOps::made(Tensor output, std::initializer_list<Tensor> inputs,
                         std::initializer_list<FakeAllocator::Held> saved, Tape::Backward backward) const {
    pass_.tape.record(output, {inputs.begin(), inputs.size()}, saved, backward);
    return output;
}

FakeTensor FakeOps::like(const Tensor& input, Use use) const {
    return make(input.rows, input.width, input.itemBytes, use);
}

FakeTensor FakeOps::copy(const Tensor& input, Use use) const {
    return made(like(input, use), {input});
}

FakeTensor FakeOps::cast(const Tensor& input, std::int64_t itemBytes, Use use) const {
    return input.itemBytes == itemBytes ? input : made(make(input.rows, input.width, itemBytes, use), {input});
}

FakeTensor FakeOps::weight(TensorId id) const {
    if (id == noTensor) {
        return {};
    }
    const TensorSpec& spec = pass_.model.tensors.all()[static_cast<std::size_t>(id)];
    return {nullptr, spec.shape.front(), elementCount(spec.shape) / spec.shape.front(), 4,
            pass_.tape.isRecording() && pass_.model.trains(spec) ? Tape::weightSource(id) : FakeTensor::nowhere};
}

FakeTensor FakeOps::matmul(const Tensor& input, const Affine& layer, std::int64_t itemBytes) const {
    if (fusion().takesLinear(layer)) {
        return fusedLinears(input, layer, itemBytes);
    }
    const Tensor rows = cast(input, itemBytes);
    const Tensor matrix = cast(weight(layer.weight), itemBytes);
    const bool sumsRows = matrix.learns() && pass_.method.kernels.padded;
    const Scratch scratch = itemBytes == 2 ? matmulScratch(pass_.device, rows.rows, matrix.width, matrix.rows,
                                                           pass_.method.kernels.stockConvs)
                                           : Scratch();
    const Tensor output = make(rows.rows, matrix.rows, itemBytes);
    pass_.allocator.touch(scratch.forward);
    // As ops/torch/linear.cpp has it, the weight's gradient may need no tensor.
    const bool addsInPlace = pass_.tape.holdsGradients() && !sumsRows && itemBytes == 4 &&
                             weight(layer.bias).learns() && pass_.model.tensors[layer.weight].shape.size() == 2;
    return made(output, {rows, addsInPlace ? Tensor() : matrix, weight(layer.bias)},
                {matrix.learns() ? rows.memory : nullptr, rows.learns() ? matrix.memory : nullptr},
                {std::max(matrix.learns() ? scratch.backward : scratch.forward,
                          sumsRows ? rowSumScratch(pass_.device, rows.rows, matrix.rows) : rows.rows * itemBytes)});
}

FakeTensor FakeOps::norm(const Tensor& input, const Affine& layer, double /*epsilon*/) const {
    return fusion().takesNorm(input.width) && layer.weight != noTensor ? fusedNorm(input, layer)
                                                                       : layerNorm(input, layer);
}

FakeTensor FakeOps::layerNorm(const Tensor& input, const Affine& layer) const {
    const Tensor rows = toFp32(input);
    const Tensor scale = weight(layer.weight);
    return made(like(rows), {rows, scale, weight(layer.bias)}, {rows.memory, pass_.allocator.hold(8 * rows.rows)},
                {scale.learns() ? normScratch(pass_.device, rows.rows, rows.width) : 0});
}

FakeTensor FakeOps::activate(const Tensor& input, Activation kind) const {
    const Tensor output = like(input);
    return made(output, {input}, {kind == Activation::Relu || kind == Activation::Tanh ? output.memory : input.memory});
}

FakeTensor FakeOps::add(const Tensor& left, const Tensor& right) const {
    const Tensor sum = like(left);
    pass_.allocator.touch(pass_.onCuda || right.itemBytes == left.itemBytes ? 0 : left.bytes()); // The CPU casts first.
    return made(sum, {left, right}, {}, {0, Tape::Gradients::PassedOn});
}

FakeTensor FakeOps::joined(const std::vector<Tensor>& parts) const {
    if (parts.size() == 1) {
        return parts.front();
    }
    Tensor whole = make(pass_.rows, parts.front().width, parts.front().itemBytes);
    pass_.tape.record(whole, parts, {}, {0, Tape::Gradients::Views});
    return whole;
}

FakeTensor FakeOps::recomputed(const Tensor& input, const std::function<Tensor(const Tensor&)>& work) const {
    Tape& tape = pass_.tape;
    Tensor output = tape.withoutGradients([&] { return work(input); });
    tape.recordReplay(output, input, [&tape, input, work](const FakeAllocator::Held& incoming) {
        return tape.replay(input, work, incoming);
    });
    return output;
}

/// Without a kernel of its own, a GPU hashes in int32 tensors.
std::int64_t FakeOps::maskScratch(const Tensor& input) const {
    return pass_.onCuda && !fastPaths().fusedDropout ? std::max<std::int64_t>(8 - input.itemBytes, 5) * input.items()
                                                     : 0;
}

FakeTensor FakeOps::dropout(const Tensor& input, const DropoutSite& site) const {
    if (site.rate == 0) {
        return input;
    }
    if (pass_.method.kernels.storedMasks) {
        return storedDropout(input, Use::Activation);
    }
    const Tensor output = like(input);
    pass_.allocator.touch(maskScratch(input));
    return made(output, {input}, {}, {maskScratch(input)});
}

FakeTensor FakeOps::augment(const Tensor& input) const {
    Tensor state = input;
    if (pass_.training && spec_.timeMask.probability > 0) {
        const Tensor vector = weight(pass_.model.encoder.maskVector);
        state = made(like(state), {state, vector}, {pass_.allocator.hold(state.rows)},
                     {vector.learns() ? state.bytes() + rowSumScratch(pass_.device, state.rows, state.width) : 0});
    }
    if (pass_.training && spec_.featureMask.probability > 0) {
        state = made(like(state), {state}, {pass_.allocator.hold(state.items())});
    }
    return state;
}

FakeTensor FakeOps::positionGates(const Tensor& input, const LayerLayout& layer) const {
    const Tensor matrix = weight(layer.gate.weight);
    const Tensor halves = made(make(input.rows, 2 * spec_.heads), {input, matrix, weight(layer.gate.bias)},
                               {matrix.learns() ? input.memory : nullptr});
    const Tensor both = activate(halves, Activation::Tanh); // A sigmoid keeps the same.
    const Tensor inner = make(input.rows, spec_.heads);
    return made(like(inner), {both, weight(layer.gateConstant)}, {inner.memory}, {2 * both.bytes()});
}

FakeTensor FakeOps::biasByDistance(TensorId table) const {
    const Tensor buckets = make(2 * pass_.longest, 1, 8);
    return made(make(spec_.heads, buckets.rows), {weight(table)}, {buckets.memory});
}

FakeTensor FakeOps::attention(const Tensor& query, const Tensor& key, const Tensor& value,
                              const PositionBias<Tensor>& bias, const DropoutSite& site) const {
    if (pass_.method.kernels.squareAttention) {
        return squareAttention(query, key, value, bias, site.rate);
    }
    const AttentionCase own{.cuda = pass_.onCuda,
                            .sixteenBits = query.itemBytes == 2,
                            .bf16 = pass_.device.precision == "bf16",
                            .heads = spec_.heads,
                            .headWidth = spec_.hidden / spec_.heads,
                            .dropoutRate = site.rate,
                            .biased = bias.table != noTensor || bias.relative.has_value(),
                            .joins = joins(),
                            .frames = pass_.frames};
    switch (own.kernel(fastPaths())) {
    case AttentionKernel::Flash:
        return flashAttention(query, key, value);
    case AttentionKernel::Efficient:
        return efficientAttention(query, key, value);
    case AttentionKernel::Batched:
        return batchedAttention(query, key, value, bias);
    case AttentionKernel::FusedByClip:
        return fusedAttention(query, key, value, site.rate);
    case AttentionKernel::CpuTiles:
        return cpuAttention(query, key, value);
    case AttentionKernel::Blockwise:
        break;
    }
    return blockwiseAttention(query, key, value, bias, site.rate);
}

FakeTensor FakeOps::blockwiseAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                       const PositionBias<Tensor>& bias, double rate) const {
    const std::int64_t queries = std::min(pass_.longest, queriesPerBlock);
    const Tensor scores{nullptr, spec_.heads * queries, pass_.longest};
    const std::int64_t clip = 4 * pass_.longest * spec_.hidden;
    const std::int64_t block = 4 * queries * spec_.hidden;
    const std::int64_t masks = rate > 0 ? maskScratch(scores) : 0;
    // With one head, an fp32 clip is read in place.
    const std::int64_t copies = spec_.heads == 1 && query.itemBytes == 4 ? 0 : 2 * clip;
    const bool biased = bias.table != noTensor;
    const Tensor distances = biased ? biasByDistance(bias.table) : Tensor();
    const std::int64_t skewed = distances.learns() ? 4 * scores.rows * (pass_.longest + queries) : 0;
    // Beside the softmax's gradient: the dropped gradient, and on CUDA its product with the probabilities.
    const std::int64_t temporaries = ((rate > 0 ? 1 : 0) + (pass_.onCuda ? 1 : 0)) * scores.bytes();
    // Relative keys take a block of their queries, the keys in its reach, and the products of the two.
    const auto [relativeQueries, keys] = bias.relative.value_or(RelativeKeys<Tensor>());
    const std::int64_t reach = pass_.longest + queries - 1;
    const std::int64_t relative = bias.relative ? block + 4 * reach * (spec_.hidden + scores.rows) : 0;
    const std::int64_t widened = keys.learns() ? (4 - keys.itemBytes) * keys.items() : 0;
    const Tensor output = like(query);
    pass_.allocator.touch(copies + block + scores.bytes() + std::max(scores.bytes() + block + masks, relative));
    return made(
        output, {query, key, value, bias.gates, distances, relativeQueries, keys},
        {query.memory, key.memory, value.memory, bias.gates.memory, distances.memory, relativeQueries.memory,
         keys.memory},
        {copies + 2 * clip + 2 * block + 2 * scores.bytes() + widened +
         std::max({scores.bytes() + std::max(temporaries, masks), skewed, relative + (bias.relative ? block : 0)})});
}

FakeTensor FakeOps::fusedAttention(const Tensor& query, const Tensor& key, const Tensor& value, double rate) const {
    const std::int64_t clips = pass_.method.kernels.padded ? std::ssize(pass_.frames) : 1;
    const Scratch scratch = fusedAttentionScratch(pass_.device, spec_, clips, pass_.longest, rate);
    const Tensor heads = like(query);
    const std::int64_t perCall = pass_.onCuda ? 3 * cudaBlockGranule / 2 * std::ssize(pass_.frames) : 0;
    const FakeAllocator::Held sums = pass_.allocator.hold(4 * spec_.heads * query.rows + perCall);
    pass_.allocator.touch(scratch.forward);
    const Tensor output = made(heads, {query, key, value}, {query.memory, key.memory, value.memory, heads.memory, sums},
                               {scratch.backward});
    const bool oneCall = pass_.frames.size() == 1 || pass_.method.kernels.padded;
    return oneCall ? output : made(like(output), {output}, {}, {0, Tape::Gradients::Views});
}

FakeTensor FakeOps::cpuAttention(const Tensor& query, const Tensor& key, const Tensor& value) const {
    const AttentionTiles tiles{pass_.longest, spec_.hidden / spec_.heads};
    const std::int64_t workers = std::min(pass_.device.threads, spec_.heads);
    const Tensor output = like(query);
    pass_.allocator.touch(4 * workers * tiles.values(false));
    return made(output, {query, key, value}, {query.memory, key.memory, value.memory},
                {4 * workers * tiles.values(true)});
}

} // namespace headroom
