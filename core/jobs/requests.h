#pragma once

// Every job that needs LibTorch, as plain values. worker/serve.cpp names the function that does each.

#include "analysis/cross_validation.h"
#include "analysis/model_search.h"
#include "analysis/probe.h"
#include "analysis/rate_finder.h"
#include "jobs/profile.h"
#include "jobs/rank_place.h"
#include "predict/time_windows.h"
#include "tasks/scores.h"

namespace headroom {

// What the jobs that make no run give back.

struct Evaluation {
    std::string task;
    Scores scores;
    std::vector<std::string> labels; ///< Of the confusion matrix.
    std::vector<Notice> notices;
    std::string table;            ///< A row for each clip.
    std::size_t trainedClips = 0; ///< Left out, as the model has trained on their audio.
    Caveats caveats;
};

struct FeatureFile {
    std::vector<AudioSource> clips; ///< In the order of the clip indices.
    std::vector<std::int64_t> frames;
    std::vector<int> taps;
    std::int64_t hidden = 0;
    std::vector<std::string> leftOut;
    std::vector<Notice> notices;
};

enum class ExportFormat { Transformers, Onnx };

struct ModelExport {
    static constexpr const char* onnxName = "model.onnx";
    std::filesystem::path folder;
    std::string className; ///< Of Transformers, as in "WavLMForXVector".
    std::string whyApart;  ///< Why the head is in a file of its own, beside an encoder. Empty if it is not.
    std::vector<std::string> files;
    std::vector<Notice> notices; ///< What was assumed, filled in or left out.
    ExportFormat format = ExportFormat::Transformers;
    std::vector<std::string> outputs; ///< Of an ONNX model, one for each head.
};

std::string describeExport(const ModelExport& exported);

/// Training and evaluation, without loading and saving.
struct ExpectedTime {
    std::string device;
    double secondsPerStep = 0;
    double seconds = 0; ///< Of the whole run, unless it stops early.
};

/// "About 3 min 10 s on cpu, 1.2 s a step"
std::string describeExpectedTime(const ExpectedTime& time);

// The requests.

struct TrainRequest {
    static constexpr const char* name = "train";
    enum class Mode {
        New,
        Resume,      ///< From the last checkpoint. The experiment is the run's own, apart from keys that
                     ///< mayChangeOnResume().
        NewOrResume, ///< Resumes if the folder holds a run of the same experiment.
    };
    using Result = RunSummary;
    Experiment experiment;
    fs::path folder;
    Mode mode = Mode::New;
    std::optional<RankPlace> place; ///< Of rank 0, under a launcher.
};

/// To be a rank other than 0.
struct RankRequest {
    static constexpr const char* name = "rank";
    using Result = int; ///< An exit status.
    Experiment experiment;
    RankPlace place;
};

struct CrossValidationRequest {
    static constexpr const char* name = "cross-validate";
    using Result = Json;
    Experiment experiment;
    FoldDesign design;
    fs::path folder;
};

struct SearchRequest {
    static constexpr const char* name = "auto";
    using Result = Json;
    Experiment experiment;
    SearchDesign design;
    fs::path folder;
};

/// To work through a queue, with a further worker for each item.
struct QueueRequest {
    static constexpr const char* name = "queue";
    using Result = int; ///< The number that failed.
    fs::path workspace;
};

struct PredictRequest {
    static constexpr const char* name = "predict";
    using Result = std::vector<Notice>; ///< The predictions go to a sink, as they come.
    Experiment settings;
    std::vector<std::string> audio;
    TimelineOptions timeline;
};

struct EvaluateRequest {
    static constexpr const char* name = "evaluate";
    using Result = Evaluation;
    Experiment settings;
    Renames labelMap;
    fs::path table;
    bool withTrained = false;
    std::string head;
    bool onlyDataClasses = false;
};

struct FeaturesRequest {
    static constexpr const char* name = "features";
    using Result = FeatureFile;
    Experiment settings;
    std::vector<std::string> audio;
    fs::path file;
};

struct ExportRequest {
    static constexpr const char* name = "export";
    using Result = ModelExport;
    std::string source;
    fs::path folder;
    std::string language; ///< Of an MMS model.
    ExportFormat format = ExportFormat::Transformers;
    // Of an ONNX model:
    std::optional<double> maxClipSeconds; ///< Of its windows, in place of the limit that it was trained with.
    bool externalData = false;            ///< Its weights get a file of their own, however few they are.
};

struct ProfileRequest {
    static constexpr const char* name = "profile";
    using Result = Profile;
    Experiment experiment;
    std::int64_t steps = defaultProfileSteps;
};

/// A workload as plain values.
struct TrialRequest {
    static constexpr const char* name = "trial";
    using Result = ExpectedTime;
    Experiment experiment;
    std::vector<std::string> labels;
    std::vector<AudioInfo> clips;
    ClipIds train;
    ClipIds validation;
    ClipIds test;
    RunLength length;
    std::map<std::string, std::vector<std::string>> furtherLabels; ///< Of the heads after the first.

    static TrialRequest of(const Workload& workload);
};

struct ProbeRequest {
    static constexpr const char* name = "probe";
    using Result = LayerProbe;
    Experiment experiment;
    std::size_t mostClips = defaultProbeClips;
};

struct TapTimesRequest {
    static constexpr const char* name = "time-taps";
    using Result = std::vector<TapCost>;
    Experiment experiment;
};

struct RateRequest {
    static constexpr const char* name = "find-rate";
    using Result = RateCurve;
    Experiment experiment;
    RateRange range;
};

/// To add clips to the cache that a map is drawn from.
struct VectorsRequest {
    static constexpr const char* name = "map";
    using Result = std::vector<Notice>;
    Experiment experiment;
    std::vector<std::pair<AudioSource, AudioInfo>> clips; ///< Decoded, so that each has the checksum of its content.
    fs::path cache;
};

using JobRequest = std::variant<TrainRequest, RankRequest, CrossValidationRequest, QueueRequest, PredictRequest,
                                EvaluateRequest, FeaturesRequest, ExportRequest, ProfileRequest, TrialRequest,
                                ProbeRequest, TapTimesRequest, RateRequest, SearchRequest, VectorsRequest>;
using JobResult = std::variant<int, RunSummary, Json, Evaluation, FeatureFile, ModelExport, Profile, ExpectedTime,
                               LayerProbe, std::vector<TapCost>, RateCurve, std::vector<Notice>>;

/// For the list of processes, as in "train" or "rank-1".
std::string nameOf(const JobRequest& request);

/// From "anger=ang, boredom=" and the like.
Renames parseLabelMap(const std::vector<std::string>& texts);

} // namespace headroom
