#include "tasks/clip_scores.h"

#include "base/cell_text.h"
#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/random.h"
#include "base/text.h"
#include "experiment/tasks.h"
#include "tasks/measures.h"
#include "data/table/parsers.h"
#include "data/table/row_reader.h"

#include <set>

namespace headroom {
namespace {

constexpr std::size_t firstOwnColumn = 3;

/// Such as s1/angry/001.wav and s2/angry/001.wav, where no column names the speaker.
void tellNamesakesApart(std::vector<ScoredClip>& clips) {
    constexpr int mostFolders = 8;
    for (int folders = 2; folders <= mostFolders; ++folders) {
        std::map<std::string, std::set<std::string_view>> files;
        for (const ScoredClip& clip : clips) {
            files[clip.identity()].insert(clip.source.file);
        }
        if (std::ranges::all_of(files, [](const auto& entry) { return entry.second.size() == 1; })) {
            return;
        }
        for (ScoredClip& clip : clips) {
            clip.folders = files[clip.identity()].size() > 1 ? folders : clip.folders;
        }
    }
}

class ScoreRows {
public:
    explicit ScoreRows(Table table)
        : table_(std::move(table)), columns_(table_.columns.begin(), table_.columns.end()) {}

    [[nodiscard]] ClipScores read() const {
        ClipScores scores{task()};
        std::vector<std::vector<float>> embeddings;
        for (std::size_t row = 0; row < table_.rows(); ++row) {
            ScoredClip& clip = scores.clips.emplace_back(
                ScoredClip{{std::string(table_.cell(row, 0)), Segment::ofSuffix(table_.cell(row, 1))},
                           printable(table_.cell(row, 2)),
                           text(row, 0),
                           text(row, 1)});
            switch (scores.task) {
            case TaskKind::Classify:
                clip.loss = classLoss(row);
                requireClass(row, 0);
                requireClass(row, 1);
                break;
            case TaskKind::Regress:
                readNumbers(clip, row);
                break;
            case TaskKind::Ctc:
                clip.loss = number(row, 2);
                clip.terms = {clip.loss, static_cast<double>(splitList(clip.truth, ' ').size()), number(row, 3),
                              static_cast<double>(charactersOf(clip.truth).size())};
                break;
            case TaskKind::Pretrain: {
                const double frames = number(row, 0);
                clip = {clip.source, clip.group, {}, {}, frames > 0 ? number(row, 1) : 0};
                clip.terms = {frames, frames * clip.loss, frames > 0 ? frames * number(row, 2) : 0};
                break;
            }
            case TaskKind::Speaker:
                clip = {clip.source, clip.truth, clip.truth};
                embeddings.push_back(embedding(row, embeddings.empty() ? 0 : embeddings.front().size()));
                break;
            }
        }
        if (scores.clips.empty()) {
            refuse("{}: has no rows. Score the model again.", table_.file);
        }
        if (!embeddings.empty()) {
            countTrials(scores.clips, embeddings);
        }
        tellNamesakesApart(scores.clips);
        return scores;
    }

private:
    [[nodiscard]] std::string column(std::size_t own) const {
        return firstOwnColumn + own < table_.columns.size() ? table_.columns[firstOwnColumn + own] : "";
    }

    [[nodiscard]] std::string text(std::size_t row, std::size_t own) const {
        return printable(table_.cell(row, firstOwnColumn + own));
    }

    [[noreturn]] void refuseCell(std::size_t row, std::size_t own, std::string_view wanted) const {
        refuse(R"({}:{}: {} is "{:.40}", where {} belongs. Restore the file, or score the model again.)", table_.file,
               table_.line(row), printable(column(own)), text(row, own), wanted);
    }

    [[nodiscard]] double number(std::size_t row, std::size_t own) const {
        const auto value = parseNumber(table_.numberText(row, firstOwnColumn + own));
        if (!value) {
            refuseCell(row, own, "a number");
        }
        return *value;
    }

    [[nodiscard]] TaskKind task() const {
        if (table_.find("path") == 0 && table_.find("segment") == 1 && table_.find("group") == 2) {
            if (column(1) == "predicted " + column(0)) {
                return TaskKind::Regress;
            }
            for (const auto& [first, kind] : {std::pair{"label", TaskKind::Classify},
                                              {"speaker", TaskKind::Speaker},
                                              {"text", TaskKind::Ctc},
                                              {"masked_frames", TaskKind::Pretrain}}) {
                if (column(0) == first && (kind != TaskKind::Classify || table_.columns.back() == "loss")) {
                    return kind;
                }
            }
        }
        refuse("{}: is not a table of scores. Give a run, a cross-validation, or what `headroom-cli evaluate --out` "
               "wrote.",
               table_.file);
    }

    /// A label that was mistyped in a spreadsheet would count as a class of its own.
    void requireClass(std::size_t row, std::size_t own) const {
        if (column(2).starts_with("p(") &&
            !columns_.contains(fmt::format("p({})", table_.cell(row, firstOwnColumn + own)))) {
            refuseCell(row, own, "one of the model's classes");
        }
    }

    [[nodiscard]] double classLoss(std::size_t row) const {
        return number(row, table_.columns.size() - 1 - firstOwnColumn);
    }

    void readNumbers(ScoredClip& clip, std::size_t row) const {
        const std::size_t columns = (table_.columns.size() - firstOwnColumn) / 2;
        clip.truth = clip.prediction = "";
        for (std::size_t place = 0; place < columns; ++place) {
            PairSums sums;
            sums.add(number(row, 2 * place), number(row, 2 * place + 1));
            clip.terms.insert(clip.terms.end(), {sums.guess, sums.truth, sums.product, sums.squaredError});
            clip.loss += sums.squaredError / static_cast<double>(columns);
            clip.truth += fmt::format("{}{:.4g}", place == 0 ? "" : ", ", sums.truth);
            clip.prediction += fmt::format("{}{:.4g}", place == 0 ? "" : ", ", sums.guess);
        }
    }

    /// `width` is 0 while it is unknown.
    [[nodiscard]] std::vector<float> embedding(std::size_t row, std::size_t width) const {
        std::string cell = text(row, 1);
        std::erase_if(cell, [](char letter) { return letter == '[' || letter == ']'; });
        const std::vector<std::string> words = splitList(cell, ' ');
        std::vector<float> values;
        for (const std::string& word : words) {
            if (const auto value = parseNumber(word)) {
                values.push_back(static_cast<float>(*value));
            }
        }
        if (values.empty() || values.size() != words.size() || (width > 0 && values.size() != width)) {
            refuseCell(row, 1, "a list of numbers as long as the others");
        }
        return values;
    }

    /// An equal error rate is no sum over clips, but the misses and false alarms at its threshold are. Each clip gets
    /// those of its pairs, or of an even sample of them where there are over two million.
    static void countTrials(std::vector<ScoredClip>& clips, const std::vector<std::vector<float>>& embeddings) {
        struct Trial {
            float cosine;
            std::size_t one;
            std::size_t other;
            bool same;
        };
        std::vector<Trial> trials;
        const std::size_t stride = clips.size() * clips.size() / 4'000'000 + 1;
        std::array<double, 2> left{}; // Pairs of two speakers, and of one.
        for (std::size_t one = 0; one < clips.size(); ++one) {
            clips[one].terms.resize(4);
            for (std::size_t other = one + 1 + RandomKey(one).bits() % stride; other < clips.size(); other += stride) {
                trials.push_back({static_cast<float>(cosineOf(embeddings[one], embeddings[other])), one, other,
                                  clips[one].truth == clips[other].truth});
                ++left[trials.back().same ? 1 : 0];
            }
        }
        std::ranges::sort(trials, {}, &Trial::cosine);
        const std::array<double, 2> all = left;
        for (const Trial& trial : trials) {
            const bool rejected = (all[1] - left[1]) * all[0] < left[0] * all[1];
            left[trial.same ? 1 : 0] -= rejected ? 1 : 0;
            for (const std::size_t clip : {trial.one, trial.other}) {
                clips[clip].terms[trial.same ? 0 : 2] += rejected == trial.same ? 1 : 0;
                ++clips[clip].terms[trial.same ? 1 : 3];
            }
        }
        for (ScoredClip& clip : clips) {
            clip.loss =
                (clip.terms[0] / std::max(clip.terms[1], 1.0) + clip.terms[2] / std::max(clip.terms[3], 1.0)) / 2;
        }
    }

    Table table_;
    std::set<std::string> columns_;
};

/// A column for each class can take a stored table past the limits of tables, and no score needs those columns.
std::optional<std::string> withoutProbabilities(std::string_view text) {
    constexpr std::size_t firstClass = firstOwnColumn + 2;
    const char separator = text.starts_with("path,") ? ',' : '\t';
    RowReader reader(text, separator);
    if (!reader.next() || reader.cells().size() <= firstClass || !reader.cells()[firstClass].starts_with("p(") ||
        (reader.cells().size() <= limits::columns && text.size() <= limits::cells)) {
        return std::nullopt;
    }
    std::string narrow;
    do {
        const std::span cells(reader.cells());
        std::vector<std::string> kept(cells.begin(),
                                      cells.begin() + std::ssize(cells.first(std::min(cells.size(), firstClass))));
        kept.emplace_back(cells.back());
        for (std::string& cell : kept) {
            cell.erase(0, isGuarded(cell) ? 1 : 0);
        }
        narrow += tableLine(kept);
    } while (reader.next());
    return narrow;
}

} // namespace

std::string ScoredClip::title() const {
    return printable(fileNameOf(source.file)) + source.segment.suffix();
}

std::string ScoredClip::identity() const {
    std::string name = title();
    std::string_view folder = source.file;
    for (int level = 0; level < folders; ++level) {
        folder = folderOf(folder);
        name = fmt::format("{}/{}", fileNameOf(folder), name);
    }
    return fmt::format("{}/{}", group, name);
}

ClipScores parseClipScores(std::string_view text, const fs::path& file) {
    const auto narrow = withoutProbabilities(text);
    return ScoreRows(parseDelimited(narrow ? *narrow : text, file)).read();
}

ClipScores readClipScores(const fs::path& file) {
    return parseClipScores(readText(file, 8 * limits::tableBytes), file);
}

std::vector<Metric> tableMetricsOf(TaskKind task) {
    if (task == TaskKind::Pretrain) {
        return {Metric::ContrastiveLoss, Metric::CosineSimilarity};
    }
    std::vector<Metric> metrics = metricsOf(task);
    if (task != TaskKind::Classify) {
        std::erase(metrics, Metric::Loss);
    }
    return metrics;
}

Metric headlineOf(TaskKind task, Metric chosen) {
    const std::vector<Metric> metrics = tableMetricsOf(task);
    return chosen != Metric::Loss && std::ranges::count(metrics, chosen) > 0 ? chosen : metrics.front();
}

} // namespace headroom
