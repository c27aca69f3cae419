#pragma once

// The jobs that a worker does. Each has a file in this folder, and serve.cpp maps the requests to them.

#include "jobs/requests.h"
#include "memory/planner/forecast.h"
#include "predict/predictions.h"

namespace headroom {

class PooledClips;

/// Checks the experiment, creates the run's folder and trains. A fault found before the run starts is thrown, and
/// leaves no folder. From then on the outcome, failure too, is in the summary and in an EndEvent. With a launcher's
/// `place`, this is rank 0. Without one, it starts the ranks that device.use lists. Its probe adds to what is `shared`.
RunSummary trainRun(const TrainRequest& request, const EventSink& sink, const RunControl& control,
                    PooledClips* shared = nullptr);

/// Refuses a model on disk whose files are not those that the run began with.
void requireSameModel(const RunFolder& run, const std::string& source, const Monitor& monitor);

/// Trains a run for each fold and seed in `folder`, and gives the record that it keeps there. Called again, it resumes
/// where it was. A run that stops or fails ends it, by a throw. A finished record stays until another is whole.
Json crossValidate(const Experiment& experiment, const FoldDesign& design, const fs::path& folder,
                   const EventSink& sink, const RunControl& control);

/// Tries ever costlier models while the design's time lasts, and gives the record that it keeps in `folder`. Called
/// again, it goes on where it was. A stop or a failure ends it by a throw, and leaves the best model so far.
Json searchModels(const Experiment& experiment, const SearchDesign& design, const fs::path& folder,
                  const EventSink& sink, const RunControl& control);

/// `settings.model.source` is a run (its best checkpoint), one of its checkpoints, or a model with a trained head.
/// `audio` holds files, folders or tables. Device and memory settings apply; "auto" precision is fp32.
std::vector<Notice> predictClips(const PredictRequest& request, const PredictionSink& sink, const Monitor& monitor);

/// Scores that model on the usable clips of `settings.data`, whatever their split, but not on those that a run trained
/// on, unless `withTrained`. `labelMap` gives the model's name for
/// a class or a column of the data; an empty one leaves the class out. `table`, unless empty, gets a row for each clip.
/// Those two are for `head`, which is then scored alone. Without one they are for the first head, and the others are
/// scored too where the data has their columns. With `onlyDataClasses`, that head chooses among the classes that the
/// data has.
Evaluation evaluateModel(const Experiment& settings, const Renames& labelMap, const fs::path& table,
                         const Monitor& monitor = {}, bool withTrained = false, const std::string& head = {},
                         bool onlyDataClasses = false);

/// Writes the output of each of `settings.model.taps` for each clip, as tensors named "<clip index>/<tap>".
/// With no `audio`, the clips are those of the settings' own data.
FeatureFile extractFeatures(const Experiment& settings, const std::vector<std::string>& audio, const fs::path& file,
                            const Monitor& monitor = {});

/// Writes a run's best checkpoint, or any model that Headroom reads, as a folder for from_pretrained(). It ends at the
/// top tap, and adapters are merged. The folder appears whole, and one that holds anything is refused.
ModelExport exportModel(const std::string& source, const fs::path& folder, const Monitor& monitor = {},
                        const std::string& language = {});

/// The same as one ONNX graph, from raw audio of any length to the outputs of the heads.
ModelExport exportOnnx(const ExportRequest& request, const Monitor& monitor = {});

/// An export's README: what the model is, how it was trained if `source` is a run, and Python that uses it.
std::string modelCard(const ModelPlan& model, const std::string& source, const ModelExport& exported);

/// As planOnDevice(), on the device that the experiment asks for.
RunPlan planRun(const Workload& workload, std::vector<Notice>& notices);

/// Times a few micro-batches of the workload's lengths on this machine. It reads no audio and no weights.
ExpectedTime timeTrial(const Workload& workload, const Monitor& monitor);

ExpectedTime timeTrial(const TrialRequest& request, const Monitor& monitor);

/// Runs steps on the batch with the highest forecast, and scores its longest validation clips. It writes nothing.
Profile profileExperiment(const Experiment& experiment, std::int64_t steps, const Monitor& monitor);

/// Reads every layer in one frozen pass over the training and validation clips, or a seeded sample of `mostClips` of
/// them. Each clip's mean frame is scored by a ridge regression that was fitted without its speaker. Speaker embeddings
/// need no fit: they are those frames, minus their mean.
LayerProbe probeLayers(const Experiment& experiment, const Monitor& monitor = {},
                       std::size_t mostClips = defaultProbeClips, PooledClips* shared = nullptr);

/// Passes the clips that the cache lacks through the frozen encoder. What it has read by the time it is stopped is
/// kept.
std::vector<Notice> cacheVectors(const VectorsRequest& request, const Monitor& monitor);

/// Trains a copy of the model in memory, at a rate that rises by a steady factor, until the loss diverges. The head's
/// and the blocks' own rates keep their ratios to it. It writes nothing.
RateCurve findLearningRate(const Experiment& experiment, const RateRange& range = {}, const Monitor& monitor = {});

} // namespace headroom
