#include "tasks/scorer.h"

#include "base/cell_text.h"
#include "base/format.h"
#include "tasks/task.h"

namespace headroom {

std::string Scorer::numberCell(double value) {
    return fmt::format("{:.7g}", value);
}

void Scorer::add(std::size_t clip, std::span<const float> outputs) {
    clips_.push_back(clip);
    isFinite_ = isFinite_ && std::ranges::all_of(outputs, [](float value) { return std::isfinite(value); });
    addClipRow(clip, take(scored_.targets.byClip[clip], outputs));
}

void Scorer::rewriteTable(const std::function<Cells(std::size_t)>& cellsOf) {
    table_.clear();
    addRow({"path", "segment", "group"}, header());
    for (std::size_t row = 0; row < clips_.size(); ++row) {
        addClipRow(clips_[row], cellsOf(row));
    }
}

void Scorer::addClipRow(std::size_t clip, const Cells& cells) {
    const Clip& own = scored_.clips[clip];
    addRow({own.path, own.source().segment.suffix(), own.group}, cells);
}

void Scorer::addRow(Cells first, const Cells& rest) {
    if (isHeldOut_) {
        first.insert(first.end(), rest.begin(), rest.end());
        table_ += tableLine(first, separator_);
    }
}

Scores Scorer::totals() const {
    Scores scores = isFinite_ && !clips_.empty() ? sumUp() : Scores();
    scores.clips = std::ssize(clips_);
    return scores;
}

std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring, char separator) {
    auto scorer = taskOf(scored.model).makeScorer(scored, scoring);
    scorer->separator_ = separator;
    scorer->rewriteTable({});
    return scorer;
}

} // namespace headroom
