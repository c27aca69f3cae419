#include "jobs/sbatch.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "experiment/experiment_file.h"

#include <cctype>

namespace headroom {
namespace {

/// Slurm reads its own lines, without a shell's quoting.
std::string jobNameOf(const fs::path& script) {
    std::string name = script.stem();
    std::ranges::replace_if(
        name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '-');
    return name;
}

} // namespace

void writeSbatch(const fs::path& script, const std::vector<Variant>& variants, const SlurmRequest& request) {
    const fs::path file = resolvePath(script);
    const fs::path beside = file.string() + ".d";
    if (!fs::exists(file) && fs::exists(beside)) {
        refuse("{}: is in the way of the script's experiments. Choose another name for the script.", beside);
    }
    const std::vector<std::string>& use = variants.front().experiment.device.use;
    const std::int64_t gpus = request.gpusPerNode.value_or(gpusListedIn(variants.front().experiment.device));
    const std::int64_t perNode = request.gpusPerNode ? std::max<std::int64_t>(gpus, 1) : std::ssize(use);
    const std::string name = jobNameOf(file);
    std::vector<std::string> texts;
    std::string runs;
    std::vector<Variant> divided = variants;
    for (Variant& variant : divided) {
        if (variant.experiment.device.use != use) {
            refuse(
                "device.use cannot vary, as the jobs of an array all get the same devices. Write a script for each.");
        }
        variant.experiment.device.use.assign(request.nodes * perNode, "cpu");
    }
    checkAgainstModels(divided);
    Digest all;
    for (const Variant& variant : variants) {
        Experiment own = variant.experiment;
        own.device.use = {gpus > 0 ? "auto" : "cpu"};
        all = all.with(texts.emplace_back(experimentText(own)));
        const fs::path run = resolvePath(request.runs) / name;
        runs += "    " + shellQuoted((variant.name.empty() ? run : run / variant.name).string()) + "\n";
    }
    // A job that is still queued from an earlier export keeps its own experiments.
    const fs::path folder = beside / all.text().substr(0, 8);
    fs::create_directories(folder);
    for (std::size_t i = 0; i < texts.size(); ++i) {
        writeAtomically(folder / fmt::format("{}.toml", i), texts[i]);
    }
    writeAtomically(file,
                    fmt::format(
                        R"(#!/bin/bash
# Made by Headroom. Add the partition and the account that your cluster wants, and submit it with sbatch.
# Two minutes before its time is up, a job saves and stops. Submitted again, it resumes from there.
#SBATCH --job-name={}
#SBATCH --nodes={}
#SBATCH --ntasks-per-node={}
{}#SBATCH --cpus-per-task={}
#SBATCH --time={}:00:00
#SBATCH --signal=USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
{}set -eu

headroom={}
experiments={}
runs=(
{})

task=${{SLURM_ARRAY_TASK_ID:-0}}
srun --cpus-per-task={} "$headroom" train "$experiments/$task.toml" --out "${{runs[task]}}" --resume-if-exists
)",
                        name, request.nodes, perNode, gpus > 0 ? fmt::format("#SBATCH --gres=gpu:{}\n", gpus) : "",
                        request.coresPerRank, request.hours,
                        variants.size() > 1 ? fmt::format("#SBATCH --array=0-{}\n", variants.size() - 1) : "",
                        shellQuoted((programFolder() / "headroom-cli").string()), shellQuoted(folder.string()), runs,
                        request.coresPerRank));
}

std::string describeSbatch(const fs::path& script, std::size_t runs) {
    return fmt::format("Wrote the script, for {}. To submit it: sbatch {}", counted(runs, "run"),
                       shellQuoted(script.string()));
}

} // namespace headroom
