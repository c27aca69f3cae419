#include "ui/data/overview_tab.h"

#include "base/text.h"
#include "data/conditions.h"
#include "ui/charts/bar_chart.h"

namespace headroom {
namespace {

using Bars = std::vector<BarChart::Bar>;
using ClassFills = std::map<std::string, BarChart::Fill>;

constexpr std::size_t mostBars = 2000;

std::vector<std::pair<std::string, std::int64_t>> largestOf(const Counts& counts) {
    std::vector<std::pair<std::string, std::int64_t>> sorted(counts.begin(), counts.end());
    std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
    sorted.resize(std::min(sorted.size(), mostBars));
    return sorted;
}

/// The 21 largest classes have a fill each, and the rest share grey.
ClassFills classFills(const DatasetSummary& summary) {
    using enum BarChart::Fill::Pattern;
    constexpr std::array inks{Ink::Blue, Ink::Orange, Ink::Green, Ink::Red, Ink::Sky, Ink::Purple, Ink::Yellow};
    constexpr std::array patterns{Solid, Stripes, Dots};
    ClassFills byLabel;
    for (const auto& entry : largestOf(summary.labels)) {
        if (const std::size_t place = byLabel.size(); place < inks.size() * patterns.size()) {
            byLabel[entry.first] = {inks[place % inks.size()], patterns[place / inks.size()]};
        }
    }
    return byLabel;
}

BarChart::Bar plainBar(const QString& name, const QString& search, std::int64_t count, BarChart::Fill fill = {}) {
    return {name, search, {{static_cast<double>(count), fill}}};
}

Bars classBars(const DataView& view, const ClassFills& fills) {
    const std::string field = roleField(view.dataset, ClipField::Kind::Label);
    Bars bars;
    for (const auto& [label, count] : largestOf(view.summary.labels)) {
        bars.push_back(plainBar(qt(printable(label)), qt(equalityOf(field, label)), count,
                                fills.contains(label) ? fills.at(label) : BarChart::Fill()));
    }
    return bars;
}

/// A bar for each speaker or corpus, with a piece for each class. `field` is the one that names them in a search.
Bars barsByClass(const std::string& field, const Counts& totals, const std::map<std::string, Counts>& labelsOf,
                 const DataView& view, const ClassFills& fills) {
    auto names = largestOf(totals);
    if (names.size() <= 30) {
        std::ranges::sort(names, naturalLess, [](const auto& entry) { return std::string_view(entry.first); });
    }
    const auto labels = largestOf(view.summary.labels);
    const std::string labelField = roleField(view.dataset, ClipField::Kind::Label);
    Bars bars;
    for (auto& [name, rest] : names) {
        BarChart::Bar bar{qt(printable(name)), qt(equalityOf(field, name))};
        const Counts& own = labelsOf.at(name);
        for (const auto& [label, total] : std::span(labels).first(fills.size())) {
            if (const auto found = own.find(label); found != own.end()) {
                bar.pieces.push_back({static_cast<double>(found->second), fills.at(label), qt(printable(label)),
                                      qt(equalityOf(labelField, label))});
                rest -= found->second;
            }
        }
        bar.pieces.push_back({static_cast<double>(rest)});
        bars.push_back(std::move(bar));
    }
    return bars;
}

Bars durationBars(const DatasetSummary& summary) {
    Bars bars;
    for (const DurationBin& bin : summary.durations) {
        if (bars.empty() && bin.clips == 0) {
            continue;
        }

        bars.push_back(plainBar(QString("%1–%2").arg(bin.from).arg(bin.to),
                                QString("seconds >= %1; seconds < %2").arg(bin.from).arg(bin.to), bin.clips));
    }
    return bars;
}

Bars rateBars(const DatasetSummary& summary) {
    Bars bars;
    for (const auto& [rate, count] : summary.sampleRates) {
        bars.push_back(plainBar(QString::number(rate / 1000.0), QString("rate = %1").arg(rate), count));
    }
    return bars;
}

} // namespace

OverviewTab::OverviewTab(const std::function<void(const QString&)>& onPick)
    : classes_(new BarChart("classes")), corpora_(new BarChart("corpora")), speakers_(new BarChart("speakers")),
      durations_(new BarChart("durations")), rates_(new BarChart("rates")) {
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.2), 0, 0);
    layout->setSpacing(textLines(this, 0.2));
    for (const auto& [chart, stretch] :
         {std::pair{classes_, 8}, {corpora_, 9}, {speakers_, 9}, {durations_, 7}, {rates_, 5}}) {
        layout->addWidget(chart, stretch);
        connect(chart, &BarChart::picked, this, onPick);
    }
}

int OverviewTab::heightForClasses() const {
    constexpr int mostInView = 21;
    return classes_->heightFor(std::min(static_cast<int>(classes_->bars().size()), mostInView)) +
           layout()->contentsMargins().top();
}

void OverviewTab::setView(const DataView& view) {
    const ClassFills fills = classFills(view.summary);
    const QString whyNone = view.depth == Depth::Unread ? tr("Not read yet") : tr("No usable clips");
    classes_->setBars(tr("Classes"), classBars(view, fills),
                      view.dataset.labelColumn.empty() ? tr("No labels") : whyNone);
    corpora_->setBars(tr("Corpora by class"),
                      barsByClass(view.dataset.corpusColumn, view.summary.corpora, view.labelsByCorpus, view, fills),
                      whyNone);
    corpora_->setVisible(!view.dataset.corpusColumn.empty());
    speakers_->setBars(tr("Speakers by class"),
                       barsByClass(roleField(view.dataset, ClipField::Kind::Group), view.summary.groups,
                                   view.labelsByGroup, view, fills),
                       view.dataset.groupColumn.empty() ? tr("No speakers") : whyNone);
    durations_->setBars(tr("Duration, s"), durationBars(view.summary), whyNone);
    rates_->setBars(corpora_->isHidden() ? tr("Sample rate, kHz") : tr("Rate, kHz"), rateBars(view.summary), whyNone);
}

} // namespace headroom
