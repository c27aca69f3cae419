#pragma once

// Every job that needs LibTorch, as plain values. worker/serve.cpp names the function that does each.

#include "analysis/cross_validation.h"
#include "analysis/probe.h"
#include "analysis/rate_finder.h"
#include "engine/distributed/group/rank_place.h"
#include "jobs/profile.h"
#include "jobs/results.h"

namespace headroom {

struct TrainRequest {
    enum class Mode { New, Resume, NewOrResume };
    using Result = RunSummary;
    Experiment experiment;
    fs::path folder;
    Mode mode = Mode::New;
    std::optional<RankPlace> place; ///< Of rank 0, under a launcher.
};

/// To be a rank other than 0.
struct RankRequest {
    using Result = int; ///< An exit status.
    Experiment experiment;
    RankPlace place;
};

struct CrossValidationRequest {
    using Result = Json;
    Experiment experiment;
    FoldDesign design;
    fs::path folder;
};

/// To work through a queue, with a further worker for each item.
struct QueueRequest {
    using Result = int; ///< The number that failed.
    fs::path workspace;
};

struct PredictRequest {
    using Result = Predictions;
    Experiment settings;
    std::vector<std::string> audio;
};

struct EvaluateRequest {
    using Result = Evaluation;
    Experiment settings;
    Renames labelMap;
    fs::path table;
    bool withTrained = false;
};

struct FeaturesRequest {
    using Result = FeatureFile;
    Experiment settings;
    std::vector<std::string> audio;
    fs::path file;
};

struct ExportRequest {
    using Result = ModelExport;
    std::string source;
    fs::path folder;
};

struct ProfileRequest {
    using Result = Profile;
    Experiment experiment;
    std::int64_t steps = defaultProfileSteps;
};

/// A workload as plain values.
struct TrialRequest {
    using Result = ExpectedTime;
    Experiment experiment;
    std::vector<std::string> labels;
    std::vector<AudioInfo> clips;
    ClipIds train;
    ClipIds validation;
    ClipIds test;
    RunLength length;

    static TrialRequest of(const Workload& workload);
};

struct ProbeRequest {
    using Result = LayerProbe;
    Experiment experiment;
    std::size_t mostClips = defaultProbeClips;
};

struct TapTimesRequest {
    using Result = std::vector<TapCost>;
    Experiment experiment;
};

struct RateRequest {
    using Result = RateCurve;
    Experiment experiment;
    RateRange range;
};

using JobRequest = std::variant<TrainRequest, RankRequest, CrossValidationRequest, QueueRequest, PredictRequest,
                                EvaluateRequest, FeaturesRequest, ExportRequest, ProfileRequest, TrialRequest,
                                ProbeRequest, TapTimesRequest, RateRequest>;
using JobResult = std::variant<int, RunSummary, Json, Predictions, Evaluation, FeatureFile, ModelExport, Profile,
                               ExpectedTime, LayerProbe, std::vector<TapCost>, RateCurve>;

/// For the list of processes, as in "train" or "rank-1".
std::string nameOf(const JobRequest& request);

/// From "anger=ang, boredom=" and the like.
Renames parseLabelMap(const std::vector<std::string>& texts);

} // namespace headroom
