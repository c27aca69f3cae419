#include "runs/run_writer.h"

#include "base/format.h"
#include "base/system.h"
#include "base/units.h"
#include "data/survey.h"
#include "experiment/experiment_file.h"
#include "memory/planner/forecast.h"
#include "memory/planner/parallel_wording.h"
#include "memory/trace/trace_file.h"
#include "runs/event_json.h"
#include "runs/stored_model.h"

#include <fstream>

namespace headroom {
namespace {

/// Cuts off what a crash or a full disk left of a line, so that the next event starts a line of its own.
void dropTornLine(const fs::path& file) {
    std::ifstream stream(file, std::ios::binary);
    auto size = static_cast<std::streamoff>(fs::file_size(file));
    while (size > 0 && stream.seekg(size - 1).peek() != '\n') {
        --size;
    }
    fs::resize_file(file, static_cast<std::uintmax_t>(size));
}

/// Returns the first of them, for a record that every listing of runs reads. Where there are more, a file has all.
Json recordSkippedClips(const std::vector<Clip>& clips, const RunFolder& folder) {
    constexpr std::size_t mostInRecord = 1000;
    Json first = Json::array();
    std::size_t count = 0;
    std::string lines;
    for (const Clip& clip : clips) {
        if (isFault(clip.problem)) {
            const Json problem = problemToJson(clip);
            lines += dumpJson(problem) + "\n";
            if (++count <= mostInRecord) {
                first.push_back(problem);
            }
        }
    }
    if (count > mostInRecord) {
        writeAtomically(folder.skippedFile(), lines);
    }
    return first;
}

void updateRecord(const RunFolder& folder, const Json& changes) {
    Json record = folder.record();
    record.update(changes);
    writeJson(folder.recordFile(), record);
}

} // namespace

std::vector<RunHead> runHeadsOf(const ModelPlan& model, bool withLabels) {
    std::vector<RunHead> heads;
    for (const HeadLayout& head : std::span(model.heads).first(model.heads.size() > 1 ? model.heads.size() : 0)) {
        heads.push_back({.name = head.task.name,
                         .task = head.task.kind,
                         .weight = head.task.weight,
                         .taps = {head.taps.begin(), head.taps.end()},
                         .labels = withLabels ? head.labels : std::vector<std::string>()});
    }
    return heads;
}

RunWriter::RunWriter(RunFolder folder, EventSink sink, const RunControl& control, const fs::path& cacheFolder)
    : folder_(std::move(folder)), sink_(std::move(sink)), claim_(folder_.root(), control, "this run"),
      events_(folder_.eventsFile(), OutputFile::Mode::Append), trace_(folder_.traceFile(), OutputFile::Mode::Append),
      board_(folder_.tensorBoard()), checkpoints_(folder_, claim_), guard_(sink_, control) {
    fs::create_directories(folder_.checkpoints());
    dropTornLine(folder_.eventsFile());
    dropTornLine(folder_.traceFile());
    guard_.addRemedy([this, cache = cacheFolder] {
        auto done = dropDiskCache(cache, folder_.root());
        shortOfDisk_ = shortOfDisk_ || done;
        return done;
    });
    guard_.addRemedy([this] {
        return checkpoints_.dropSpares()
                   ? std::optional<std::string>("Only the last and the best checkpoint were kept.")
                   : std::nullopt;
    });
}

void RunWriter::writeNewRun(const Job& job, const RunOrigin& origin) {
    if (folder_.exists()) {
        refuse("{}: another process has just made a run there. Choose another folder.", folder_.root());
    }
    writeDescription(describeModel(job.model, job.experiment), folder_.checkpoints());
    const auto summary = summarize(job.dataset.clips);
    writeKeptClips(origin.clips, folder_.clipsFile());
    const Json skipped = recordSkippedClips(job.dataset.clips, folder_);
    writeAtomically(folder_.experimentFile(), experimentText(job.experiment));
    writeJson(folder_.recordFile(), {{"format_version", runFormatVersion},
                                     {"status", statusName(RunStatus::Running)},
                                     {"created", utcTimestamp()},
                                     {"data",
                                      {{"fingerprint", job.dataFingerprint()},
                                       {"skipped_clips", skipped},
                                       {"skipped_count", summary.faulty},
                                       {"left_out", summary.leftOut}}},
                                     {"model",
                                      {{"source", job.experiment.model.source},
                                       {"fingerprint", origin.modelFingerprint},
                                       {"trained_here", job.model.files.config.contains("headroom")},
                                       {"labels", job.model.head().labels},
                                       {"missing_tensors", job.model.weights.missing},
                                       {"left_out_tensors", job.model.weights.leftOut}}},
                                     {"caveats", toJson(origin.caveats)},
                                     {"choices", toJson(job.choices)},
                                     {"requested", origin.requested}});
}

void RunWriter::recordCaveats(const Caveats& caveats) {
    persist([&] { updateRecord(folder_, {{"caveats", toJson(caveats)}}); });
}

void RunWriter::begin(const Job& job, const RunPlan& plan, const std::string& torchVersion) {
    StartEvent start{0,
                     job.length.steps,
                     job.stepOrder().stepsPerEpoch(),
                     plan.device,
                     job.model.head().labels,
                     std::ssize(job.split.train),
                     std::ssize(job.split.validation),
                     std::ssize(job.split.test),
                     job.model.weightCount(true),
                     job.model.weightCount(false),
                     job.experiment.task.kind};
    start.heads = runHeadsOf(job.model, true);
    start.frozenEncoder = job.model.selection.inFrozenPrefix(job.model.selection.topBlock());
    Json devices = Json::array({toJson(plan.device)});
    if (plan.parallelPlan) {
        start.parallelPlan = describeBatch(*plan.parallelPlan);
        for (const RankPlan& rank : plan.parallelPlan->ranks) {
            devices[start.ranks.size()] = toJson(rank.device);
            start.ranks.push_back({rank.device, describeBlocks(rank.role, job.model.spec.blocks), rank.peakBytes});
        }
    }
    checkpointBytes_ = checkpointBytes(job.model);
    persist([&] {
        checkpoints_.adoptChoice();
        writeAtomically(folder_.experimentFile(), experimentText(job.experiment)); // A resume may bring new settings.
        updateRecord(folder_, {{"status", statusName(RunStatus::Running)},
                               {"versions", {{"headroom", HEADROOM_VERSION}, {"libtorch", torchVersion}}},
                               {"devices", devices},
                               {"total_steps", job.length.steps},
                               {"summary", nullptr}});
    });
    start.step = std::max<std::int64_t>(checkpoints_.savedStep(), 0);
    publish(start);
}

void RunWriter::publish(const Event& event) {
    sink_(event);
    if (!std::holds_alternative<Progress>(event)) {
        persist([&] { append(event); });
        persist([&] { board_.write(event); });
    }
}

void RunWriter::persist(const std::function<void()>& write) {
    const auto writeIfHeld = [&] {
        claim_.requireHeld();
        write();
    };
    for (const Notice& notice : guard_.persist(writeIfHeld)) {
        persist([&] { append(notice); });
    }
}

void RunWriter::append(const Event& event) {
    const auto* chunk = std::get_if<TraceChunk>(&event);
    try {
        (chunk != nullptr ? trace_ : events_)
            .write(chunk != nullptr ? traceLine(*chunk) : dumpJson(toJson(event)) + "\n");
    } catch (const Error&) {
        dropTornLine(chunk != nullptr ? folder_.traceFile() : folder_.eventsFile());
        throw;
    }
}

void RunWriter::end(const RunSummary& summary) {
    try {
        publish(EndEvent{summary});
        persist([&] { updateRecord(folder_, {{"status", statusName(summary.status)}, {"summary", toJson(summary)}}); });
    } catch (const std::exception& error) {
        sink_(Notice{fmt::format("The end of the run could not be recorded. {}", error.what()), true});
    }
}

void RunWriter::saveCheckpoint(const TrainerState& state, const ScoreTables& scores, const WriteTensors& writeTensors) {
    const std::int64_t step = state.summary.steps;
    const bool isNew = step != checkpoints_.savedStep();
    if (isNew) {
        publish(Progress{"Saving a checkpoint"});
    }
    Stopwatch watch;
    persist([&] {
        watch.restart();
        checkpoints_.save(state, scores, writeTensors);
    });
    if (isNew) {
        publish(CheckpointEvent{step, watch.seconds()});
    }
}

void RunWriter::requireRoom() const {
    // Some file systems report no free space at all. There the write itself tells.
    if (const std::int64_t free = freeDiskBytes(folder_.checkpoints()); free > 0 && free < checkpointBytes_) {
        throw Error(ErrorKind::DiskFull,
                    fmt::format("{}: a checkpoint needs {}, and {} is free. Free some space on that disk.",
                                folder_.checkpoints(), formatBytes(checkpointBytes_), formatBytes(free)));
    }
}

void RunWriter::forgetUnsavedBest(RunSummary& summary) const {
    const std::int64_t saved = checkpoints_.savedStep();
    if (!summary.hasBest() || summary.bestStep <= saved) {
        return;
    }
    const fs::path last = folder_.checkpointOf(saved);
    const RunSummary stored = whyDamaged(last, {}).empty() ? RunFolder::readState(last).summary : RunSummary();
    summary.bestStep = stored.bestStep;
    summary.keptStart = stored.keptStart;
    summary.validation = stored.validation;
    summary.tapWeights = stored.tapWeights;
    for (std::size_t place = 0; place < summary.heads.size(); ++place) {
        summary.heads[place].tapWeights =
            place < stored.heads.size() ? stored.heads[place].tapWeights : std::vector<double>();
    }
}

void RunWriter::writeTestScores(const ScoreTables& tables) {
    persist([&] {
        fs::create_directories(folder_.scores());
        for (const auto& [head, table] : tables) {
            writeAtomically(folder_.scoresFile(partName(Part::Test), head), table);
        }
    });
}

} // namespace headroom
