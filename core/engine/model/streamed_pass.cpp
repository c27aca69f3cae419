#include "engine/model/streamed_pass.h"

#include "engine/model/block_stream.h"

#include <ATen/core/grad_mode.h>

namespace headroom {

StreamedPass::StreamedPass(const Model& model, std::vector<Batch> batches, std::optional<RandomKey> step,
                           FrozenCache* cache)
    : model_(model), bus_(model.streaming->bus),
      plan_(model.plan, model.streaming->blocks, cache != nullptr ? std::optional(cache->lastBlock()) : std::nullopt,
            step),
      cache_(cache) {
    for (Batch& batch : batches) {
        PlacedBatch& placed = batches_.emplace_back(PlacedBatch{std::move(batch), batches_.size(), rows_});
        for (const std::int64_t samples : placed.lengths.samples) {
            placed.rows += model.plan.spec.framesFor(samples);
        }
        rows_ += placed.rows;
    }
    if (at::Tensor& kept = model.streaming->blockInputs; kept.numel() < rows_ * plan_.width()) {
        kept.reset();
        kept = model.host.zeros(rows_ * plan_.width(), model.streaming->inputsInFile);
    }
}

at::Tensor StreamedPass::onHost(const PlacedBatch& placed, const StreamSchedule::Columns& columns) const {
    return tensorWithin(model_.streaming->blockInputs, rows_ * columns.first + placed.firstRow * columns.width,
                        {placed.rows, columns.width});
}

std::vector<StreamedPass::Leaving> StreamedPass::leaving() const {
    const Block last = plan_.last();
    std::vector<Leaving> all{{last, plan_.outputOf(last), plan_.gradientOf(last)},
                             {frontEndBlock + 1, plan_.features(), plan_.features()}};
    for (const int tap : model_.plan.selection.taps) {
        if (const Block block = model_.plan.spec.blocks.ofLayer(tap); block < last) {
            all.push_back({block, plan_.outputOf(block), plan_.tapGradientOf(block)});
        }
    }
    return all;
}

Flow<at::Tensor> StreamedPass::through(const PlacedBatch& placed, Block block, at::Tensor input) const {
    const auto& draws = placed.settings.draws;
    Flow<at::Tensor> flow{std::move(input)};
    Network(model_.plan, TensorOps(model_, placed.clips, placed.lengths, placed.settings), 0,
            draws ? std::optional(draws->step) : std::nullopt)
        .encode(flow, block, block);
    flow.state = TensorOps::toFp32(flow.state);
    return flow;
}

void StreamedPass::passForward(const std::vector<StreamSchedule::Visit>& visits,
                               const std::vector<PlacedBatch>& batches, const Hooks& hooks) {
    streamBlocks(model_, visits, false, [&](Block block) {
        for (const PlacedBatch& placed : batches) {
            hooks.beforePass(placed.batch, block, false);
            const Flow<at::Tensor> flow =
                through(placed, block,
                        block > frontEndBlock ? bus_.up(onHost(placed, plan_.outputOf(block - 1))) : at::Tensor());
            bus_.down(flow.state, onHost(placed, plan_.outputOf(block)));
            if (flow.features.defined()) {
                bus_.down(flow.features, onHost(placed, plan_.features()));
            }
        }
        hooks.afterBlock(false);
    });
}

void StreamedPass::passPrefix(const Hooks& hooks) {
    const Stopwatch watch;
    const Block last = cache_->lastBlock();
    const auto packsOf = [&](const PlacedBatch& placed) {
        std::vector<at::Tensor> packs;
        for (Block block = frontEndBlock; block <= last; ++block) {
            if (block == last || model_.plan.selection.isTapped(block)) {
                packs.push_back(onHost(placed, plan_.outputOf(block)));
            }
        }
        return packs;
    };
    // As in encode(), the CPU takes each clip alone. A GPU takes neighbours together.
    std::vector<PlacedBatch> missed;
    std::vector<FrozenCache::Entry> entries;
    std::int64_t missedRows = 0;
    for (const PlacedBatch& whole : batches_) {
        for (auto [clip, entry, isKept] :
             cache_->fetch(whole.clips, packsOf(whole), whole.settings.draws.has_value())) {
            entry.first += whole.firstRow;
            if (!fastPaths().joinedFrontEnd || missed.empty() || missed.back().batch != whole.batch ||
                missed.back().firstRow + missed.back().rows != entry.first) {
                missed.push_back(
                    {{whole.clips.subspan(clip, 0), {}, {whole.settings.method}}, whole.batch, entry.first});
            }
            PlacedBatch& placed = missed.back();
            placed.clips = {placed.clips.data(), placed.clips.size() + 1};
            placed.lengths.samples.push_back(whole.lengths.samples[clip]);
            placed.rows += entry.frames;
            missedRows += entry.frames;
            entries.insert(entries.end(), isKept ? 1 : 0, entry);
        }
    }
    if (missed.empty()) {
        return;
    }
    passForward(plan_.prefix(), missed, hooks);
    bus_.synchronize();
    for (FrozenCache::Entry& entry : entries) {
        entry.seconds = watch.seconds() * static_cast<double>(entry.frames) / static_cast<double>(missedRows);
    }
    cache_->keep(std::move(entries), packsOf({.rows = rows_}));
    cache_->settle();
}

void StreamedPass::forward(const Hooks& hooks) {
    const at::NoGradGuard noGradients;
    if (cache_ != nullptr) {
        passPrefix(hooks);
    }
    passForward(plan_.forward(), batches_, hooks);
}

Encoded StreamedPass::encodeRest(std::size_t batch, const PassSettings& settings, std::vector<at::Tensor>& learning) {
    const PlacedBatch& placed = batches_[batch];
    const bool learns = at::GradMode::is_enabled() && !settings.holdsEncoder;
    std::vector<at::Tensor> values;
    for (const Leaving& own : leaving()) {
        values.push_back(own.value.width == 0
                             ? at::Tensor()
                             : bus_.up(onHost(placed, own.value)).requires_grad_(learns && plan_.learns(own.block)));
    }
    learning = learningOf(values);
    return encode(model_, placed.lengths, std::move(values), blocks(), settings);
}

void StreamedPass::keepGradientsOf(std::size_t batch, const std::vector<at::Tensor>& learning) {
    for (auto value = learning.begin(); const Leaving& own : leaving()) {
        if (const at::Tensor& input = *value++; input.defined()) {
            bus_.down(input.grad().defined() ? input.grad() : input.new_zeros(input.sizes()),
                      onHost(batches_[batch], own.gradient));
        }
    }
}

void StreamedPass::passBack(const PlacedBatch& placed, Block block) {
    const at::Tensor input =
        block > frontEndBlock
            ? bus_.up(onHost(placed, plan_.outputOf(block - 1))).requires_grad_(plan_.learns(block - 1))
            : at::Tensor();
    const Flow<at::Tensor> flow = [&] {
        const Tagged tagged(TensorKind::Activations);
        return through(placed, block, input);
    }();
    const at::Tensor slope = bus_.up(onHost(placed, plan_.gradientOf(block)));
    if (const StreamSchedule::Columns ofTap = plan_.tapGradientOf(block); ofTap.width > 0) {
        slope.add_(bus_.up(onHost(placed, ofTap)));
    }
    backwardFrom({flow.state, flow.features},
                 {slope, flow.features.defined() ? bus_.up(onHost(placed, plan_.features())) : at::Tensor()});
    if (input.requires_grad()) {
        bus_.down(input.grad(), onHost(placed, plan_.gradientOf(block - 1)));
    }
}

void StreamedPass::backward(const Hooks& hooks) {
    const at::AutoGradMode withGradients(true);
    streamBlocks(model_, plan_.backward(), true, [&](Block block) {
        for (const PlacedBatch& placed : batches_) {
            hooks.beforePass(placed.batch, block, true);
            passBack(placed, block);
        }
        hooks.afterBlock(true);
    });
    bus_.synchronize();
}

} // namespace headroom
