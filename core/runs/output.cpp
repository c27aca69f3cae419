#include "runs/output.h"

#include "base/format.h"
#include "base/receipts.h"
#include "data/export.h"
#include "models/model_plan.h"
#include "runs/run_folder.h"

namespace headroom {
namespace {

/// As receipts spell it.
std::string_view receiptWord(OutputKind kind) {
    constexpr std::array<std::string_view, static_cast<std::size_t>(OutputKind::Trace) + 1> words{
        "chart",  "clip",   "evaluation", "experiment", "features", "figures", "perfetto", predictionsReceipt,
        "report", "sbatch", "split",      "trace"};
    static_assert(!words.back().empty());
    return words[static_cast<std::size_t>(kind)];
}

bool hasContent(const fs::path& file) {
    std::error_code absent;
    return fs::is_regular_file(file, absent) && fs::file_size(file) > 0;
}

} // namespace

bool needsForce(const fs::path& file, OutputKind kind) {
    if (const auto run = RunFolder::ownerOf(file)) {
        refuse("{}: is one of the files of the run {}. Choose another name.", file, run->root());
    }
    if (!hasContent(file) || isUnchangedOutput(file, receiptWord(kind))) {
        return false;
    }
    if (hasCheckpointEnding(file)) {
        refuse("{}: exists, and may hold a model's weights, which Headroom never replaces. Choose another name.", file);
    }
    return true;
}

void requireNoSource(const ModelPlan& model, const fs::path& output) {
    std::vector<fs::path> files = model.files.weights;
    files.push_back(model.files.origin);
    for (const char* name : {ModelFiles::preprocessorName, ModelFiles::vocabularyName}) {
        files.push_back(model.files.origin.parent_path() / name);
    }
    for (const fs::path& file : files) {
        if (std::error_code ignored; fs::equivalent(file, output, ignored)) {
            refuse("{}: the model is read from this file. Choose another name.", output);
        }
    }
}

Output::Output(fs::path file, OutputKind kind, bool force, const std::vector<std::string>& inputs)
    : file_(std::move(file)), kind_(kind) {
    for (const std::string& input : inputs) {
        requireNoSource(input, file_);
    }
    if (!file_.empty() && needsForce(file_, kind_) && !force) {
        refuse("{}: exists, and is not as this command wrote it. Choose another name, or add --force to replace it.",
               file_);
    }
}

void Output::writeReceipt() const {
    if (hasContent(file_)) {
        headroom::writeReceipt(file_, receiptWord(kind_));
    }
}

} // namespace headroom
