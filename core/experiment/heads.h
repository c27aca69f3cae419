#pragma once

// Several heads on one encoder: the keys of [heads.NAME], and the scores that train.best can name.

#include "experiment/keys.h"

namespace headroom {

/// The heads' losses times their weights, as train.best spells it.
constexpr const char* totalLossName = "total_loss";

/// All further heads as one table.
Key headsKey();
/// For "heads.NAME", which is that head as a table, and for "heads.NAME.KEY". Refuses a bad name or key.
const Key& headKeyNamed(const std::string& name);
/// "heads.NAME.kind" and the others.
std::vector<const Key*> keysOfHead(const std::string& head);
/// The keys as a file has them: those of each head stand in for "heads".
std::vector<const Key*> keysInFile(const Experiment& experiment);
/// With those that only this experiment's heads make possible.
std::vector<std::string> choicesOf(const Key& key, const Experiment& experiment);

/// Refuses a name that could not be part of a key and of a file's name.
std::string headName(const Json& value);
/// Null if no further head has that name.
const HeadSettings* findHead(const std::vector<HeadSettings>& heads, const std::string& name);
/// Of every head, starting with the first.
std::vector<TaskSettings> tasksOf(const Experiment& experiment);
bool hasHeadThatGives(const Experiment& experiment, Answer answer);
/// The experiment with that head as its only one.
Experiment experimentOfHead(Experiment experiment, const HeadSettings& head);
/// Does work that takes a further head for the first, and makes a refusal name that head and its own keys.
void asHead(const std::string& name, const std::function<void()>& work);
/// The two halves of "gender.accuracy". A metric that stands alone has no head.
std::pair<std::string, std::string> headAndMetric(const std::string& score);

} // namespace headroom
