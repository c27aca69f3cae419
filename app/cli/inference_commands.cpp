#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "commands.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "run/inference.h"

#include <algorithm>

namespace headroom {
namespace {

Experiment inferenceSettings(const Invocation& invocation) {
    Experiment settings;
    setKey(settings, "model.source", invocation.subject);
    if (!invocation.taps.empty()) {
        setKey(settings, "model.taps", parseTypedValue(invocation.taps));
    }
    return invocation.withAssignments(settings);
}

} // namespace

Report featuresCommand(const Invocation& invocation) {
    const FeatureFile file =
        extractFeatures(inferenceSettings(invocation), invocation.audio, invocation.out, invocation.monitor());
    for (const Notice& notice : file.notices) {
        invocation.sink(notice);
    }
    return {{{"clips", file.paths.size()},
             {"path", invocation.out},
             {"taps", file.taps},
             {"hidden", file.hidden},
             {"paths", file.paths},
             {"frames", file.frames},
             {"left_out_tensors", file.leftOut}},
            fmt::format("Wrote {}: {}, at {} {}, as [frames, {}] tensors named <clip index>/<tap>.\n", invocation.out,
                        counted(file.paths.size(), "clip"), file.taps.size() == 1 ? "tap" : "taps",
                        fmt::join(file.taps, ", "), file.hidden)};
}

Report predictCommand(const Invocation& invocation) {
    Report report;
    Json& rows = report.json["predictions"] = Json::array();
    for (const Prediction& prediction :
         predictClips(inferenceSettings(invocation), invocation.audio, invocation.monitor())) {
        Json scores = Json::object();
        for (const auto& [label, probability] : prediction.scores) {
            scores[label] = probability;
        }
        report.text += fmt::format("{}\t{}\t{}\n", prediction.path, prediction.label,
                                   formatPercent(scores[prediction.label].get<double>()));
        rows.push_back({{"path", prediction.path}, {"label", prediction.label}, {"scores", scores}});
    }
    return report;
}

} // namespace headroom
