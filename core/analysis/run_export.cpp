#include "analysis/run_tables.h"

#include "base/cell_text.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"
#include "runs/resume.h"

namespace headroom {
namespace {

std::string latexEscaped(std::string_view text) {
    static const std::map<char, std::string> spelled{{'\\', R"(\textbackslash{})"},
                                                     {'~', R"(\textasciitilde{})"},
                                                     {'^', R"(\textasciicircum{})"},
                                                     {'<', R"(\textless{})"},
                                                     {'>', R"(\textgreater{})"},
                                                     {'|', R"(\textbar{})"},
                                                     {'"', "''"},
                                                     {'[', "{[}"},
                                                     {']', "{]}"},
                                                     {'*', "{*}"},
                                                     {'\n', " "}};
    std::string escaped;
    for (const char letter : printable(text)) {
        const bool takesSlash = std::string_view("&%$#_{}").find(letter) != std::string_view::npos;
        escaped += spelled.contains(letter) ? spelled.at(letter) : std::string(takesSlash ? 1 : 0, '\\') + letter;
    }
    return escaped;
}

/// A cross-validation stands for its folds, and keys of the machine and of paths are left out.
TextTable paperTable(std::vector<RunEntry> runs) {
    std::set<fs::path> wholes;
    for (const RunEntry& run : runs) {
        if (run.isCrossValidation) {
            wholes.insert(run.folder);
        }
    }
    std::erase_if(runs, [&](const RunEntry& run) { return wholes.contains(run.folder.parent_path()); });
    std::vector<std::string> keys = differingKeys(runs);
    std::erase_if(keys, [](const std::string& key) { return mayChangeOnResume(key) || key == "data.split_column"; });
    const bool mixed =
        std::ranges::any_of(runs, [&](const RunEntry& run) { return run.metric != runs.front().metric; });
    TextTable table{{"Run"}};
    table.columns.insert(table.columns.end(), keys.begin(), keys.end());
    table.columns.insert(table.columns.end(), {"Validation", "Test", "Peak", "Time"});
    table.columns.resize(table.columns.size() + (mixed ? 1 : 0), "Score");
    for (const RunEntry& run : runs) {
        std::vector<std::string> cells{
            run.state == RunState::Finished ? run.name : fmt::format("{} ({})", run.name, stateName(run.state))};
        for (const std::string& key : keys) {
            std::erase_if(cells.emplace_back(settingOf(run, key)), [](char letter) { return letter == '"'; });
        }
        cells.insert(cells.end(), {describeValidation(run), describeTest(run),
                                   describePeak(run.peakBytes, run.offDevice), formatDuration(run.seconds)});
        cells.resize(table.columns.size(), metricInfo(run.metric).title);
        table.rows.push_back({cells});
    }
    return table;
}

} // namespace

std::string delimitedOf(const std::vector<RunEntry>& runs, char separator) {
    const std::vector<std::string> fields{"name",    "kind",       "state",     "metric", "validation",
                                          "test",    "test_low",   "test_high", "steps",  "peak_bytes",
                                          "seconds", "disk_bytes", "created",   "notes"};
    const std::vector<std::string> keys = differingKeys(runs);
    std::vector<std::string> cells = fields;
    cells.insert(cells.end(), keys.begin(), keys.end());
    cells.emplace_back("caveats");
    std::string text = tableLine(cells, separator);
    for (const RunEntry& run : runs) {
        const Json json = toJson(run);
        const auto rest = std::ranges::transform(fields, cells.begin(), [&](const std::string& field) {
            const std::string number = dumpJson(json[field]);
            return json[field].is_string() ? json[field].get<std::string>() : (number == "null" ? "" : number);
        });
        std::ranges::transform(keys, rest.out, [&](const std::string& key) { return settingOf(run, key); });
        cells.back() = trim(describeCaveats(run.caveats, " "));
        text += tableLine(cells, separator);
    }
    return text;
}

std::string latexOf(const std::vector<RunEntry>& runs) {
    const TextTable table = paperTable(runs);
    const auto lineOf = [](std::vector<std::string> cells) {
        std::ranges::transform(cells, cells.begin(), latexEscaped);
        return fmt::format("{} \\\\\n", fmt::join(cells, " & "));
    };
    std::string text =
        fmt::format("% A table by Headroom. It needs \\usepackage{{booktabs}}. Scores are "
                    "{}.\n\\begin{{tabular}}{{l{}}}\n\\toprule\n{}\\midrule\n",
                    describeMetrics(runs), std::string(table.columns.size() - 1, 'r'), lineOf(table.columns));
    for (const TextTable::Row& row : table.rows) {
        text += lineOf(row.cells);
    }
    text += "\\bottomrule\n";
    for (const std::string& caveat : splitList(describeCaveats(runs), '\n')) {
        text += fmt::format("\\multicolumn{{{}}}{{p{{0.9\\linewidth}}}}{{\\footnotesize {}}} \\\\\n",
                            table.columns.size(), latexEscaped(caveat));
    }
    return text + "\\end{tabular}\n";
}

} // namespace headroom
