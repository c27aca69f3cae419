#include "memory/doctor/diagnosis_wording.h"

#include "base/format.h"
#include "base/units.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

/// "[#######~~....]", with a key, and the request to the same scale.
std::string drawGpu(const Diagnosis& diagnosis) {
    constexpr double width = 60;
    constexpr std::string_view marks = "#~x.?"; // In the order of GpuSlice::Use.
    const Figures& figures = diagnosis.figures;
    const std::vector<GpuSlice> slices = slicesOf(diagnosis);
    std::int64_t whole = 0;
    for (const GpuSlice& slice : slices) {
        whole += slice.bytes;
    }
    const std::int64_t scale = std::max({whole, figures.requestedBytes.value_or(0), std::int64_t{1}});
    const auto bar = [&](std::int64_t bytes, char mark) {
        const double length = width * static_cast<double>(bytes) / static_cast<double>(scale);
        return std::string(static_cast<std::size_t>(std::max(std::round(length), 1.0)), mark);
    };
    std::string gpu;
    TextTable key{{figures.device ? fmt::format("Device {}", *figures.device) : "Memory",
                   figures.totalBytes ? formatBytes(*figures.totalBytes) : ""}};
    for (const GpuSlice& slice : slices) {
        const char mark = marks[static_cast<std::size_t>(slice.use)];
        gpu += bar(slice.bytes, mark);
        key.rows.push_back({{fmt::format("{} {}", mark, slice.title), formatBytes(slice.bytes)}});
    }
    std::string text = gpu.empty() ? "" : "  [" + gpu + "]\n";
    if (figures.requestedBytes) {
        text += gpu.empty() ? "" : "   " + bar(*figures.requestedBytes, '!') + "\n";
        key.rows.push_back({{gpu.empty() ? "Requested" : "! Requested", formatBytes(*figures.requestedBytes)}});
    }
    if (diagnosis.limitBytes) {
        key.rows.push_back({{"Allowed", formatBytes(*diagnosis.limitBytes)}});
    }
    return key.rows.empty() ? "" : "\n" + text + formatTable(key);
}

std::string section(std::string_view title, const std::vector<std::string>& items) {
    return items.empty() ? "" : fmt::format("\n{}:\n  - {}\n", title, fmt::join(items, "\n  - "));
}

std::vector<std::string> evidenceTexts(const Diagnosis& diagnosis, std::string_view beforeQuote) {
    std::vector<std::string> texts;
    for (const Evidence& evidence : diagnosis.evidence) {
        texts.push_back(evidence.text);
        for (const Quote& quote : evidence.quotes) {
            texts.back() += fmt::format("{}line {}: {}", beforeQuote, quote.line, quote.text);
        }
    }
    return texts;
}

std::vector<std::string> remedyTexts(const Diagnosis& diagnosis) {
    std::vector<std::string> texts;
    for (const Advice& advice : diagnosis.remedies) {
        const bool needsQuotes = advice.value.find_first_of("[\" ") != std::string::npos;
        const std::string setting =
            fmt::format(" (--set {0}{1}={2}{0})", needsQuotes ? "'" : "", advice.key, advice.value);
        texts.push_back(describeAdvice(advice) + (advice.key.empty() ? "" : setting));
    }
    return texts;
}

} // namespace

std::string describeAdvice(const Advice& advice) {
    return advice.text + (advice.savesBytes ? fmt::format(" That gains {}.", formatBytes(*advice.savesBytes)) : "") +
           (advice.changesResults ? " It changes results, so it needs a new run." : "");
}

TextTable largestTable(const std::vector<LiveTensor>& tensors) {
    TextTable table{{"Largest live tensors", "Kind", "Size"}};
    for (const LiveTensor& tensor : tensors) {
        const std::string name =
            tensor.owner + (tensor.owner.empty() || tensor.origin.empty() ? "" : ": ") + tensor.origin;
        table.rows.push_back({{name.empty() ? "of unknown origin" : name, std::string(textOf(tensor.kind).title),
                               formatBytes(tensor.bytes)}});
    }
    return table;
}

std::string describeDiagnosis(const Diagnosis& diagnosis) {
    return fmt::format("Cause: {}\n{}\n", causeName(diagnosis.cause), diagnosis.headline) + drawGpu(diagnosis) +
           section("Evidence", evidenceTexts(diagnosis, "\n      ")) +
           (diagnosis.batch.empty() ? "" : section("The batch", {diagnosis.batch})) +
           (diagnosis.largest.empty() ? "" : "\n" + formatTable(largestTable(diagnosis.largest))) +
           section("What to do, best first", remedyTexts(diagnosis)) +
           section("What will not help", diagnosis.wontHelp) + section("What to capture next", diagnosis.captureNext);
}

Json toJson(const Diagnosis& diagnosis) {
    const Figures& stated = diagnosis.figures;
    Json figures = Json::object();
    for (const auto& [name, figure] : {std::pair{"requested_bytes", stated.requestedBytes},
                                       {"total_bytes", stated.totalBytes},
                                       {"allocated_bytes", stated.allocatedBytes},
                                       {"reserved_bytes", stated.reservedBytes},
                                       {"free_bytes", stated.freeBytes},
                                       {"device", stated.device}}) {
        if (figure) {
            figures[name] = *figure;
        }
    }
    Json settings = Json::array();
    for (const Advice& advice : diagnosis.remedies) {
        if (!advice.key.empty()) {
            settings.push_back({{"key", advice.key},
                                {"value", advice.value},
                                {"saves_bytes", advice.savesBytes.value_or(0)},
                                {"changes_results", advice.changesResults}});
        }
    }
    Json largest = Json::array();
    for (const auto& [bytes, kind, owner, origin] : diagnosis.largest) {
        largest.push_back({{"bytes", bytes}, {"kind", textOf(kind).name}, {"block", owner}, {"origin", origin}});
    }
    return {{"cause", causeName(diagnosis.cause)},
            {"headline", diagnosis.headline},
            {"figures", figures},
            {"allowed_bytes", diagnosis.limitBytes ? Json(*diagnosis.limitBytes) : Json()},
            {"evidence", evidenceTexts(diagnosis, "\n")},
            {"remedies", remedyTexts(diagnosis)},
            {"settings", settings},
            {"will_not_help", diagnosis.wontHelp},
            {"capture_next", diagnosis.captureNext},
            {"batch", diagnosis.batch.empty() ? Json() : Json(diagnosis.batch)},
            {"largest_tensors", largest}};
}

} // namespace headroom
