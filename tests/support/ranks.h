#pragma once

#include "models/model_files.h"
#include "runs/run_folder.h"
#include "support/watched_run.h"

#include <QTcpServer>

namespace headroom::test {

inline Experiment onRanks(Experiment experiment, std::size_t ranks, Parallelism parallel = Parallelism::Data) {
    experiment.device.use.assign(ranks, "cpu");
    experiment.device.parallel = parallel;
    return experiment;
}

/// AdamW's first moments in a run's last checkpoint: a weighted sum of the gradients of all its steps.
inline std::vector<float> momentsOf(const fs::path& run) {
    std::vector<float> all;
    for (const StoredTensor& tensor : readCheckpointIndex(run / "checkpoints/last/optimizer.safetensors")) {
        if (tensor.name.ends_with("/exp_avg")) {
            const std::size_t first = all.size();
            all.resize(first + elementCount(tensor.shape));
            readTensorBytes(tensor, &all[first]);
        }
    }
    return all;
}

/// The largest gap between two runs: in their gradients, over the largest, and in each step's loss and gradient norm
/// and each validation's loss, over its own.
inline double gapBetween(const fs::path& run, const fs::path& reference) {
    std::array<RunHistory, 2> histories;
    RunFolder(run).readEvents([&](const Event& event) { histories[0].add(event); });
    RunFolder(reference).readEvents([&](const Event& event) { histories[1].add(event); });
    double gap = 0;
    const auto compare = [&](double own, double expected, double scale) {
        const double relative = own == expected ? 0 : std::abs(own - expected) / std::abs(scale);
        gap = std::isnan(relative) ? HUGE_VAL : std::max(gap, relative);
    };
    for (std::size_t i = 0; const StepEvent& step : histories[1].steps) {
        const StepEvent& own = histories[0].steps.at(i++);
        compare(own.loss, step.loss, step.loss);
        compare(own.gradientNorm, step.gradientNorm, step.gradientNorm);
    }
    for (std::size_t i = 0; const EvaluationEvent& evaluation : histories[1].validations) {
        const Scores& own = histories[0].validations.at(i++).scores;
        compare(static_cast<double>(own.clips), static_cast<double>(evaluation.scores.clips), 1);
        if (!std::isnan(evaluation.scores.of("loss"))) { // Held-out speakers have none.
            compare(own.of("loss"), evaluation.scores.of("loss"), evaluation.scores.of("loss"));
        }
    }
    const std::vector<float> own = momentsOf(run);
    const std::vector<float> expected = momentsOf(reference);
    const float largest = std::ranges::max(expected, {}, [](float value) { return std::abs(value); });
    for (std::size_t i = 0; i < expected.size(); ++i) {
        compare(own.at(i), expected[i], largest);
    }
    return gap;
}

/// The variables that a launcher gives two ranks on this machine.
class TwoRanks {
public:
    TwoRanks() {
        QTcpServer server;
        server.listen(QHostAddress::LocalHost);
        port_ = server.serverPort();
    }

    [[nodiscard]] RankPlace place(int rank) const { return {rank, 2, rank, {}, "127.0.0.1", port_, false, "0"}; }
    [[nodiscard]] QStringList variables(int rank) const {
        return {"WORLD_SIZE=2", QString("RANK=%1").arg(rank), QString("LOCAL_RANK=%1").arg(rank),
                "MASTER_ADDR=127.0.0.1", QString("MASTER_PORT=%1").arg(port_)};
    }

private:
    int port_;
};

} // namespace headroom::test
