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
    Cells first{"path", "segment", "group"};
    first.insert(first.end(), hasCorpora_ ? 1 : 0, "corpus");
    first.insert(first.end(), hasRelabelled_ ? 1 : 0, "relabelled");
    addRow(std::move(first), header());
    for (std::size_t row = 0; row < clips_.size(); ++row) {
        addClipRow(clips_[row], cellsOf(row));
    }
}

void Scorer::addClipRow(std::size_t clip, const Cells& cells) {
    const Clip& own = scored_.clips[clip];
    Cells first{own.path, own.source().segment.suffix(), own.group};
    first.insert(first.end(), hasCorpora_ ? 1 : 0, std::string(own.corpus()));
    first.insert(first.end(), hasRelabelled_ ? 1 : 0, own.isRelabelled ? "yes" : "");
    addRow(std::move(first), cells);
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
    if (scoring == Scoring::HeldOut) {
        scorer->hasCorpora_ =
            std::ranges::any_of(scored.clips, [](const Clip& clip) { return !clip.corpus().empty(); });
        scorer->hasRelabelled_ =
            scored.targets.columns.empty() && std::ranges::any_of(scored.clips, &Clip::isRelabelled);
    }
    scorer->rewriteTable({});
    return scorer;
}

} // namespace headroom
