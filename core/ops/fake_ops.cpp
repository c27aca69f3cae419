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
            uneven = uneven || length < most;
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

FakeTensor FakeOps::make(std::int64_t rows, std::int64_t width, std::int64_t itemBytes, Use use) const {
    return {pass_.allocator.hold(rows * width * itemBytes, use), rows, width, itemBytes};
}

FakeTensor FakeOps::made(Tensor output, std::initializer_list<Tensor> inputs, std::initializer_list<FakeAllocator::Held> saved,
                         Tape::Backward backward) const {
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
    const Tensor rows = cast(input, itemBytes);
    const Tensor matrix = cast(weight(layer.weight), itemBytes);
    const bool sumsRows = matrix.learns() && pass_.method.kernels.padded;
    const Scratch scratch = itemBytes == 2 ? matmulScratch(pass_.device, rows.rows, matrix.width, matrix.rows,
                                                            pass_.method.kernels.stockConvs)
                                           : Scratch();
    const Tensor output = make(rows.rows, matrix.rows, itemBytes);
    pass_.allocator.touch(scratch.forward);
    // As ops/torch/linear.cpp has it, the weight's gradient may need no tensor.
    const bool addsInPlace = pass_.tape.holdsGradients() && !sumsRows && itemBytes == 4 && weight(layer.bias).learns();
    return made(output, {rows, addsInPlace ? Tensor() : matrix, weight(layer.bias)},
                {matrix.learns() ? rows.memory : nullptr, rows.learns() ? matrix.memory : nullptr},
                {std::max(matrix.learns() ? scratch.backward : scratch.forward,
                          sumsRows ? rowSumScratch(pass_.device, rows.rows, matrix.rows) : rows.rows * itemBytes)});
}

FakeTensor FakeOps::norm(const Tensor& input, const Affine& layer, double /*epsilon*/) const {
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

/// Without a kernel of its own, a card hashes in int32 tensors.
std::int64_t FakeOps::maskScratch(const Tensor& input) const {
    return pass_.onCuda && !fastPaths().fusedDropout ? std::max<std::int64_t>(8 - input.itemBytes, 5) * input.items() : 0;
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

FakeTensor FakeOps::cnn() const {
    if (pass_.method.kernels.stockConvs) {
        return stockCnn();
    }
    // Where nothing is kept, a clip cannot set the peak if a later one is as long.
    const bool keeps = pass_.tape.isRecording() && pass_.model.selection.trains(cnnBlock);
    if (fastPaths().joinedFrontEnd && !keeps) {
        return joinedFrontEnd();
    }
    std::vector<std::int64_t> longestLater(pass_.samples.size());
    std::exclusive_scan(pass_.samples.rbegin(), pass_.samples.rend(), longestLater.rbegin(), std::int64_t{0},
                        [](std::int64_t left, std::int64_t right) { return std::max(left, right); });
    const bool endsInFull = spec_.cnnNorm == CnnNorm::Layer || spec_.convs.size() == 1;
    std::vector<Tensor> features;
    for (std::size_t clip = 0; clip < pass_.samples.size(); ++clip) {
        features.push_back(
            keeps || pass_.samples[clip] > longestLater[clip]
                ? clipCnn(pass_.samples[clip], pass_.frames[clip])
                : make(pass_.frames[clip], spec_.convs.back().channels, endsInFull ? 4 : pass_.computeBytes));
    }
    return joined(features);
}

FakeTensor FakeOps::joinedFrontEnd() const {
    const Framing framing = spec_.framing();
    const ConvSpec& first = spec_.convs.front();
    std::int64_t hops = 0;
    for (const std::int64_t samples : pass_.samples) {
        hops += framing.hopsFor(samples);
    }
    const std::int64_t frames = hops - framing.hopsFor(pass_.samples.back()) + pass_.frames.back();
    const std::int64_t slice = std::min(frames, joinedSliceFrames(pass_.method));
    const bool grouped = spec_.cnnNorm == CnnNorm::Group;
    const Tensor audio = make(hops, framing.hop + (grouped ? 2 : 0));
    const Tensor norms = make(grouped ? std::ssize(pass_.samples) : 0, 2 * first.channels);
    if (const std::int64_t side = first.kernel + 1; grouped) { // Each hop's moments, then four copies of each clip's.
        const std::int64_t moments = side * std::ssize(pass_.samples);
        pass_.allocator.touch(8 * side * std::max(moments + slice * (framing.hop / first.stride + side), 4 * moments));
    }
    const Tensor all = pass_.tape.withoutGradients([&] { return inSlices(frames, slice); });
    return make(pass_.rows, all.width, all.itemBytes);
}

/// The first slice is as large as any, and is worked on before the output is there.
FakeTensor FakeOps::inSlices(std::int64_t frames, std::int64_t slice) const {
    Tensor output;
    {
        const Tensor part = cnnSpan(slice);
        output = make(frames, part.width, part.itemBytes);
    }
    if (frames > slice) {
        static_cast<void>(cnnSpan(std::min(slice, frames - slice)));
    }
    return output;
}

FakeTensor FakeOps::clipCnn(std::int64_t samples, std::int64_t frames) const {
    const Tensor waveform = make(samples, 1);
    const ConvSpec& first = spec_.convs.front();
    const std::int64_t taps = spec_.cnnNorm == CnnNorm::Group ? first.kernel : 0;
    const FakeAllocator::Held moments = pass_.allocator.hold(8 * taps * taps);
    pass_.allocator.touch(8 * taps * std::max(std::min(samples / first.stride, windowsPerMomentsChunk), taps));
    if (pass_.method.sliceFrames == 0) {
        return cnnSpan(frames, moments);
    }
    Tape& tape = pass_.tape;
    const std::int64_t slice = std::min(frames, pass_.method.sliceFrames);
    Tensor whole = tape.withoutGradients([&] { return inSlices(frames, slice); });
    if (tape.isRecording() && pass_.model.selection.trains(cnnBlock)) {
        tape.recordReplay(whole, {}, [*this, waveform, moments, slice](const FakeAllocator::Held& incoming) {
            return pass_.tape.replay(
                {}, [&](const Tensor&) { return cnnSpan(slice); }, incoming);
        });
    }
    return whole;
}

FakeTensor FakeOps::cnnSpan(std::int64_t frames, const FakeAllocator::Held& moments) const {
    Tensor signal;
    std::int64_t steps = spec_.samplesFor(frames);
    for (std::size_t i = 0; i < spec_.convs.size(); ++i) {
        const ConvSpec& conv = spec_.convs[i];
        const ConvLayout& layout = pass_.model.encoder.convs[i];
        const Tensor kernel = weight(layout.conv.weight);
        steps = (steps - conv.kernel) / conv.stride + 1;
        if (i == 0) {
            const Tensor windows = make(steps, conv.kernel);
            // Folding the group norm into the kernel keeps a few copies of it in fp64.
            const std::int64_t folded = spec_.cnnNorm == CnnNorm::Group ? 16 * kernel.items() + 32 * conv.channels : 0;
            signal = made(make(steps, conv.channels), {kernel}, {windows.memory, moments, pass_.allocator.hold(folded)},
                          {4 * steps});
        } else {
            const Tensor input = toComputeType(signal);
            const Tensor output = make(steps, conv.channels, input.itemBytes);
            const Scratch scratch =
                matmulScratch(pass_.device, steps, conv.stride * input.width, conv.channels, false);
            pass_.allocator.touch(kernel.items() * input.itemBytes + scratch.forward);
            const bool keepsOnes = weight(layout.conv.bias).learns();
            signal = made(output, {input, kernel},
                          {input.memory, keepsOnes ? pass_.allocator.hold(steps * input.itemBytes) : nullptr},
                          {kernel.items() * input.itemBytes + scratch.backward});
        }
        if (spec_.cnnNorm == CnnNorm::Layer) {
            signal = norm(signal, layout.norm);
        }
        signal = activate(signal, spec_.cnnActivation);
    }
    return signal;
}

FakeTensor FakeOps::positional(const Tensor& input) const {
    const Tensor kernel = copy(weight(pass_.model.encoder.positionalDirection));
    if (pass_.method.kernels.stockConvs) {
        return stockPositional(input, kernel);
    }
    const Tensor pack = pass_.onCuda ? toComputeType(input) : input;
    const bool joins = fastPaths().joinedPositional && pass_.frames.size() > 1;
    return activate(joins ? joinedPositional(pack, kernel) : positionalMatmuls(pack, kernel, pass_.longest),
                    spec_.cnnActivation);
}

FakeTensor FakeOps::joinedPositional(const Tensor& input, const Tensor& kernel) const {
    const std::int64_t length = input.rows + (std::ssize(pass_.frames) - 1) * (spec_.positionalKernel / 2);
    const FakeAllocator::Held places = pass_.allocator.hold(8 * input.rows);
    const Tensor line = made(make(length, input.width, input.itemBytes), {input}, {places});
    const Tensor convolved = positionalMatmuls(line, kernel, length);
    return made(like(input), {convolved}, {places});
}

FakeTensor FakeOps::positionalMatmuls(const Tensor& input, const Tensor& kernel, std::int64_t longest) const {
    const std::int64_t run = std::min(spec_.positionalKernel, positionalTapsPerMatmul);
    const std::int64_t count = std::min(longest, positionalChunkFrames(pass_.method));
    const std::int64_t unfoldedRows = count + (spec_.positionalKernel - 1) / run * run;
    const std::int64_t groups = spec_.positionalGroups;
    const std::int64_t chunk =
        input.itemBytes * (pass_.onCuda ? (unfoldedRows * (run + 1) + run - 1) * input.width
                                        : std::min(pass_.device.threads, groups) *
                                              (2 * count + spec_.positionalKernel) * (input.width / groups));
    const std::int64_t arranged = kernel.items() * input.itemBytes;
    const Tensor output = like(input);
    pass_.allocator.touch(arranged + chunk);

    // Backward makes the input's gradient from a reversed kernel, and then the kernel's.
    const std::int64_t ownInput = input.learns() ? input.bytes() : 0;
    const std::int64_t ownKernel = kernel.learns() ? kernel.bytes() : 0;
    const std::int64_t forInput = input.learns() ? arranged + std::max(kernel.bytes(), ownInput + chunk) : 0;
    const std::int64_t oneRun = pass_.onCuda ? arranged * run / spec_.positionalKernel : 0;
    const std::int64_t forKernel = kernel.learns() ? ownInput + ownKernel + std::max(chunk + oneRun, ownKernel) : 0;
    return made(output, {input, kernel},
                {kernel.learns() ? input.memory : nullptr, input.learns() ? kernel.memory : nullptr},
                {std::max(forInput, forKernel) - ownInput - ownKernel});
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
    const AttentionCase own{pass_.onCuda, query.itemBytes == 2,       pass_.device.precision == "bf16",
                            spec_.heads,  spec_.hidden / spec_.heads, pass_.longest,
                            site.rate};
    if (fastPaths().packedAttention && own.isPackable(pass_.frames.size()) && bias.table == noTensor) {
        return flashAttention(query, key, value);
    }
    if (!own.isFused() && !pass_.onCuda && bias.table == noTensor) {
        return cpuAttention(query, key, value);
    }
    return own.isFused() && bias.table == noTensor ? fusedAttention(query, key, value, site.rate)
                                                   : blockwiseAttention(query, key, value, bias, site.rate);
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
    const Tensor output = like(query);
    pass_.allocator.touch(copies + 2 * (scores.bytes() + block) + masks);
    return made(output, {query, key, value, bias.gates, distances},
                {query.memory, key.memory, value.memory, bias.gates.memory, distances.memory},
                {copies + 2 * clip + 2 * block + 2 * scores.bytes() +
                 std::max(scores.bytes() + std::max(temporaries, masks), skewed)});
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

FakeTensor FakeOps::flashAttention(const Tensor& query, const Tensor& key, const Tensor& value) const {
    const Tensor output = like(query);
    const FakeAllocator::Held sums = pass_.allocator.hold(4 * spec_.heads * query.rows + 2 * cudaBlockGranule);
    return made(output, {query, key, value}, {query.memory, key.memory, value.memory, output.memory, sums},
                {packedAttentionScratch(spec_, std::ssize(pass_.frames), query.rows)});
}

} // namespace headroom
