#include "engine/train/checkpoint_saver.h"

#include "base/system.h"
#include "memory/planner/forecast.h"

#include <ATen/ops/zeros.h>
#include <c10/util/ScopeExit.h>

#include <utility>

namespace headroom {
namespace {

constexpr std::array savedParts{std::pair{CheckpointPart::Trained, RunFolder::weightsName},
                                std::pair{CheckpointPart::OptimizerState, RunFolder::optimizerName}};

/// Not in pinned memory, which takes far longer to get than it saves in one copy. The zeros let all threads take the
/// page faults that the copy would take one by one.
at::Tensor copyInRam(const at::Tensor& tensor) {
    return tensor.is_cpu() ? tensor.detach().clone()
                           : at::zeros(tensor.sizes(), tensor.scalar_type()).copy_(tensor.detach());
}

} // namespace

CheckpointSaver::~CheckpointSaver() {
    if (checksums_.valid()) {
        checksums_.wait();
        std::error_code ignored;
        fs::remove_all(staging_, ignored);
    }
}

Json CheckpointSaver::writeFiles(const fs::path& folder, const Fetch& fetch) const {
    writer_.requireRoom();
    Json checksums;
    for (const auto& part : savedParts) {
        checksums[part.second] = writeCheckpointPart(folder / part.second, job_.model, part.first,
                                                     [&](TensorId id) { return fetch(id, part.first); });
    }
    return checksums;
}

void CheckpointSaver::saveNow(const TrainerState& state, const ScoreTables& scores) {
    writer_.saveCheckpoint(state, scores, [this](const fs::path& folder) { return writeFiles(folder, fetch_); });
}

bool CheckpointSaver::hasRoom() const {
    // As much again is left for the run itself.
    return availableHostBytes() - job_.experiment.memory.keepFree.value_or(0) >= 2 * checkpointBytes(job_.model);
}

std::unique_ptr<CheckpointSaver::Snapshot> CheckpointSaver::copyToHost(const TrainerState& state,
                                                                       const ScoreTables& scores) const {
    auto snapshot = std::make_unique<Snapshot>(Snapshot{state, scores});
    for (TensorId id = 0; id < job_.model.tensors.nextId(); ++id) {
        for (const auto& [what, name] : savedParts) {
            if (!job_.model.trains(job_.model.tensors[id])) {
                continue;
            }
            for (auto& named : snapshot->tensors[{id, what}] = fetch_(id, what)) {
                named.second = copyInRam(named.second);
            }
        }
    }
    return snapshot;
}

bool CheckpointSaver::saveInBackground(const TrainerState& state, const ScoreTables& scores, bool isDue) {
    if (isDue) {
        finish(state.summary.bestStep);
    } else if (isBusy() && state.summary.bestStep != state.summary.steps) {
        return false;
    }
    waiting_.reset();
    waiting_ = copyToHost(state, scores);
    if (!isBusy()) {
        startNext();
    }
    return true;
}

void CheckpointSaver::startNext() {
    if (waiting_) {
        checksums_ = std::async(std::launch::async, [this, snapshot = waiting_.get()] {
            fs::create_directory(staging_);
            return writeFiles(staging_, std::cref(*snapshot));
        });
        writing_ = std::move(waiting_);
    }
}

void CheckpointSaver::complete() {
    const auto clear = [this] {
        std::error_code ignored;
        fs::remove_all(staging_, ignored);
    };
    Json checksums;
    try {
        checksums = checksums_.valid() ? checksums_.get() : Json();
    } catch (const std::exception&) { // The files are written again below, where a full disk has its remedies.
        clear();
    }
    const auto cleanUp = c10::make_scope_exit(clear);
    writer_.saveCheckpoint(writing_->state, writing_->scores, [&](const fs::path& folder) {
        Json own = std::exchange(checksums, {});
        if (own.is_null()) {
            clear();
            return writeFiles(folder, std::cref(*writing_));
        }
        for (const auto& part : savedParts) {
            renameDurably(staging_ / part.second, folder / part.second);
        }
        return own;
    });
    writing_.reset(); // Until then it is kept, since a later checkpoint may name it as its best.
}

void CheckpointSaver::poll() {
    if (checksums_.valid() && checksums_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        complete();
        startNext();
    }
}

void CheckpointSaver::finish(std::int64_t bestStep) {
    if (waiting_ && waiting_->state.summary.steps != bestStep) {
        waiting_.reset();
    }
    while (isBusy()) {
        complete();
        startNext();
    }
}

} // namespace headroom
