#include "run/engine.h"

#include "device/cuda.h"
#include "model/classifier.h"
#include "train/torch_errors.h"
#include "train/trainer.h"

#include <torch/headeronly/version.h>

#include <mutex>
#include <numeric>

namespace headroom {
namespace {

/// The allocator's meter and budget belong to the process, so jobs take turns.
std::mutex engineInUse;

/// Runs `work` alone, and lets only the core's own errors out.
template <typename Work>
auto runExclusively(Work work) {
    const std::scoped_lock turn(engineInUse);
    try {
        return work();
    } catch (...) {
        const Failure failure = currentEngineFailure([](const std::string& request) {
            return "Out of memory. " + request +
                   " Lower memory.micro_batch_frames, use shorter clips, or raise memory.budget.";
        });
        throw Error(failure.kind, failure.message);
    }
}

void infer(const InferenceJob& job, const Monitor& monitor, const char* activity,
           const std::function<void(const Model&, Encoded)>& consume) {
    runExclusively([&] {
        const auto meter = makeMeter(job.device);
        const Model model(job.model, activate(job.device), 0, monitor);
        ClipIds all(job.clips.size());
        std::iota(all.begin(), all.end(), 0);
        Progress progress{activity, 0, std::ssize(all)};
        monitor.report(progress);
        encodeClips(model, job.clips, all, job.device.microBatchFrames, [&](const ClipIds& batch, Encoded encoded) {
            consume(model, std::move(encoded));
            meter->sample();
            meter->enforceBudget();
            progress.done += std::ssize(batch);
            monitor.report(progress);
        });
    });
}

class TorchEngine final : public Engine {
public:
    [[nodiscard]] std::string torchVersion() const override { return TORCH_VERSION; }
    [[nodiscard]] bool hasCudaBuild() const override { return hasCudaKernels(); }

    DeviceChoice chooseDevice(const Experiment& experiment) override {
        return runExclusively([&] { return chooseDeviceFor(experiment); });
    }

    void train(const Job& job, const DeviceChoice& device, TrainerState& state, RunWriter& writer,
               const RunControl& control) override {
        runExclusively([&] { Trainer(job, device, state, writer, control).run(); });
    }

    std::vector<std::vector<double>> predict(const InferenceJob& job, const Monitor& monitor) override {
        std::vector<std::vector<double>> rows;
        infer(job, monitor, "Predicting", [&](const Model& model, Encoded encoded) {
            for (const at::Tensor& row : classify(model, std::move(encoded)).to(at::kCPU, at::kDouble).exp().unbind()) {
                rows.emplace_back(row.const_data_ptr<double>(), row.const_data_ptr<double>() + row.numel());
            }
        });
        return rows;
    }

    void writeFeatures(const InferenceJob& job, const fs::path& file, const Monitor& monitor) override {
        const ModelSpec& spec = job.model.spec;
        std::vector<std::pair<std::string, Shape>> shapes;
        for (std::size_t clip = 0; clip < job.clips.size(); ++clip) {
            for (const int tap : job.model.selection.taps) {
                shapes.emplace_back(c10::str(clip, "/", tap), Shape{spec.framesFor(job.clips[clip]), spec.hidden});
            }
        }
        AtomicFile output(file);
        output.write(safetensorsHeader(shapes));
        auto clip = job.clips.begin();
        infer(job, monitor, "Extracting features", [&](const Model& model, Encoded encoded) {
            if (job.model.selection.topTap() == spec.layers) {
                encoded.taps.back() = model.encoder.finalNorm(encoded.taps.back());
            }
            std::int64_t first = 0;
            for (const std::int64_t frames : encoded.frames) {
                if (frames != spec.framesFor(*clip)) {
                    throw Error(ErrorKind::BadInput, clip->path.string() + ": changed while it was read. Try again.");
                }
                for (const at::Tensor& tap : encoded.taps) {
                    appendTensorBytes(output, tap.narrow(0, first, frames));
                }
                first += frames;
                ++clip;
            }
        });
        output.commit();
    }
};

} // namespace
} // namespace headroom

extern "C" headroom::Engine* headroomEngine() {
    static headroom::TorchEngine engine;
    return &engine;
}
