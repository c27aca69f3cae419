#include "runs/event_json.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

constexpr std::array<std::string_view, 4> statusNames{"running", "finished", "stopped", "failed"};
/// In the order of Event's alternatives.
constexpr std::array<std::string_view, std::variant_size_v<Event>> eventNames{
    "start", "step",       "evaluation", "memory", "plan", "recovery", "out_of_memory",
    "watch", "checkpoint", "pause",      "notice", "end",  "progress", "trace"};

// Each describe() lists a struct's fields once, for both writing and reading.

void describe(auto& field, FastPaths& value) {
    field("pinned_copies", value.pinnedCopies)("fused_dropout", value.fusedDropout);
    field("packed_attention", value.packedAttention)("joined_positional", value.fusedStem);
    field("joined_cnn", value.joinedFrontEnd)("efficient_attention", value.efficientAttention);
    field("batched_attention", value.batchedAttention)("fused_layers", value.fusedLayers);
    field("fused_heads", value.fusedHeads)("fused_optimizer", value.fusedOptimizer);
}

void describe(auto& field, GpuRates& value) {
    field("half_teraflops", value.halfTeraflops)("single_teraflops", value.singleTeraflops);
    field("memory_gigabytes", value.memoryGigabytes)("bus_gigabytes", value.busGigabytes)("source", value.source);
}

void describe(auto& field, DeviceChoice& value) {
    field("device", value.device)("name", value.name)("precision", value.precision);
    field("budget_bytes", value.budgetBytes)("micro_batch_frames", value.microBatchFrames)("threads", value.threads);
    field("room_bytes", value.roomBytes)("library_bytes", value.libraryBytes)("total_bytes", value.totalBytes);
    field("context_bytes", value.contextBytes)("other_programs_bytes", value.otherProgramsBytes);
    field("processors", value.processors)("half_precision", value.halfPrecision)("host", value.host);
    field("host_room_bytes", value.hostRoomBytes)("keep_free_bytes", value.keepFreeBytes);
    field("tf32", value.tf32)("quick_forms", value.fastPaths).ifAny("fallbacks", value.fallbacks);
    field("rates", value.rates)("host_budget_bytes", value.hostBudgetBytes)("disk_room_bytes", value.diskRoomBytes);
    field("state_folder", value.stateFolder);
}

void describe(auto& field, MemoryPlan& value) {
    bool plain = value.kernels.padded;
    auto frames = plain ? std::nullopt : std::optional(value.microBatchFrames);
    field("plain", plain)("micro_batch_frames", frames)("recomputed_layers", value.recomputedLayers);
    field("cnn_slice_frames", value.sliceFrames)("recompute_above_frames", value.recomputeAboveFrames);
    field("optimizer_on_host", value.optimizerOnHost)("optimizer_sharded", value.optimizerSharded);
    std::vector<std::string> inFiles(hostKindNames.begin(), hostKindNames.begin() + value.kindsInFiles);
    field("streamed_blocks", value.streamedBlocks)("in_files", inFiles);
    value.kindsInFiles = std::min(static_cast<int>(inFiles.size()), hostKindCount);
    value.kernels = plain ? plainKernels : Kernels();
    value.microBatchFrames = frames.value_or(noLimit);
}

void describe(auto& field, MemoryPool& value) {
    field("allocated_bytes", value.allocatedBytes)("reserved_bytes", value.reservedBytes);
    field("peak_bytes", value.peakBytes);
}

void describe(auto& field, KindBytes& value) {
    for (const TensorKind kind : allTensorKinds) {
        field(std::string(textOf(kind).name).c_str(), value[static_cast<std::size_t>(kind)]);
    }
}

void describe(auto& field, MemoryStats& value) {
    field("allocated_bytes", value.allocatedBytes)("reserved_bytes", value.reservedBytes);
    field("recent_peak_bytes", value.recentPeakBytes)("peak_bytes", value.peakBytes)("allocations", value.allocations);
    field("resident_bytes", value.residentBytes)("retries", value.retries)("oom_errors", value.outOfMemoryErrors);
    field("large_pool", value.largePool)("small_pool", value.smallPool)("parts", value.parts);
}

void describe(auto& field, ColumnScores& value) {
    field("name", value.name).each(value.metrics, {});
}

void describe(auto& field, Scores& value) {
    field("clips", value.clips).each(value.metrics, {"loss", "accuracy", "unweighted_accuracy"});
    field.each(value.tables, {"confusion"});
    field("columns", value.columns)("collapsed", value.collapsed).ifAny("thresholds", value.thresholds);
    field("total_loss", value.totalLoss).ifAny("heads", value.heads);
}

void describe(auto& field, HeadScores& value) {
    field("name", value.name)("task", value.task)("weight", value.weight);
    describe(field, value.scores);
}

void describe(auto& field, RunHead& value) {
    field("name", value.name)("task", value.task)("weight", value.weight)("taps", value.taps);
    field.ifAny("tap_weights", value.tapWeights).ifAny("labels", value.labels);
}

void describe(auto& field, EpochTime& value) {
    field("seconds", value.seconds)("audio_seconds", value.audioSeconds);
}

void describe(auto& field, Failure& value) {
    field("kind", value.kind)("message", value.message);
}

void describe(auto& field, RankEffort& value) {
    field("audio_seconds", value.audioSeconds)("busy_seconds", value.busySeconds);
    field("waiting_seconds", value.waitingSeconds)("peak_bytes", value.peakBytes);
}

void describe(auto& field, RankTotals& value) {
    field("device", value.device)("planned_peak_bytes", value.plannedPeakBytes);
    describe(field, value.effort);
}

void describe(auto& field, RankStep& value) {
    field("clips", value.clips);
    describe(field, value.effort);
}

void describe(auto& field, RankStart& value) {
    describe(field, value.device);
    field("blocks", value.blocks)("planned_peak_bytes", value.plannedPeakBytes);
}

void describe(auto& field, RunSummary& value) {
    field("status", value.status)("steps", value.steps)("skipped_steps", value.skippedSteps);
    field("train_loss", value.trainLoss)("best_step", value.bestStep)("stopped_early", value.stoppedEarly);
    field("validation", value.validation)("test", value.test)("peak_bytes", value.peakBytes);
    field("planned_peak_bytes", value.plannedPeakBytes)("host_peak_bytes", value.hostPeakBytes);
    field("resident_peak_bytes", value.residentPeakBytes)("oom_recoveries", value.oomRecoveries);
    field("epochs", value.epochs)("error", value.error)("task", value.task)("taps", value.taps);
    field("tap_weights", value.tapWeights)("before_training", value.beforeTraining);
    field.ifAny("ranks", value.ranks).ifAny("heads", value.heads);
    field("kept_start", value.keptStart)("file_peak_bytes", value.filePeakBytes);
}

void describe(auto& field, TrainerState& value) {
    field("summary", value.summary)("evaluated_step", value.evaluatedStep);
    field("evaluations_since_best", value.evaluationsSinceBest)("failed_steps_in_a_row", value.failedStepsInARow);
    field("loss_scale", value.lossScale.scale)("calm_steps", value.lossScale.calmSteps);
    field("step_collapsed", value.stepCollapsed).ifAny("thresholds", value.thresholds);
    field.ifAny("head_thresholds", value.furtherThresholds);
}

void describe(auto& field, StartEvent& value) {
    field("step", value.step)("total_steps", value.totalSteps)("steps_per_epoch", value.stepsPerEpoch);
    describe(field, value.device);
    field("task", value.task)("labels", value.labels)("train_clips", value.trainClips);
    field("validation_clips", value.validationClips)("test_clips", value.testClips);
    field("trained_weights", value.trainedWeights)("frozen_weights", value.frozenWeights);
    field("frozen_encoder", value.frozenEncoder);
    field.ifAny("ranks", value.ranks)("division", value.parallelPlan).ifAny("heads", value.heads);
}

void describe(auto& field, StepEvent& value) {
    field("step", value.step)("epoch", value.epoch)("loss", value.loss).each(value.metrics, {"accuracy"});
    field("learning_rate", value.learningRate)("gradient_norm", value.gradientNorm)("loss_scale", value.lossScale);
    field("skipped", value.skipped)("clips", value.clips)("micro_batches", value.microBatches);
    field("audio_seconds", value.audioSeconds)("seconds", value.seconds)("cache_fill_seconds", value.cacheFillSeconds);
    field.ifAny("ranks", value.ranks).ifAny("heads", value.heads);
}

void describe(auto& field, EvaluationEvent& value) {
    field("split", value.split)("step", value.step)("epoch", value.epoch)("best", value.best)("seconds", value.seconds);
    describe(field, value.scores);
}

void describe(auto& field, MemoryEvent& value) {
    field("position", value.position)("phase", value.phase);
    describe(field, value.stats);
}

void describe(auto& field, PlanEvent& value) {
    field("step", value.step)("cause", value.cause)("planned_peak_bytes", value.peakBytes);
    field("planned_host_bytes", value.offDevice.ramBytes)("planned_file_bytes", value.offDevice.fileBytes);
    describe(field, value.plan);
}

void describe(auto& field, Figures& value) {
    field("requested_bytes", value.requestedBytes)("total_bytes", value.totalBytes);
    field("allocated_bytes", value.allocatedBytes)("reserved_bytes", value.reservedBytes);
    field("free_bytes", value.freeBytes)("device", value.device);
}

void describe(auto& field, Evidence& value) {
    field("text", value.text);
}

void describe(auto& field, Advice& value) {
    field("text", value.text)("saves_bytes", value.savesBytes)("key", value.key)("value", value.value);
    field("changes_results", value.changesResults);
}

void describe(auto& field, LiveTensor& value) {
    field("bytes", value.bytes)("kind", value.kind)("block", value.owner)("origin", value.origin);
}

void describe(auto& field, Incident& value) {
    field("step", value.step)("phase", value.phase)("block", value.block)("request", value.request)("rank", value.rank);
    field("recovered", value.recovered)("clips", value.clips)("longest_clip", value.longestClip);
    field("longest_seconds", value.longestSeconds)("clip_names", value.clipsInFlight.clips);
    field("clip_seconds", value.clipsInFlight.seconds);
    Diagnosis& report = value.report;
    field("cause", report.cause)("headline", report.headline)("figures", report.figures);
    field("allowed_bytes", report.limitBytes)("evidence", report.evidence)("remedies", report.remedies);
    field("will_not_help", report.wontHelp)("capture_next", report.captureNext)("largest_tensors", report.largest);
}

void describe(auto& field, RecoveryEvent& value) {
    describe(field, value.incident);
}

void describe(auto& field, FailureEvent& value) {
    describe(field, value.incident);
}

void describe(auto& field, Alarm& value) {
    field("step", value.step)("kind", value.kind)("message", value.message)("runs_out_at_step", value.runsOutAtStep);
}

/// memory/trace/trace_file.h has its format.
void describe(auto& /*field*/, TraceChunk& /*value*/) {}

void describe(auto& field, CheckpointEvent& value) {
    field("step", value.step)("seconds", value.seconds);
}

void describe(auto& field, PauseEvent& value) {
    field("paused", value.paused);
}

void describe(auto& field, Notice& value) {
    field("message", value.message)("warning", value.warning);
}

void describe(auto& field, EndEvent& value) {
    describe(field, value.summary);
}

void describe(auto& field, Progress& value) {
    field("activity", value.activity)("done", value.done)("total", value.total)("in_bytes", value.inBytes);
}

template <typename Value, template <typename...> typename Template>
constexpr bool isA = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool isA<Template<Arguments...>, Template> = true;

template <typename Value>
constexpr bool isLeaf = std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string> ||
                        std::is_same_v<Value, Thresholds> || std::is_same_v<Value, std::map<std::string, Thresholds>>;

struct FieldWriter {
    Json object = Json::object();

    FieldWriter& operator()(const char* name, auto& value) {
        if (Json json = encode(value); !json.is_null()) {
            object[name] = std::move(json);
        }
        return *this;
    }

    /// A field for each metric. Those that are `always` there are null where the task lacks them.
    void each(const Metrics& metrics, std::initializer_list<const char*> always) {
        for (const char* name : always) {
            object[name] = notANumber;
        }
        object.update(Json(metrics));
    }

    /// The same for tables, which are then empty.
    void each(const std::map<std::string, CountTable>& tables, std::initializer_list<const char*> always) {
        for (const char* name : always) {
            object[name] = Json::array();
        }
        object.update(Json(tables));
    }

    FieldWriter& ifAny(const char* name, auto& items) { return items.empty() ? *this : (*this)(name, items); }

    template <typename Value>
    static Json encode(Value& value) {
        if constexpr (isLeaf<Value>) {
            return value;
        } else if constexpr (std::is_same_v<Value, RunStatus>) {
            return statusName(value);
        } else if constexpr (std::is_same_v<Value, ErrorKind>) {
            return errorKindName(value);
        } else if constexpr (std::is_same_v<Value, Cause>) {
            return causeName(value);
        } else if constexpr (std::is_same_v<Value, TensorKind>) {
            return textOf(value).name;
        } else if constexpr (isA<Value, std::optional>) {
            return value ? encode(*value) : Json();
        } else if constexpr (isA<Value, std::vector>) {
            Json items = Json::array();
            for (auto& item : value) {
                items.push_back(encode(item));
            }
            return items;
        } else {
            FieldWriter writer;
            describe(writer, value);
            return writer.object;
        }
    }
};

struct FieldReader {
    const Json& object;

    /// Null is how JSON holds NaN, which is the default of every field that may be NaN.
    FieldReader& operator()(const char* name, auto& value) {
        if (const auto found = object.find(name); found != object.end() && !found->is_null()) {
            decode(*found, value);
        }
        return *this;
    }

    void each(Metrics& metrics, std::initializer_list<const char*> /*always*/) const {
        for (const auto& item : object.items()) {
            if (item.value().is_number() && findMetric(item.key()) != nullptr &&
                !std::isnan(item.value().get<double>())) {
                metrics[item.key()] = item.value();
            }
        }
    }

    void each(std::map<std::string, CountTable>& tables, std::initializer_list<const char*> /*always*/) const {
        for (const auto& item : object.items()) {
            if (item.value().is_array() && !item.value().empty() && item.value().front().is_array()) {
                decode(item.value(), tables[item.key()]);
            }
        }
    }

    FieldReader& ifAny(const char* name, auto& items) { return (*this)(name, items); }

    template <typename Value>
    static void decode(const Json& json, Value& value) {
        if constexpr (isLeaf<Value>) {
            json.get_to(value);
        } else if constexpr (std::is_same_v<Value, RunStatus>) {
            const auto place = std::ranges::find(statusNames, json.get<std::string>()) - statusNames.begin();
            value = std::min(static_cast<RunStatus>(place), RunStatus::Failed);
        } else if constexpr (std::is_same_v<Value, ErrorKind>) {
            value = errorKindNamed(json.get<std::string>());
        } else if constexpr (std::is_same_v<Value, Cause>) {
            value = causeNamed(json.get<std::string>());
        } else if constexpr (std::is_same_v<Value, TensorKind>) {
            value = tensorKindNamed(json.get<std::string>());
        } else if constexpr (isA<Value, std::optional>) {
            decode(json, value.emplace());
        } else if constexpr (isA<Value, std::vector>) {
            for (const Json& item : json) {
                decode(item, value.emplace_back());
            }
        } else {
            FieldReader reader{json};
            describe(reader, value);
        }
    }
};

template <std::size_t Index = 0>
std::optional<Event> decodeEvent(std::string_view name, const Json& json) {
    if constexpr (Index == eventNames.size()) {
        return std::nullopt;
    } else {
        if (name != eventNames[Index]) {
            return decodeEvent<Index + 1>(name, json);
        }
        std::variant_alternative_t<Index, Event> event;
        FieldReader::decode(json, event);
        return event;
    }
}

} // namespace

template <RunValue Value>
Json toJson(Value value) {
    return FieldWriter::encode(value);
}
template Json toJson(RunSummary);
template Json toJson(Scores);
template Json toJson(TrainerState);
template Json toJson(DeviceChoice);
template Json toJson(MemoryPlan);
template Json toJson(Failure);

Json toJson(const Event& event) {
    Json json{{"event", eventNames[event.index()]}};
    json.update(std::visit([](auto value) { return FieldWriter::encode(value); }, event));
    return json;
}

Json toJson(const std::vector<Incident>& incidents) {
    Json events = Json::array();
    for (const Incident& incident : incidents) {
        events.push_back(toJson(incident.recovered ? Event(RecoveryEvent{incident}) : FailureEvent{incident}));
    }
    return events;
}

template <RunValue Value>
Value fromJson(const Json& json) {
    Value value;
    FieldReader::decode(json, value);
    return value;
}
template RunSummary fromJson(const Json&);
template TrainerState fromJson(const Json&);
template DeviceChoice fromJson(const Json&);
template Failure fromJson(const Json&);

std::optional<Event> eventFromJson(const Json& json) {
    return decodeEvent(json.at("event").get<std::string>(), json);
}

std::optional<Event> parseEventLine(const std::string& line) {
    try {
        return eventFromJson(Json::parse(line));
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

std::string_view statusName(RunStatus status) {
    return statusNames[static_cast<std::size_t>(status)];
}

} // namespace headroom
