
#include "run/class_scores.h"
#include "train/task.h"

#include <ATen/ops/nll_loss.h>
#include <ATen/ops/tensor.h>

namespace headroom {
namespace {

class Classification final : public Task {
public:
    explicit Classification(const Job& job) : job_(job) {
        for (const std::string& label : labels()) {
            idOfLabel_.emplace(label, idOfLabel_.size());
        }
    }

    [[nodiscard]] at::Tensor outputs(Encoded encoded) const override { return classify(std::move(encoded)); }

    [[nodiscard]] at::Tensor summedLoss(const ClipIds& clips, const at::Tensor& logProbabilities) const override {
        std::vector<std::int64_t> targets;
        for (const std::size_t clip : clips) {
            targets.push_back(static_cast<std::int64_t>(targetOf(clip)));
        }
        const c10::Device device = logProbabilities.device();
        return at::nll_loss(logProbabilities, at::tensor(targets).to(device),
                            at::tensor(job_.classWeights).to(device, at::kFloat), at::Reduction::Sum);
    }

    [[nodiscard]] double normaliser(const ClipIds& clips) const override {
        double weight = 0;
        for (const std::size_t clip : clips) {
            weight += job_.classWeights[targetOf(clip)];
        }
        return weight;
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(bool keepRows) const override {
        return std::make_unique<ClassScorer>(*this, keepRows);
    }

private:
    class ClassScorer final : public Scorer {
    public:
        ClassScorer(const Classification& task, bool keepRows) : task_(task), scores_(task.labels(), keepRows) {}

        void add(std::size_t clip, std::span<const float> logProbabilities) override {
            scores_.add(task_.job_.dataset.clips[clip], task_.targetOf(clip), logProbabilities);
        }

        [[nodiscard]] Scores totals() const override { return scores_.totals(); }
        [[nodiscard]] std::string table() const override { return scores_.table(); }

    private:
        const Classification& task_;
        ClassScores scores_;
    };

    [[nodiscard]] const std::vector<std::string>& labels() const { return job_.model.head.value().labels; }
    [[nodiscard]] std::size_t targetOf(std::size_t clip) const { return idOfLabel_.at(job_.dataset.clips[clip].label); }

    const Job& job_;
    std::map<std::string, std::size_t> idOfLabel_;
};

} // namespace

std::unique_ptr<Task> makeTask(const Job& job) {
    return std::make_unique<Classification>(job);
}

} // namespace headroom
