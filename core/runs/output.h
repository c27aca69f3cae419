#pragma once

#include "base/files.h"

#include <vector>

namespace headroom {

enum class OutputKind {
    Chart,
    Clip,
    Evaluation,
    Experiment,
    Features,
    Figures,
    Perfetto,
    Predictions,
    Report,
    Sbatch,
    Split,
    Trace
};

/// The one rule for a file that the user names. It may replace an empty file, or an output of the same kind that
/// nobody has changed. With `force` it may replace any other, but never weights, a run's own files or an input.
/// Whatever lists a dataset on the way adds its tables and clips, with requireNoSource().
class Output {
public:
    /// As `force`, for a file from one of the window's dialogs, which ask before they name one that exists.
    static constexpr bool confirmed = true;

    /// Refuses a file that may not be replaced, so make it before the work. An empty path stands for no output.
    Output(fs::path file, OutputKind kind, bool force, const std::vector<std::string>& inputs = {});

    /// Calls `work(file)` and gives its result. The same kind may later replace what it wrote.
    template <typename Work>
    auto write(const Work& work) const {
        if constexpr (std::is_void_v<decltype(work(file_))>) {
            work(file_);
            writeReceipt();
        } else {
            auto result = work(file_);
            writeReceipt();
            return result;
        }
    }

private:
    void writeReceipt() const;

    fs::path file_;
    OutputKind kind_;
};

/// Whether only `force` lets an output of that kind replace the file. Refuses one that nothing may replace.
bool needsForce(const fs::path& file, OutputKind kind);

struct ModelPlan;
/// Refuses an output that the model is read from. Weights in the hub's cache have no ending to tell them by.
void requireNoSource(const ModelPlan& model, const fs::path& output);

} // namespace headroom
