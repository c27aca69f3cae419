#include "ui/model/layer_picker.h"

#include "analysis/score_sheet.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"
#include "models/model_plan.h"
#include "runs/wording.h"
#include "ui/common/widgets.h"
#include "ui/model/interval_delegate.h"

#include <QGuiApplication>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QStyledItemDelegate>

namespace headroom {
namespace {

constexpr int barShareRole = Qt::UserRole;
constexpr int barColorRole = Qt::UserRole + 1;

/// Draws a bar behind a cell's text.
class BarDelegate : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        QRect bar = option.rect.adjusted(2, 3, -2, -3);
        bar.setWidth(static_cast<int>(bar.width() * index.data(barShareRole).toDouble()));
        if (!bar.isEmpty()) {
            painter->fillRect(bar, index.data(barColorRole).value<QColor>());
        }
        QStyledItemDelegate::paint(painter, option, index);
    }
};

QString roleOf(Block block, const Selection& selection) {
    if (!selection.isLoaded(block)) {
        return QObject::tr("not loaded");
    }
    if (!selection.blocks.hasWeights(block)) {
        return QObject::tr("has no weights");
    }
    if (selection.trains(block)) {
        return selection.trainsOwnWeights(block) ? QObject::tr("trains") : QObject::tr("adapters train");
    }
    return selection.inFrozenPrefix(block) ? QObject::tr("frozen") : QObject::tr("frozen; gradients pass through");
}

QString readersOf(int tap, const std::vector<HeadLayout>& heads) {
    QStringList names;
    for (const HeadLayout& head : heads) {
        if (head.taps.contains(tap)) {
            names << (heads.size() > 1 ? qt(head.task.name) : QObject::tr("the head"));
        }
    }
    return names.isEmpty() ? QString() : QObject::tr(", feeds %1").arg(names.join(", "));
}

Qt::CheckState tickOf(int tap, const std::vector<HeadLayout>& heads) {
    const auto reader = std::ranges::find_if(heads, [&](const HeadLayout& head) { return head.taps.contains(tap); });
    return reader == heads.end() ? Qt::Unchecked : (reader == heads.begin() ? Qt::Checked : Qt::PartiallyChecked);
}

} // namespace

LayerPicker::LayerPicker() : QTableWidget(0, ColumnCount) {
    setObjectName("layer picker");
    setAccessibleName(tr("Layer picker"));
    setHorizontalHeaderLabels({tr("Block"), tr("Freeze"), tr("Tap"), tr("Probe"), tr("Peak"), tr("Time"), tr("Params"),
                               tr("Model state"), tr("Activations"), tr("Device"), tr("In this run")});
    setColumnHidden(Device, true);
    horizontalHeaderItem(Tap)->setToolTip(
        tr("The head reads the hidden states of each tapped block. A half tick is a further head's."));
    horizontalHeaderItem(Peak)->setToolTip(tr("Forecast peak memory if only this layer is tapped."));
    horizontalHeaderItem(Time)->setToolTip(
        tr("Estimated training time if only this layer is tapped, from short trials at up to three layers."));
    horizontalHeaderItem(Memory)->setToolTip(
        tr("Memory for weights and, if the block is trainable, gradients and optimizer state."));
    horizontalHeaderItem(Activations)
        ->setToolTip(tr("Activations saved for the backward pass, in the largest micro-batch."));
    horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    for (const Column column : {Freeze, Tap, Peak, Time, Weights}) {
        horizontalHeader()->setSectionResizeMode(column, QHeaderView::Fixed);
        setColumnWidth(column, textLines(this, column < Score ? 3.6 : 5.5));
    }
    horizontalHeader()->setSectionResizeMode(Role, QHeaderView::Fixed);
    horizontalHeader()->setSectionResizeMode(Score, QHeaderView::Fixed);
    setColumnWidth(Score, textLines(this, 14.5));
    setColumnWidth(Time, textLines(this, 6.6));
    setWordWrap(false);
    setProbe(nullptr, {});
    verticalHeader()->hide();
    verticalHeader()->setDefaultSectionSize(textLines(this, 1.7));
    setEditTriggers(NoEditTriggers);
    setSelectionMode(NoSelection);
    setTabKeyNavigation(false);
    setItemDelegateForColumn(Score, new IntervalDelegate(this));
    setItemDelegateForColumn(Device, new BarDelegate(this));
    setItemDelegateForColumn(Memory, new BarDelegate(this));
    setItemDelegateForColumn(Activations, new BarDelegate(this));
    // The whole cell is the toggle, and the second click of a quick pair counts too.
    connect(this, &QTableWidget::cellClicked, this, &LayerPicker::toggle);
    connect(this, &QTableWidget::cellDoubleClicked, this, &LayerPicker::toggle);
}

void LayerPicker::setModelShape(const ModelPlan& plan) {
    const ModelSpec& spec = plan.spec;
    selection_ = plan.selection;
    heads_ = plan.heads;
    blocks_ = {headBlock};
    for (Block block = selection_.blocks.ofLayer(spec.layers); block >= frontEndBlock; --block) {
        blocks_.push_back(block);
    }
    setRowCount(static_cast<int>(blocks_.size()));
    const ModelPlan whole = planEncoder(spec, {.taps = {spec.layers}});
    const auto weightsOf = [&](Block block) {
        return (selection_.isLoaded(block) ? plan : whole).tensors.weightsIn(block);
    };
    std::map<Block, std::int64_t> state;
    for (const Block block : blocks_) {
        fillRow(block, weightsOf(block));
    }
    for (const TensorSpec& tensor : plan.tensors.all()) {
        state[tensor.block] += stateBytes(elementCount(tensor.shape), plan.trains(tensor));
    }
    fillBars(Memory, state, stateBytes(weightsOf(std::ranges::max(blocks_, {}, weightsOf)), true));
}

void LayerPicker::setForecast(const Forecast* forecast) {
    const ParallelPlan* parallelPlan =
        forecast != nullptr && forecast->parallelPlan && forecast->parallelPlan->parallel == Parallelism::Pipeline
            ? &*forecast->parallelPlan
            : nullptr;
    std::vector<RankPlan> stages;
    if (forecast != nullptr) {
        stages = parallelPlan != nullptr
                     ? parallelPlan->ranks
                     : std::vector{RankPlan{.plan = forecast->plan, .keptBytes = forecast->training.keptBytes}};
    }
    std::map<Block, std::int64_t> bytes;
    for (const RankPlan& stage : stages) {
        bytes.insert(stage.keptBytes.begin(), stage.keptBytes.end());
        const Block first = std::max(selection_.firstLearningLayer(), stage.role.firstBlock());
        for (Block block = first; block < first + stage.plan.recomputedLayers && selection_.isLoaded(block); ++block) {
            QTableWidgetItem* role = item(rowOf(block), Role);
            role->setText(role->text() + tr(", checkpointed"));
        }
    }
    std::int64_t largest = 1;
    for (const auto& entry : bytes) {
        largest = std::max(largest, entry.second);
    }
    fillBars(Activations, bytes, largest);
    fillPlacement(parallelPlan);
}

void LayerPicker::fillPlacement(const ParallelPlan* parallelPlan) {
    setColumnHidden(Device, parallelPlan == nullptr);
    for (int row = 0; parallelPlan != nullptr && row < rowCount(); ++row) {
        const Block block = blocks_[static_cast<std::size_t>(row)];
        const RankPlan& stage = parallelPlan->ranks[parallelPlan->ranks.front().role.stageOf(block)];
        QColor color = inkColor(stage.role.rank % 2 == 0 ? Ink::Sky : Ink::Yellow, this);
        color.setAlpha(100);
        QTableWidgetItem* cell = item(row, Device);
        cell->setText(selection_.isLoaded(block) ? QString("%1: %2").arg(stage.role.rank).arg(qt(stage.device.device))
                                                 : QString());
        cell->setTextAlignment(Qt::AlignCenter);
        cell->setToolTip(
            plainToolTip(tr("This stage peaks at %1 of %2.")
                             .arg(qt(formatBytes(stage.peakBytes)), qt(formatBytes(stage.device.budgetBytes)))));
        cell->setData(barShareRole, selection_.isLoaded(block) ? 1 : 0);
        cell->setData(barColorRole, color);
    }
}

void LayerPicker::setProbe(const LayerProbe* probe, const std::vector<TapCost>& costs) {
    // The model may have changed a moment before the probe is dropped.
    const bool shown =
        probe != nullptr && rowOf(selection_.blocks.ofLayer(static_cast<int>(probe->taps.size()) - 1)) == 1;
    for (const Column column : {Score, Peak, Time}) {
        setColumnHidden(column, !shown);
        for (int row = 0; row < rowCount(); ++row) {
            setItem(row, column, makeNumberCell({}));
            item(row, column)->setFlags(Qt::ItemIsEnabled);
        }
    }
    setColumnHidden(Weights, shown);
    setColumnWidth(Role, textLines(this, shown ? 10 : 20));
    if (!shown) {
        return;
    }
    fillScores(*probe);
    for (std::size_t tap = 0; tap < std::min(costs.size(), probe->taps.size()); ++tap) {
        const TapCost& cost = costs[tap];
        const int row = rowOf(selection_.blocks.ofLayer(static_cast<int>(tap)));
        item(row, Peak)->setText(cost.peakBytes > 0 ? qt(describePeak(cost.peakBytes, cost.offDevice)) : QString());
        item(row, Peak)->setForeground(cost.fits ? QBrush() : QBrush(inkColor(Ink::Red, this)));
        item(row, Time)->setText(std::isfinite(cost.seconds)
                                     ? qt(formatDuration(cost.seconds))
                                     : (cost.fits || cost.peakBytes == 0 ? QString() : tr("too large")));
    }
}

void LayerPicker::fillScores(const LayerProbe& probe) {
    const int taps = static_cast<int>(probe.taps.size());
    // The axis spans the intervals, since it is their overlap that matters.
    double from = HUGE_VAL;
    double to = -HUGE_VAL;
    for (int tap = 0; tap < taps; ++tap) {
        for (const Estimate& score = probe.scoreOf(tap); const double value : {score.low, score.mean, score.high}) {
            from = std::isfinite(value) ? std::min(from, value) : from;
            to = std::isfinite(value) ? std::max(to, value) : to;
        }
    }
    const auto placeOf = [&](double value) {
        return to > from ? std::fmin(std::fmax((value - from) / (to - from), 0), 1) : 0.5;
    };
    horizontalHeaderItem(Score)->setText(qt(metricHeading(probe.metric)));
    horizontalHeaderItem(Score)->setToolTip(
        plainToolTip(tr("Score of a linear probe on this layer, with its 95% confidence interval. The axis runs from "
                        "%1 to %2, and the dotted line is the best score.")
                         .arg(qt(formatMetric(probe.metric, from)), qt(formatMetric(probe.metric, to)))));
    for (int tap = 0; tap < taps; ++tap) {
        const Estimate& score = probe.scoreOf(tap);
        const bool isBest = tap == probe.bestTap;
        QTableWidgetItem* cell = item(rowOf(selection_.blocks.ofLayer(tap)), Score);
        QFont own = font();
        own.setBold(isBest);
        cell->setFont(own);
        cell->setText(qt(formatMetric(probe.metric, score.mean)));
        cell->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        cell->setToolTip(
            plainToolTip(qt(describeEstimate(probe.metric, score)) + (isBest ? tr(", the best") : QString())));
        cell->setData(IntervalDelegate::intervalRole, QVariant::fromValue(IntervalDelegate::Interval{
                                                          placeOf(score.low), placeOf(score.mean), placeOf(score.high),
                                                          placeOf(probe.scoreOf(probe.bestTap).mean), isBest}));
    }
}

void LayerPicker::fillBars(Column column, const std::map<Block, std::int64_t>& bytes, std::int64_t largest) {
    for (int row = 0; row < rowCount(); ++row) {
        const Block block = blocks_[static_cast<std::size_t>(row)];
        const std::int64_t own = bytes.contains(block) ? bytes.at(block) : 0;
        const Ink stateInk = selection_.trains(block) ? Ink::Orange : Ink::Blue;
        QColor color = inkColor(column == Memory ? stateInk : Ink::Green, this);
        color.setAlpha(100);
        QTableWidgetItem* cell = item(row, column);
        cell->setText(own > 0 ? qt(formatBytes(own)) : QString());
        cell->setData(barShareRole, static_cast<double>(own) / static_cast<double>(largest));
        cell->setData(barColorRole, color);
    }
}

int LayerPicker::rowOf(Block block) const {
    return static_cast<int>(std::ranges::find(blocks_, block) - blocks_.begin());
}

void LayerPicker::keyPressEvent(QKeyEvent* event) {
    if (event->key() == Qt::Key_Space) {
        toggle(currentRow(), currentColumn());
    } else {
        QTableWidget::keyPressEvent(event);
    }
}

void LayerPicker::fillRow(Block block, std::int64_t weights) {
    const int row = rowOf(block);
    const bool loaded = selection_.isLoaded(block);
    for (int column = 0; column < ColumnCount; ++column) {
        if (item(row, column) == nullptr) {
            setItem(row, column, column >= Score && column < Role ? makeNumberCell({}) : new QTableWidgetItem);
        }
        QTableWidgetItem* cell = item(row, column);
        cell->setFlags(Qt::ItemIsEnabled);
        cell->setForeground(loaded ? QBrush() : QBrush(inkColor(Ink::Grey, this)));
        QColor veil = inkColor(Ink::Grey, this);
        veil.setAlpha(30);
        cell->setBackground(loaded ? QBrush() : veil);
    }
    item(row, Name)->setText(qt(selection_.blocks.titleOf(block)));
    item(row, Freeze)
        ->setData(Qt::CheckStateRole, selection_.blocks.hasWeights(block)
                                          ? QVariant(selection_.frozen.contains(block) ? Qt::Checked : Qt::Unchecked)
                                          : QVariant());
    const int tap = selection_.blocks.layerOf(block);
    const bool tappable = tap >= 0 && block != headBlock;
    item(row, Tap)->setText(tappable ? QString::number(tap) : QString());
    item(row, Tap)->setData(Qt::CheckStateRole, tappable ? QVariant(tickOf(tap, heads_)) : QVariant());
    item(row, Weights)->setText(qt(formatCount(weights)));
    item(row, Role)->setText(roleOf(block, selection_) + readersOf(tap, heads_));
}

void LayerPicker::toggle(int row, int column) {
    if (row < 0 || (column != Freeze && column != Tap) || !item(row, column)->data(Qt::CheckStateRole).isValid()) {
        return;
    }
    Selection wanted = selection_;
    wanted.taps = heads_.front().taps;
    const Block block = blocks_[static_cast<std::size_t>(row)];
    std::set<int>& members = column == Freeze ? wanted.frozen : wanted.taps;
    const int member = column == Freeze ? block : selection_.blocks.layerOf(block);
    if (column == Tap && !QGuiApplication::keyboardModifiers().testFlag(Qt::ControlModifier) && members.size() == 1) {
        members = {member}; // A lone tap moves, which is what most clicks mean.
    } else if (members.erase(member) == 0) {
        members.insert(member);
    }
    if (!wanted.taps.empty()) {
        emit picked(wanted);
    }
}

} // namespace headroom
