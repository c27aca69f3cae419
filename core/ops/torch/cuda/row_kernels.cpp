#include "ops/torch/cuda/row_kernels.h"

#include "ops/kernel_choice.h"

#include <text/row_kernels_cu.h>

namespace headroom {
namespace {

int widthOf(const at::Tensor& rows) {
    TORCH_CHECK(rows.size(-1) % 4 == 0, "a fused kernel needs a width that is a multiple of four");
    return static_cast<int>(rows.size(-1));
}

/// Whole warps, with four columns for each thread.
unsigned threadsAcross(int width) {
    return static_cast<unsigned>(roundUp(width / 4, 32));
}

} // namespace

const std::string& rowKernelSource() {
    static const std::string source = withPrelude(text::row_kernels_cu);
    return source;
}

at::Tensor Casts::of(const at::Tensor& source) {
    if (!source.defined() || source.scalar_type() == type_) {
        return source;
    }
    at::Tensor target = source.new_empty(source.sizes(), type_);
    add(source, target);
    return target;
}

at::Tensor Casts::joined(const Tensors& parts) {
    const at::Tensor whole = parts.front().new_empty({std::ssize(parts), parts.front().size(0)}, type_);
    for (std::int64_t place = 0; const at::Tensor& part : parts) {
        add(part, whole[place++]);
    }
    return whole.flatten();
}

void Casts::add(const at::Tensor& source, const at::Tensor& target) {
    const std::size_t part = sources_.size();
    TORCH_CHECK(part < CastArguments::most && widthOf(target) > 0 && (!source.defined() || source.is_contiguous()));
    arguments_.from[part] = argumentOf(source);
    arguments_.to[part] = argumentOf(target);
    std::fill(arguments_.ends + part, std::end(arguments_.ends), arguments_.ends[part] + target.numel());
    sources_.push_back(source);
}

void Casts::launch() {
    static const RuntimeKernel kernel(rowKernelSource(), "cast");
    if (!sources_.empty()) {
        kernel.launch(sources_.front().device(), blocksFor(arguments_.ends[CastArguments::most - 1] / 4), usualThreads,
                      arguments_);
    }
    *this = Casts(type_);
}

Tensors castTogether(Tensors tensors, at::ScalarType type) {
    Casts casts(type);
    std::ranges::transform(tensors, tensors.begin(), [&](const at::Tensor& source) { return casts.of(source); });
    casts.launch();
    return tensors;
}

void ColumnSums::add(const at::Tensor& rows, const at::Tensor& total, const at::Tensor& copy) {
    if (total.defined() || copy.defined()) {
        TORCH_CHECK(sources_.size() < ColumnSumArguments::most);
        blocks_ += static_cast<int>(divideUp(widthOf(rows), ColumnSumArguments::columnsPerBlock));
        arguments_.parts[sources_.size()] = {argumentOf(rows), argumentOf(copy), addressOf(total),
                                             rows.size(0),     widthOf(rows),    blocks_};
        sources_.push_back(rows);
    }
}

void ColumnSums::launch() {
    static const RuntimeKernel kernel(rowKernelSource(), "sumColumns");
    if (!sources_.empty()) {
        kernel.launch(sources_.front().device(), blocks_,
                      ColumnSumArguments::rowsAtOnce * ColumnSumArguments::columnsPerBlock / 4, arguments_);
    }
    *this = {};
}

void AddNorm::forward(const at::Tensor& branch, const at::Tensor& residual, const at::Tensor& normed,
                      const at::Tensor& narrow, const CastArguments& casts) {
    static const RuntimeKernel kernel(rowKernelSource(), "addNorm");
    moments = norm.weight.defined() ? branch.new_empty({branch.size(0), 2}, at::kFloat) : at::Tensor();
    const unsigned threads = threadsAcross(widthOf(branch));
    kernel.launch(branch.device(), branch.size(0) + divideUp(casts.ends[CastArguments::most - 1] / 4, threads), threads,
                  AddNormArguments{.rows = branch.size(0),
                                   .width = widthOf(branch),
                                   .branch = argumentOf(branch),
                                   .bias = argumentOf(bias),
                                   .mask = mask.argument(),
                                   .residual = argumentOf(residual),
                                   .gain = argumentOf(norm.weight),
                                   .shift = argumentOf(norm.bias),
                                   .epsilon = static_cast<float>(epsilon),
                                   .sum = argumentOf(sum),
                                   .normed = argumentOf(normed),
                                   .narrow = argumentOf(narrow),
                                   .moments = addressOf(moments),
                                   .onwardBias = argumentOf(onwardBias),
                                   .onward = argumentOf(onward),
                                   .casts = casts});
}

void AddNorm::backward(const at::Tensor& incoming, const at::Tensor& passed, const at::Tensor& ofSum,
                       const at::Tensor& ofBranch, ColumnSums& sums) {
    static const RuntimeKernel kernel(rowKernelSource(), "addNormGradient");
    const at::Tensor& any = incoming.defined() ? incoming : passed;
    const std::int64_t width = widthOf(any);
    const at::Tensor partials = any.new_empty({partialSumsFor(any.size(0)), 3 * width}, at::kFloat);
    kernel.launch(any.device(), partials.size(0), threadsAcross(widthOf(any)),
                  AddNormGradientArguments{.rows = any.size(0),
                                           .width = widthOf(any),
                                           .incoming = argumentOf(incoming),
                                           .passed = argumentOf(passed),
                                           .sum = argumentOf(sum),
                                           .moments = addressOf(moments),
                                           .gain = argumentOf(norm.weight),
                                           .mask = mask.argument(),
                                           .ofSum = argumentOf(ofSum),
                                           .ofBranch = argumentOf(ofBranch),
                                           .partials = argumentOf(partials)});
    for (std::int64_t part = 0; const at::Tensor* weight : {&norm.weight, &norm.bias, &bias}) {
        sums.add(partials.narrow(1, width * part++, width), heldGradient(*weight));
    }
    sum.reset();
}

at::Tensor BiasedGelu::forward(bool kept) const {
    static const RuntimeKernel kernel(rowKernelSource(), "gelu");
    at::Tensor output = kept ? input.new_empty(input.sizes()) : input;
    kernel.launch(input.device(), input.size(0), std::min(threadsAcross(widthOf(input)), usualThreads),
                  argumentOf(input), argumentOf(bias), mask.argument(), widthOf(input), argumentOf(output));
    return output;
}

void BiasedGelu::backward(const at::Tensor& incoming, const at::Tensor& ofInput, ColumnSums& sums) {
    static const RuntimeKernel kernel(rowKernelSource(), "geluGradient");
    const at::Tensor partials = input.new_empty({partialSumsFor(input.size(0)), input.size(1)}, at::kFloat);
    kernel.launch(input.device(), blocksFor(partials.numel() / 4), usualThreads, argumentOf(input), argumentOf(bias),
                  mask.argument(), input.size(0), widthOf(input), static_cast<int>(partials.size(0)),
                  argumentOf(incoming), argumentOf(ofInput), argumentOf(partials));
    sums.add(partials, heldGradient(bias));
    input.reset();
}

void maskOnGpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site) {
    static const RuntimeKernel kernel(rowKernelSource(), "dropout");
    const std::int64_t width = source.size(-1);
    kernel.launch(source.device(), source.numel() / width, std::min<unsigned>(roundUp(width, 32), usualThreads),
                  argumentOf(source), argumentOf(result), Mask{rowKeys, site}.argument(), source.size(-2),
                  static_cast<int>(width));
}

} // namespace headroom
