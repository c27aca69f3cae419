#include "base/format.h"
#include "base/text.h"
#include "data_reports.h"
#include "experiment/values.h"

namespace headroom {
namespace {

Json fixToJson(const Fix& fix) {
    Json json{{"action", fix.action()}, {"title", fix.title}, {"settings", Json::object()}};
    for (const auto& [key, value] : fix.settings) {
        json["settings"][key] = value;
    }
    return json;
}

std::string describeFixes(const Finding& finding) {
    std::string text;
    for (std::size_t i = 0; i < finding.fixes.size(); ++i) {
        std::vector<std::string> settings;
        for (const auto& [key, value] : finding.fixes[i].settings) {
            if (!value.is_null()) {
                settings.push_back(fmt::format("{} = {}", key, values::literal(value)));
            }
        }
        text += fmt::format("    fix {}{}: {}{}\n", finding.kind, i == 0 ? "" : fmt::format(":{}", i + 1),
                            finding.fixes[i].title, settings.empty() ? "" : fmt::format(" [{}]", listed(settings)));
    }
    return text;
}

} // namespace

void reportFindings(Report& report, const Survey& survey, const std::string& subject) {
    constexpr std::size_t mostInJson = 10'000;
    constexpr std::size_t mostInText = 5;
    const Dataset& dataset = survey.dataset;
    Json problems = Json::array();
    Json findings = Json::array();
    std::size_t unlisted = 0;
    report.text += survey.findings.empty() ? "\nNo problems found.\n"
                                           : fmt::format("\n{}:\n", counted(survey.findings.size(), "finding"));
    for (const Finding& finding : survey.findings) {
        const auto addProblem = [&](const AudioSource& source, const std::string& message) {
            problems.push_back({{"kind", finding.kind},
                                {"path", source.file},
                                {"segment", segmentToJson(source.segment)},
                                {"message", message},
                                {"severity", severityName(finding.severity)}});
        };
        report.text += fmt::format("  {}: {}. {}\n", severityName(finding.severity), finding.title, finding.why);
        const std::size_t count = finding.explain ? finding.clips.size() : 0;
        for (std::size_t i = 0; i < std::min(count, mostInJson); ++i) {
            const Clip& clip = dataset.clips[finding.clips[i]];
            const std::string message = clip.located(finding.explain(dataset, finding.clips[i]));
            addProblem(clip.source(), message);
            report.text += i < mostInText ? fmt::format("    {}\n", message) : "";
        }
        unlisted += count - std::min(count, mostInJson);
        if (!finding.explain) {
            addProblem({subject, {}}, fmt::format("{}. {}", finding.title, finding.why));
        }
        report.text += count > mostInText ? fmt::format("    and {} more; --finding {} --rows {} lists them all.\n",
                                                        count - mostInText, finding.kind, count)
                                          : "";
        report.text += describeFixes(finding);
        findings.push_back({{"kind", finding.kind},
                            {"severity", severityName(finding.severity)},
                            {"title", finding.title},
                            {"why", finding.why},
                            {"clips", finding.clips.size()},
                            {"fixes", Json::array()}});
        for (const Fix& fix : finding.fixes) {
            findings.back()["fixes"].push_back(fixToJson(fix));
        }
    }
    report.json["decoded"] = survey.depth == Depth::Decoded;
    report.json["findings"] = std::move(findings);
    report.json["problems"] = std::move(problems);
    report.json["unlisted_problems"] = unlisted;
    report.text += survey.depth == Depth::Decoded ? ""
                                                  : "Only headers were read. With data.verify = \"decode\" the audit "
                                                    "also finds damage, silence, clipping and copies.\n";
}

} // namespace headroom
