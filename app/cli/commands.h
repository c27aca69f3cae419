#pragma once

#include "analysis/cross_validation.h"
#include "analysis/model_search.h"
#include "analysis/score_sheet.h"
#include "command_line.h"

namespace headroom {

// Each file of commands ends in a function that adds them.
void addInspectCommand(CommandLine& commands);
void addCurationCommands(CommandLine& commands);
void addMapCommand(CommandLine& commands);
void addPlanningCommands(CommandLine& commands);
void addMemoryCommands(CommandLine& commands);
void addWatchCommand(CommandLine& commands);
void addAutoCommand(CommandLine& commands);
void addTrainingCommands(CommandLine& commands);
void addTuningCommands(CommandLine& commands);
void addStudyCommands(CommandLine& commands);
void addScoreCommands(CommandLine& commands);
void addWorkspaceCommands(CommandLine& commands);
void addServerCommands(CommandLine& commands);
void addRecordCommands(CommandLine& commands);
void addPredictCommand(CommandLine& commands);
void addInferenceCommands(CommandLine& commands);
void addDemoCommand(CommandLine& commands);
void addSetupCommands(CommandLine& commands);

// What commands in different files have in common.
class RunQueue;
/// For a model that is to be used, with every --set.
Experiment inferenceSettings(const Context& context, const std::string& model, const std::string& taps = "");
void requireWorkspace(const fs::path& folder);
Report reportOnRun(const RunSummary& summary, const fs::path& folder, Strategy strategy);
/// Shows the events of `train`, and reports on as much of the run as there is if that fails.
Report reportOnTraining(const fs::path& folder, Strategy strategy, const Context& context,
                        const std::function<RunSummary(const EventSink&)>& train);
/// Passes a run's events on, with a warning when its verdict first turns to each alarm.
EventSink withVerdicts(const EventSink& sink, const fs::path& folder);
Report reportOnQueue(const RunQueue& queue);
/// An item that fails does not end the queue, but shows in the exit status.
Report runQueue(const RunQueue& queue, bool detach, const Context& context);
/// Starts a cross-validation in `out`, or resumes the one there. With no `out` it makes a folder under runs.
Report runCrossValidation(const fs::path& file, FoldDesign design, const fs::path& out, const Context& context);
/// Starts a search in `folder`, or goes on with the one there.
Report runModelSearch(const Experiment& experiment, const SearchDesign& design, const fs::path& folder,
                      const Context& context);
/// The intervals, and the tables by class and by speaker.
std::string describeSheet(const ScoreSheet& sheet);

} // namespace headroom
