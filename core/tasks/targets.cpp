#include "tasks/targets.h"

#include "base/format.h"
#include "base/text.h"
#include "tasks/task.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

bool lacksTarget(const Clip& clip, const std::vector<std::string>& columns, bool emptyIsTarget) {
    const auto isBlank = [&](const std::string& column) {
        const auto place = clip.sheet->table.find(column);
        const std::string_view cell = clip.sheet->cell(clip.row, place);
        return meansNoTarget(cell) && !(emptyIsTarget && place && cell.empty());
    };
    return columns.empty() ? clip.label.empty() : std::ranges::all_of(columns, isBlank);
}

} // namespace

ClipIds Targets::among(ClipIds ids) const {
    std::erase_if(ids, [this](std::size_t id) { return byClip[id].isMissing; });
    return ids;
}

void Targets::number(const std::vector<std::string>& names) {
    labels = names;
    std::map<std::string_view, std::size_t> places;
    for (std::size_t place = 0; place < labels.size(); ++place) {
        places.emplace(labels[place], place);
    }
    for (Target& target : byClip) {
        const auto found = places.find(target.text);
        target.label = found == places.end() ? labels.size() : found->second;
    }
}

void TargetReader::forEachClip(const std::function<void(const Clip&, Target&)>& visit) {
    const ClipIds ids = usableClips(dataset.clips);
    for (const std::size_t id : ids) {
        Clip& clip = dataset.clips[id];
        try {
            Target& target = targets.byClip[id];
            target.isMissing = mayLack && lacksTarget(clip, targets.columns, emptyIsTarget);
            if (!target.isMissing) {
                visit(clip, target);
            }
        } catch (const Error& error) {
            clip.problem = Problem::NoLabel;
            clip.cause = error.what();
        }
    }
    if (ids.size() > 1 && std::ranges::none_of(dataset.clips, &Clip::usable)) {
        const std::string first = dataset.clips[ids.front()].problemMessage();
        for (const std::size_t id : ids) { // The fault is the setting's.
            dataset.clips[id].problem = Problem::None;
            dataset.clips[id].cause = {};
        }
        refuse(R"(task.targets: no clip's {} suits the task "{}". Name another of: {}. The first is {})",
               listed(targets.columns), task.kind, listed(dataset.columns, 40), first);
    }
}

void TargetReader::chooseColumns(std::string_view what, const std::vector<std::string>& usual, std::size_t least,
                                 std::size_t most) {
    const auto find = [&](const std::string& name) {
        return std::ranges::find(dataset.columns, columnKey(name), columnKey);
    };
    const bool guesses = targets.columns.empty();
    for (const std::string& name : usual) {
        if (guesses && targets.columns.size() < most && find(name) != dataset.columns.end()) {
            targets.columns.push_back(name);
        }
    }
    // The label column is often left over from a classifier, so it comes last.
    if (targets.columns.empty() && !labelColumn.empty()) {
        targets.columns = {labelColumn};
    }
    if (targets.columns.size() < least || targets.columns.size() > most) {
        refuse(R"(task.targets must name the {} column{} for the task "{}". The data has: {}.)", what,
               most > 1 ? "s" : "", task.kind, listed(dataset.columns, 40));
    }
    for (std::string& name : targets.columns) {
        if (find(name) == dataset.columns.end()) {
            refuse(R"(task.targets: the data has no column "{}".{} It has: {}.)", name,
                   suggestion(name, dataset.columns), listed(dataset.columns, 40));
        }
        name = *find(name);
    }
    if (std::set(targets.columns.begin(), targets.columns.end()).size() < targets.columns.size()) {
        refuse("task.targets names a column twice: {}. Name each once.", listed(targets.columns));
    }
    if (guesses) {
        const bool passesOverLabel =
            !labelColumn.empty() && columnKey(labelColumn) != columnKey(targets.columns.front());
        dataset.notices.push_back(
            {fmt::format("The {} column{}: {}{}. task.targets can name {}.", what,
                         targets.columns.size() > 1 ? "s are" : " is", listed(targets.columns),
                         passesOverLabel ? ", and data.label is not read" : "", most > 1 ? "others" : "another"),
             passesOverLabel});
    }
}

std::string TargetReader::cellOf(const Clip& clip, const std::string& column) {
    const std::string_view cell = clip.sheet->cell(clip.row, clip.sheet->table.find(column));
    if (cell.empty()) {
        refuse(R"(its "{}" cell is empty. Fill it in, or exclude the clip.)", column);
    }
    return std::string(cell);
}

float TargetReader::numberOf(const Clip& clip, const std::string& column) {
    const std::string cell = cellOf(clip, column);
    const Table& table = clip.sheet->table;
    const auto number = parseNumber(table.numberText(clip.row, table.find(column).value()));
    if (!number || std::abs(*number) > 1e15) {
        refuse(R"(its "{}" is "{}", and not a number. Correct it, or exclude the clip.)", column, cell);
    }
    return static_cast<float>(*number);
}

Targets readTargets(Dataset& dataset, const Experiment& experiment, const ModelSpec& spec, bool isFurther) {
    const TaskSettings& task = experiment.task;
    TargetReader reader{dataset,
                        task,
                        spec,
                        experiment.data.label,
                        {{},
                         std::vector<Target>(dataset.clips.size()),
                         task.readsColumns() ? task.targets : std::vector<std::string>()},
                        !experiment.data.keptClips.empty() || experiment.data.firstFormat,
                        experiment.data.mayLackTargets,
                        isFurther};
    taskOf(task).readTargets(reader);
    return std::move(reader.targets);
}

std::vector<std::string> likelyLabels(const TaskSettings& task, const ModelSpec& spec, std::size_t classes,
                                      std::size_t speakers) {
    const std::size_t own = spec.stored.task.kind == task.kind ? spec.labels.size() : 0;
    return std::vector<std::string>(taskOf(task).likelyLabels(task, {own, classes, speakers}));
}

} // namespace headroom
