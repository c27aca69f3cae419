#include "ui/memory/forecast_view.h"

#include "base/units.h"
#include "memory/planner/forecast_wording.h"
#include "memory/planner/parallel_wording.h"
#include "ui/charts/waterfall_chart.h"
#include "ui/common/text_table_view.h"

#include <QBoxLayout>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>
#include <QTableWidget>

namespace headroom {
namespace {

void fitHeightToRows(QTableWidget& table) {
    const int header = table.horizontalHeader()->isHidden() ? 0 : table.horizontalHeader()->sizeHint().height();
    table.setFixedHeight(header + table.verticalHeader()->length() + 2 * table.frameWidth());
}

} // namespace

ForecastView::ForecastView(std::function<void(const Option&)> apply)
    : apply_(std::move(apply)), verdict_(makeHeading({})), plan_(makeLabel({}, "plan")),
      parallelPlan_(makeLabel({}, "parallel plan")),
      ranks_(new TextTableView("rank plans", tr("The plan of each rank"), true)),
      notes_(makeLabel({}, "forecast notes")), chart_(new WaterfallChart("waterfall")),
      parts_(makeReadOnlyTable("parts")), plans_(new TextTableView("plans", tr("The plan and its fallbacks"), true)),
      optionsHeading_(makeHeading({})), options_(makeReadOnlyTable("options")), together_(makeLabel()) {
    verdict_->setObjectName("verdict");
    notes_->setAlignment(Qt::AlignTop);
    parts_->setAccessibleName(tr("Peak memory breakdown"));
    parts_->setFixedWidth(textLines(this, 25));
    options_->setAccessibleName(tr("Options that change results"));
    options_->setColumnCount(3);
    options_->horizontalHeader()->hide();
    options_->horizontalHeader()->setSectionResizeMode(2, QHeaderView::ResizeToContents);
    options_->verticalHeader()->hide();
    options_->verticalHeader()->setDefaultSectionSize(textLines(this, 1.8));
    options_->setSelectionMode(QAbstractItemView::NoSelection);

    auto* details = new QHBoxLayout;
    details->addWidget(parts_, 0, Qt::AlignTop);
    details->addWidget(notes_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(verdict_);
    layout->addWidget(plan_);
    layout->addWidget(parallelPlan_);
    layout->addWidget(ranks_);
    layout->addWidget(chart_, 1);
    layout->addLayout(details);
    layout->addWidget(optionsHeading_);
    layout->addWidget(options_);
    layout->addWidget(together_);
    layout->addWidget(plans_);
}

void ForecastView::showForecast(const Forecast& forecast, const std::optional<Profile>& measured, bool isTimed) {
    verdict_->setText(qt(describeVerdict(forecast)));
    setTextInk(verdict_, forecast.fits ? Ink::Green : Ink::Red);
    const QString first =
        forecast.fits ? tr("Plan: %1.").arg(qt(describePlan(forecast.plan))) : qt(describeShortfall(forecast));
    const std::string estimate = isTimed ? "" : describeEstimatedTime(forecast);
    plan_->setText(first + " " + qt(describeMachine(forecast) + (estimate.empty() ? "" : " " + estimate)));
    notes_->setText(qt(describePlainScript(forecast) + "\n\n" + describeTransformers(forecast) + "\n\n" +
                       describeHostAndDisk(forecast)));
    const std::optional<ParallelPlan>& parallelPlan = forecast.parallelPlan;
    setTextOrHide(parallelPlan_,
                  parallelPlan ? qt(describeParallelPlan(*parallelPlan) + " " + describeRecommendation(*parallelPlan))
                               : QString());
    ranks_->setTable(parallelPlan ? withRemarks(rankTable(*parallelPlan), "Plan") : TextTable());
    ranks_->setVisible(parallelPlan.has_value());
    if (parallelPlan) {
        ranks_->horizontalHeader()->setSectionResizeMode(0, QHeaderView::ResizeToContents);
        ranks_->horizontalHeader()->setStretchLastSection(true);
    }
    plans_->setTable(plansTable(forecast));
    plans_->setVisible(forecast.fits);
    fillChart(forecast);
    fillParts(forecast, measured);
    fillOptions(forecast);
}

int ForecastView::heightForWidth(int width) const {
    return layout()->minimumHeightForWidth(width);
}

void ForecastView::fillChart(const Forecast& forecast) {
    std::int64_t level = forecast.plain.bytes();
    std::vector<WaterfallChart::Bar> bars{{tr("Plain PyTorch script"), 0, level, qt(formatBytes(level)), Ink::Grey}};
    for (const Remedy& remedy : forecast.remedies) {
        QString label = remedy.savesBytes > 0 ? "−" + qt(formatBytes(remedy.savesBytes)) : tr("no saving");
        if (!remedy.applied) {
            label = forecast.plan.kernels.padded ? tr("not used") : tr("not needed");
            label += remedy.wouldSaveBytes > 0 ? tr("; would save %1").arg(qt(formatBytes(remedy.wouldSaveBytes))) : "";
        }
        bars.push_back({qt(remedy.title), level - remedy.savesBytes, level, label});
        level -= remedy.savesBytes;
    }
    const std::int64_t peak = forecast.peak().bytes();
    bars.push_back({tr("With this plan"), 0, peak, qt(formatBytes(peak)), forecast.fits ? Ink::Green : Ink::Red});
    chart_->setBars(tr("Peak memory: what each technique saves with the same results (budget %1)")
                        .arg(qt(formatBytes(forecast.device.budgetBytes))),
                    bars, forecast.device.budgetBytes);
}

void ForecastView::fillParts(const Forecast& forecast, const std::optional<Profile>& measured) {
    std::vector<std::pair<QString, Parts>> columns{{tr("Training"), forecast.training.parts}};
    if (forecast.evaluation.clips > 0) {
        columns.emplace_back(tr("Evaluation"), forecast.evaluation.parts);
    }
    if (measured && !measured->error) {
        columns.emplace_back(tr("Measured"), measured->parts);
    }
    parts_->setColumnCount(static_cast<int>(columns.size()));
    for (int column = 0; const auto& [title, parts] : columns) {
        auto rows = namedParts(parts);
        rows.emplace_back("Peak", parts.total());
        parts_->setRowCount(static_cast<int>(rows.size()));
        parts_->setHorizontalHeaderItem(column, new QTableWidgetItem(title));
        for (int row = 0; const auto& [name, bytes] : rows) {
            parts_->setVerticalHeaderItem(row, new QTableWidgetItem(qt(name)));
            parts_->setItem(row++, column, makeNumberCell(qt(formatBytes(bytes))));
        }
        ++column;
    }
    fitHeightToRows(*parts_);
}

void ForecastView::fillOptions(const Forecast& forecast) {
    optionsHeading_->setText(qt(describeSmallest(forecast)) +
                             (forecast.options.empty() ? "" : tr(" These lower it, but change results:")));
    options_->setVisible(!forecast.options.empty());
    options_->setRowCount(static_cast<int>(forecast.options.size()));
    for (int row = 0; const Option& option : forecast.options) {
        options_->setItem(row, 0, new QTableWidgetItem(qt(option.title)));
        options_->setItem(row, 1, new QTableWidgetItem(qt(describeSaving(option, forecast.device))));
        // Applying an option replaces this button, so it waits until the click is over.
        const auto take = [this, option] {
            QMetaObject::invokeMethod(
                this, [this, option] { apply_(option); }, Qt::QueuedConnection);
        };
        options_->setCellWidget(row++, 2, makeButton(tr("Apply"), qt("apply " + option.name), take));
    }
    fitHeightToRows(*options_);
    setTextOrHide(together_, qt(describeAllOptions(forecast)));
}

} // namespace headroom
