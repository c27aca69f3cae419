#include "ui/data/length_tab.h"

#include "memory/planner/length_cost.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"

#include <QBoxLayout>
#include <QDoubleSpinBox>
#include <QLabel>
#include <QPushButton>
#include <QSlider>

#include <cmath>

namespace headroom {
namespace {

constexpr int sliderSteps = 200;

} // namespace

LengthTab::LengthTab(Workbench& workbench, const std::function<void(const QString&)>& onPick)
    : workbench_(workbench), slider_(new QSlider(Qt::Horizontal)), limit_(new QDoubleSpinBox),
      cuts_(new TextTableView("length cuts", tr("Audio lost to the limit"))), saving_(makeLabel({}, "length saving")) {
    slider_->setObjectName("length slider");
    slider_->setAccessibleName(tr("Length limit"));
    slider_->setRange(0, sliderSteps);
    limit_->setObjectName("length limit");
    limit_->setAccessibleName(tr("Length limit in seconds"));
    limit_->setLocale(QLocale::c());
    limit_->setSuffix(" s");
    limit_->setRange(0.03, longestClipHours * 3600);
    limit_->setSingleStep(0.5);
    limit_->setKeyboardTracking(false);
    buttons_ = {makeButton(tr("Show longer"), "list longer",
                           [this, onPick] { onPick(QString("seconds > %1").arg(limit_->value(), 0, 'g', 8)); }),
                makeButton(tr("Crop them"), "crop longer",
                           [this] { workbench_.set("data.max_clip_seconds", limit_->value()); }),
                makeButton(tr("Filter them out"), "drop longer", [this] {
                    workbench_.apply(droppingLongerThan(limit_->value(), workbench_.experiment().data));
                })};
    buttons_[1]->setToolTip(
        plainToolTip(tr("A longer clip trains on a random crop, and is scored whole, in windows.")));

    auto* top = new QHBoxLayout;
    top->addWidget(new QLabel(tr("Limit")));
    top->addWidget(slider_, 1);
    top->addWidget(limit_);
    std::ranges::for_each(buttons_, [&](QPushButton* button) { top->addWidget(button); });
    auto* bottom = new QHBoxLayout;
    saving_->setAlignment(Qt::AlignTop);
    bottom->addWidget(cuts_, 5);
    bottom->addWidget(saving_, 3);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.3), 0, 0);
    layout->addLayout(top);
    layout->addLayout(bottom, 1);

    connect(slider_, &QSlider::valueChanged, this, [this](int position) {
        const QSignalBlocker quiet(limit_);
        moved_ = true;
        limit_->setValue(secondsAt(position));
        refresh();
    });
    connect(limit_, &QDoubleSpinBox::valueChanged, this, [this] {
        moved_ = true;
        setView(view_);
    });
    for (const auto signal : {&Workbench::experimentChanged, &Workbench::modelChanged}) {
        connect(&workbench, signal, this, &LengthTab::refresh);
    }
    connect(&task_, &BackgroundTask::changed, this, [this] {
        if (!task_.problem().isEmpty()) {
            saving_->setText(task_.problem());
        }
    });
}

void LengthTab::setView(std::shared_ptr<const DataView> view) {
    moved_ = moved_ && view && view_ && view->dataset.metadata == view_->dataset.metadata;
    view_ = std::move(view);
    const QSignalBlocker quietSlider(slider_);
    const QSignalBlocker quietLimit(limit_);
    if (view_ && view_->summary.longest > 0) {
        if (!moved_) {
            limit_->setValue(workbench_.experiment().data.maxClipSeconds.value_or(secondsAt(sliderSteps)));
        }
        int position = 0;
        while (position < sliderSteps && secondsAt(position) < limit_->value()) {
            ++position;
        }
        slider_->setValue(position);
    }
    refresh();
}

double LengthTab::secondsAt(int position) const {
    const DatasetSummary& summary = view_->summary;
    const double exact = summary.shortest * std::pow(summary.longest / summary.shortest, 1.0 * position / sliderSteps);
    const double unit = exact < 1 ? 0.01 : (exact < 20 ? 0.1 : 1);
    return std::ceil(exact / unit) * unit;
}

void LengthTab::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    refresh();
}

void LengthTab::refresh() {
    const bool known = view_ && view_->depth != Depth::Unread && view_->summary.longest > 0;
    setEnabled(known);
    if (!known || !isVisible()) {
        task_.cancel();
        cuts_->setTable({});
        saving_->setText(tr("The lengths of the clips are not read yet."));
        return;
    }
    const auto cuts = view_->lengths.cutsAt(limit_->value());
    cuts_->setTable(lengthCutTable(cuts));
    std::ranges::for_each(buttons_, [&](QPushButton* button) { button->setEnabled(cuts.front().longer > 0); });
    task_.start({}, [this, longest = view_->summary.longest, limit = limit_->value(),
                     names = describeLongest(view_->summary, view_->dataset.clips),
                     experiment = withoutData(workbench_.experiment()),
                     spec = workbench_.modelSpec().value_or(baseModelSpec())](const Monitor& monitor) {
        monitor.check();
        const std::string text = names + "\n" +
                                 describeSaving(costOfLength(longest, experiment, spec),
                                                costOfLength(std::min(limit, longest), experiment, spec), experiment);
        return [this, text] {
            saving_->setText(qt(text) + "\n" +
                             tr("Headroom takes long clips one at a time, so you may not need a limit: the Memory page "
                                "says whether the job fits."));
        };
    });
}

} // namespace headroom
