// The memory of the kernels in torch/.

#include "architectures/wav2vec2/forward.h"
#include "ops/fake_ops.h"
#include "ops/library_scratch.h"

#include <numeric>

namespace headroom {
namespace {

class FakeStemOps : public FakeOps {
public:
    explicit FakeStemOps(const FakeOps& ops) : FakeOps(ops), own_(configOf(spec_)), stem_(stemOf(pass_.model)) {}

    [[nodiscard]] Tensor cnn() const;
    [[nodiscard]] Tensor positional(const Tensor& input, const PositionalLayout& conv) const;

private:
    [[nodiscard]] Tensor joinedCnn(bool learns) const;
    [[nodiscard]] Tensor inSlices(std::int64_t frames, std::int64_t slice) const;
    [[nodiscard]] Tensor clipCnn(std::int64_t samples, std::int64_t frames) const;
    [[nodiscard]] Tensor cnnSpan(std::int64_t frames, const FakeAllocator::Held& moments = nullptr) const;
    [[nodiscard]] Tensor positionalMatmuls(const Tensor& input, const Tensor& kernel) const;
    [[nodiscard]] Tensor fusedPositional(const Tensor& input, const Tensor& kernel) const;
    [[nodiscard]] Tensor stockCnn() const;
    [[nodiscard]] Tensor stockPositional(const Tensor& input, const Tensor& kernel, TensorId bias) const;
    [[nodiscard]] Tensor activatePositional(const Tensor& sums) const {
        return activatesPositionalConv(spec_) ? activate(sums, own_.cnnActivation) : sums;
    }

    const Wav2Vec2Config& own_;
    const Wav2Vec2Stem& stem_;
};

FakeTensor FakeStemOps::cnn() const {
    if (pass_.method.kernels.stockConvs) {
        return stockCnn();
    }
    // Where nothing is kept, a clip cannot set the peak if a later one is as long.
    const bool keeps = pass_.tape.isRecording() && pass_.model.selection.trains(frontEndBlock);
    if (fastPaths().joinedFrontEnd && (!keeps || pass_.method.sliceFrames == 0)) {
        return joinedCnn(keeps);
    }
    std::vector<std::int64_t> longestLater(pass_.samples.size());
    std::exclusive_scan(pass_.samples.rbegin(), pass_.samples.rend(), longestLater.rbegin(), std::int64_t{0},
                        [](std::int64_t left, std::int64_t right) { return std::max(left, right); });
    const bool endsInFull = own_.cnnNorm == CnnNorm::Layer || own_.convs.size() == 1;
    std::vector<Tensor> features;
    for (std::size_t clip = 0; clip < pass_.samples.size(); ++clip) {
        features.push_back(
            keeps || pass_.samples[clip] > longestLater[clip]
                ? clipCnn(pass_.samples[clip], pass_.frames[clip])
                : make(pass_.frames[clip], own_.convs.back().channels, endsInFull ? 4 : pass_.computeBytes));
    }
    return joined(features);
}

FakeTensor FakeStemOps::joinedCnn(bool learns) const {
    const Framing framing = spec_.framing();
    const ConvSpec& first = own_.convs.front();
    std::int64_t hops = 0;
    for (const std::int64_t samples : pass_.samples) {
        hops += framing.hopsFor(samples);
    }
    const std::int64_t frames = hops - framing.hopsFor(pass_.samples.back()) + pass_.frames.back();
    const std::int64_t slice = learns ? frames : std::min(frames, joinedSliceFrames(pass_.method));
    const bool grouped = own_.cnnNorm == CnnNorm::Group;
    const Tensor audio = make(hops, framing.hop + (grouped ? 2 : 0));
    const Tensor norms = make(grouped ? std::ssize(pass_.samples) : 0, 2 * first.channels);
    if (const std::int64_t side = first.kernel + 1; grouped) { // Each hop's moments, then four copies of each clip's.
        const std::int64_t moments = side * std::ssize(pass_.samples);
        pass_.allocator.touch(8 * side * std::max(moments + slice * (framing.hop / first.stride + side), 4 * moments));
    }
    if (learns) {
        // Each window has a one at its end, and each clip's norm keeps a few copies of the kernel in fp64.
        const std::int64_t folding = 4 * hops * (framing.hop / first.stride) +
                                     std::ssize(pass_.samples) * first.channels * (8 * first.kernel + 32);
        const Tensor joined = cnnSpan(frames, pass_.allocator.hold(grouped ? folding : 0));
        return made(make(pass_.rows, joined.width, joined.itemBytes), {joined}, {pass_.allocator.hold(8 * pass_.rows)});
    }
    const Tensor all = pass_.tape.withoutGradients([&] { return inSlices(frames, slice); });
    return make(pass_.rows, all.width, all.itemBytes);
}

/// The first slice is as large as any, and is worked on before the output is there.
FakeTensor FakeStemOps::inSlices(std::int64_t frames, std::int64_t slice) const {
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

FakeTensor FakeStemOps::clipCnn(std::int64_t samples, std::int64_t frames) const {
    const Tensor waveform = make(samples, 1);
    const ConvSpec& first = own_.convs.front();
    const std::int64_t taps = own_.cnnNorm == CnnNorm::Group ? first.kernel : 0;
    const FakeAllocator::Held moments = pass_.allocator.hold(8 * taps * taps);
    pass_.allocator.touch(8 * taps * std::max(std::min(samples / first.stride, windowsPerMomentsChunk), taps));
    if (pass_.method.sliceFrames == 0) {
        return cnnSpan(frames, moments);
    }
    Tape& tape = pass_.tape;
    const std::int64_t slice = std::min(frames, pass_.method.sliceFrames);
    Tensor whole = tape.withoutGradients([&] { return inSlices(frames, slice); });
    if (tape.isRecording() && pass_.model.selection.trains(frontEndBlock)) {
        tape.recordReplay(whole, {}, [*this, waveform, moments, slice](const FakeAllocator::Held& incoming) {
            return pass_.tape.replay(
                {}, [&](const Tensor&) { return cnnSpan(slice); }, incoming);
        });
    }
    return whole;
}

FakeTensor FakeStemOps::cnnSpan(std::int64_t frames, const FakeAllocator::Held& moments) const {
    Tensor signal;
    std::int64_t steps = spec_.samplesFor(frames);
    for (std::size_t i = 0; i < own_.convs.size(); ++i) {
        const ConvSpec& conv = own_.convs[i];
        const ConvLayout& layout = stem_.convs[i];
        const Tensor kernel = weight(layout.conv.weight);
        steps = (steps - conv.kernel) / conv.stride + 1;
        if (i == 0) {
            const Tensor windows = make(steps, conv.kernel);
            // Folding the group norm into the kernel keeps a few copies of it in fp64.
            const std::int64_t folded = own_.cnnNorm == CnnNorm::Group ? 16 * kernel.items() + 32 * conv.channels : 0;
            signal = made(make(steps, conv.channels), {kernel}, {windows.memory, moments, pass_.allocator.hold(folded)},
                          {4 * steps});
        } else {
            const Tensor input = toComputeType(signal);
            const Tensor output = make(steps, conv.channels, input.itemBytes);
            const Scratch scratch = matmulScratch(pass_.device, steps, conv.stride * input.width, conv.channels, false);
            pass_.allocator.touch(kernel.items() * input.itemBytes + scratch.forward);
            const bool keepsOnes = weight(layout.conv.bias).learns();
            signal = made(output, {input, kernel},
                          {input.memory, keepsOnes ? pass_.allocator.hold(steps * input.itemBytes) : nullptr},
                          {kernel.items() * input.itemBytes + scratch.backward});
        }
        if (own_.cnnNorm == CnnNorm::Layer) {
            signal = layerNorm(signal, layout.norm);
        }
        signal = activate(signal, own_.cnnActivation);
    }
    return signal;
}

FakeTensor FakeStemOps::positional(const Tensor& input, const PositionalLayout& conv) const {
    // The fused weight norm makes no gradient of its own, but the conv's backward pass has taken more by then.
    const Tensor kernel = conv.magnitude == noTensor ? weight(conv.kernel) : copy(weight(conv.kernel));
    if (pass_.method.kernels.stockConvs) {
        return stockPositional(input, kernel, conv.bias);
    }
    if (fastPaths().fusedStem && joins() && fusesPositionalConv(spec_)) {
        return fusedPositional(input, kernel);
    }
    const Tensor pack = pass_.onCuda ? toComputeType(input) : input;
    return activatePositional(positionalMatmuls(pack, kernel));
}

FakeTensor FakeStemOps::fusedPositional(const Tensor& input, const Tensor& kernel) const {
    const PositionalCut cut(own_.positionalKernel, pass_.method);
    const std::int64_t lines = cut.linesOf(input.rows, std::ssize(pass_.frames));
    const auto chunkOf = [&](std::int64_t left) {
        const std::int64_t places = std::min(left, cut.chunkLines) + cut.taps - cut.run();
        return left > 0 ? pass_.computeBytes * places * input.width * (cut.run() + cut.runs()) : 0;
    };
    const std::int64_t chunk = chunkOf(lines);
    const std::int64_t arranged = kernel.items() * pass_.computeBytes;
    const FakeAllocator::Held rowAt = pass_.allocator.hold(4 * lines);
    Tensor convolved = make(input.rows, input.width, pass_.computeBytes);
    pass_.allocator.touch(arranged + chunk);
    if (!pass_.tape.isRecording() || !(input.learns() || kernel.learns())) {
        return convolved;
    }
    // Backward makes the input's gradient from a reversed kernel, which it then frees, and then the kernel's.
    const std::int64_t ownInput = input.learns() ? input.bytes() : 0;
    const std::int64_t ownKernel = kernel.learns() ? kernel.bytes() : 0;
    const std::int64_t forInput = input.learns() ? arranged + std::max(kernel.bytes(), ownInput + chunk) : 0;
    // From the second chunk on, which may be shorter, there is a sum beside its product.
    const std::int64_t sums = std::max(ownKernel + chunk, 2 * ownKernel + chunkOf(lines - cut.chunkLines));
    const std::int64_t forKernel = kernel.learns() ? ownInput + sums - (input.learns() ? kernel.bytes() : 0) : 0;
    const bool hasGelu = activatesPositionalConv(spec_);
    return made(hasGelu ? like(convolved) : convolved, {input, kernel},
                {rowAt, hasGelu ? convolved.memory : nullptr, kernel.learns() ? input.memory : nullptr,
                 input.learns() ? kernel.memory : nullptr},
                {std::max<std::int64_t>(std::max(forInput, forKernel) - ownInput - ownKernel, 0)});
}

FakeTensor FakeStemOps::positionalMatmuls(const Tensor& input, const Tensor& kernel) const {
    const std::int64_t run = std::min(own_.positionalKernel, positionalTapsPerMatmul);
    const std::int64_t count = std::min(pass_.longest, positionalChunkFrames(pass_.method));
    const std::int64_t unfoldedRows = count + (own_.positionalKernel - 1) / run * run;
    const std::int64_t groups = own_.positionalGroups;
    const std::int64_t chunk =
        input.itemBytes * (pass_.onCuda ? (unfoldedRows * (run + 1) + run - 1) * input.width
                                        : std::min(pass_.device.threads, groups) * (2 * count + own_.positionalKernel) *
                                              (input.width / groups));
    const std::int64_t arranged = kernel.items() * input.itemBytes;
    const Tensor output = like(input);
    pass_.allocator.touch(arranged + chunk);

    // Backward makes the input's gradient from a reversed kernel, and then the kernel's.
    const std::int64_t ownInput = input.learns() ? input.bytes() : 0;
    const std::int64_t ownKernel = kernel.learns() ? kernel.bytes() : 0;
    const std::int64_t forInput = input.learns() ? arranged + std::max(kernel.bytes(), ownInput + chunk) : 0;
    const std::int64_t oneRun = pass_.onCuda ? arranged * run / own_.positionalKernel : 0;
    const std::int64_t forKernel = kernel.learns() ? ownInput + ownKernel + std::max(chunk + oneRun, ownKernel) : 0;
    return made(output, {input, kernel},
                {kernel.learns() ? input.memory : nullptr, input.learns() ? kernel.memory : nullptr},
                {std::max(forInput, forKernel) - ownInput - ownKernel});
}

FakeTensor FakeStemOps::stockCnn() const {
    std::vector<std::int64_t> lengths = pass_.samples;
    const Tensor audio = make(std::reduce(lengths.begin(), lengths.end()), 1);
    Tensor signal = audio;
    for (std::size_t i = 0; i < own_.convs.size(); ++i) {
        const ConvLayout& layout = stem_.convs[i];
        for (std::int64_t& length : lengths) {
            length = (length - own_.convs[i].kernel) / own_.convs[i].stride + 1;
        }
        // A layer norm leaves time as the outer dimension, and the next conv copies that back.
        const bool transposed = i > 0 && own_.cnnNorm == CnnNorm::Layer;
        signal = stockConv(transposed ? copy(toComputeType(signal)) : toComputeType(signal),
                           toComputeType(weight(layout.conv.weight)), weight(layout.conv.bias),
                           std::reduce(lengths.begin(), lengths.end()), 1);
        if (own_.cnnNorm == CnnNorm::Layer) {
            const Tensor input = toFp32(signal);
            const Tensor output = like(input);
            pass_.allocator.touch(input.bytes());
            signal = made(output, {input, weight(layout.norm.weight), weight(layout.norm.bias)},
                          {input.memory, pass_.allocator.hold(8 * input.rows)}, {input.bytes()});
        } else if (i == 0) {
            signal = toFp32(signal);
            signal = made(like(signal), {signal, weight(layout.norm.weight), weight(layout.norm.bias)}, {signal.memory},
                          {pass_.uneven ? signal.bytes() : 0});
        }
        signal = activate(signal, own_.cnnActivation);
    }
    return copy(signal);
}

FakeTensor FakeStemOps::stockPositional(const Tensor& input, const Tensor& kernel, TensorId bias) const {
    const Tensor batch = pass_.uneven ? copy(input) : input;
    const Tensor cast = toComputeType(batch);
    const Tensor padded = stockConv(copy(cast), toComputeType(kernel), weight(bias), input.rows, own_.positionalGroups);
    const Tensor trimmed = made(padded, {padded});
    return copy(activatePositional(trimmed));
}

} // namespace

const EncoderForward<FakeOps>& Wav2Vec2::fakeForward() const {
    static const Wav2Vec2Forward<FakeOps, FakeStemOps> forward;
    return forward;
}

} // namespace headroom
