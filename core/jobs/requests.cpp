#include "jobs/requests.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

namespace headroom {

TrialRequest TrialRequest::of(const Workload& workload) {
    std::vector<AudioInfo> clips(workload.clips.size());
    std::ranges::transform(workload.clips, clips.begin(), &Clip::audio);
    const Split& split = workload.split;
    return {workload.experiment, workload.model.head().labels, clips, split.train, split.validation, split.test,
            workload.length,     labelsByHead(workload.model)};
}

std::string nameOf(const JobRequest& request) {
    const char* name = std::visit([](const auto& own) { return own.name; }, request);
    const auto* rank = std::get_if<RankRequest>(&request);
    return rank != nullptr ? fmt::format("{}-{}", name, rank->place.rank) : name;
}

Renames parseLabelMap(const std::vector<std::string>& texts) {
    Renames map;
    for (const std::string& text : texts) {
        for (const std::string& pair : splitList(text)) {
            const std::size_t sign = pair.find('=');
            if (sign == 0 || sign == std::string::npos ||
                !map.emplace(trim(pair.substr(0, sign)), trim(pair.substr(sign + 1))).second) {
                refuse(
                    R"(The label map cannot have "{}". Give each of the data's labels once, as in "anger=ang, boredom=".)",
                    pair);
            }
        }
    }
    return map;
}

std::string describeExport(const ModelExport& exported) {
    if (exported.format == ExportFormat::Onnx) {
        const std::string data = fmt::format("{}.data", ModelExport::onnxName);
        return fmt::format("Wrote {}, which takes raw audio and gives {}.{}", exported.folder / ModelExport::onnxName,
                           fmt::join(exported.outputs, ", "),
                           std::ranges::count(exported.files, data) > 0
                               ? fmt::format(" Its weights are in {}, which must stay beside it.", data)
                               : "");
    }
    return fmt::format(
        "Wrote {}, which {}.from_pretrained() loads.{}", exported.folder, exported.className,
        exported.whyApart.empty()
            ? ""
            : fmt::format(" {}, so the head is in head.safetensors, and head.py joins the two.", exported.whyApart));
}

std::string describeExpectedTime(const ExpectedTime& time) {
    return fmt::format("About {} on {}, {} per step, measured by a short trial.", formatDuration(time.seconds),
                       time.device, formatDuration(time.secondsPerStep));
}

} // namespace headroom
