#include "ui/memory/forecast_page.h"

#include "base/units.h"
#include "ui/common/widgets.h"
#include "ui/forms/key_form.h"
#include "ui/memory/forecast_view.h"
#include "ui/state/forecaster.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollArea>

namespace headroom {

ForecastPage::ForecastPage(Workbench& workbench, Forecaster& forecaster, const RunController& run)
    : workbench_(workbench), forecaster_(forecaster),
      view_(new ForecastView([&workbench](const Option& option) { workbench.set(option.key, option.value); })),
      scroller_(new QScrollArea), absence_(makeLabel({}, "no forecast")),
      trial_(makeButton(tr("Measure training time"), "trial", [this] { forecaster_.startTrial(); })),
      profile_(makeButton(tr("Profile the worst batch"), "profile", [this] { forecaster_.startProfile(); })),
      cancel_(makeButton(tr("Cancel"), "cancel measuring", [this] { forecaster_.cancelMeasuring(); })),
      measured_(makeLabel({}, "measured")) {
    scroller_->setWidget(view_);
    scroller_->setWidgetResizable(true);
    scroller_->setFrameShape(QFrame::NoFrame);
    absence_->setAlignment(Qt::AlignCenter);
    auto* layout = new QHBoxLayout(this);
    layout->addWidget(makeSidePanel(makeForm(workbench)));
    layout->addWidget(scroller_, 1);
    layout->addWidget(absence_, 1);

    connect(&forecaster, &Forecaster::changed, this, &ForecastPage::refresh);
    connect(&forecaster.measuring(), &BackgroundTask::progressed, this, &ForecastPage::refreshMeasuring);
    connect(&run, &RunController::updated, this, &ForecastPage::refreshMeasuring);
    refresh();
}

QWidget* ForecastPage::makeForm(Workbench& workbench) {
    auto* form = new KeyForm(workbench);
    form->addHeading(tr("Does not change results"));
    form->addSection("memory");
    form->addHeading(tr("Changes results"));
    form->addKeys({"train.batch", "train.precision", "data.max_clip_seconds"});
    form->addHeading(tr("What if (forecast only)"));
    addSuppositions(*form, workbench);
    form->addHeading(tr("Measure on this machine"));
    for (QWidget* widget : std::initializer_list<QWidget*>{trial_, profile_, cancel_, measured_}) {
        form->addWidget(widget);
    }
    return form;
}

void ForecastPage::addSuppositions(KeyForm& form, const Workbench& workbench) {
    auto* gpu = new ChoiceBox;
    gpu->setObjectName("gpu");
    gpu->setEditable(true);
    gpu->setInsertPolicy(QComboBox::NoInsert);
    gpu->addItem(tr("This machine"));
    for (const Gpu& preset : presetGpus()) {
        gpu->addItem(qt(preset.name));
    }
    connect(&workbench.serverChoice(), &ServerChoice::chosen, gpu, [gpu, &workbench] {
        gpu->setItemText(0, workbench.server() ? workbench.serverChoice().host() : tr("This machine"));
    });
    gpu->setMaxVisibleItems(gpu->count());
    const auto choose = [this, gpu] {
        forecaster_.setGpu(gpu->currentText() == gpu->itemText(0) ? QString() : gpu->currentText());
    };
    connect(gpu, &QComboBox::activated, this, choose);
    connect(gpu->lineEdit(), &QLineEdit::editingFinished, this, choose);
    form.addField(tr("GPU"), tr("Choose a GPU, or type a size such as 20GiB."), gpu);

    auto* lengths = new QLineEdit;
    lengths->setObjectName("stated clips");
    lengths->setPlaceholderText(tr("such as 32 clips of 25 s"));
    connect(lengths, &QLineEdit::editingFinished, this,
            [this, lengths] { forecaster_.setStatedClips(lengths->text()); });
    connect(&workbench, &Workbench::subjectChanged, lengths, &QLineEdit::clear);
    form.addField(tr("Clip lengths"), tr("Used instead of the dataset's lengths, as in: 30 x 5 s, 2 x 1 min"), lengths);
}

void ForecastPage::refresh() {
    const Forecast* forecast = forecaster_.forecast();
    scroller_->setVisible(forecast != nullptr);
    absence_->setVisible(forecast == nullptr);
    absence_->setText(forecaster_.whyNone());
    if (forecast != nullptr && !forecaster_.isBusy()) {
        view_->showForecast(*forecast, forecaster_.profile(), forecaster_.expectedTime().has_value());
    }
    refreshMeasuring();
}

void ForecastPage::refreshMeasuring() {
    const BackgroundTask& task = forecaster_.measuring();
    trial_->setEnabled(forecaster_.canTime());
    profile_->setEnabled(forecaster_.canProfile());
    cancel_->setVisible(task.isBusy());
    QStringList lines{task.activity(), task.problem()};
    if (const Forecast* forecast = forecaster_.forecast(); forecast != nullptr && forecast->parallelPlan) {
        lines << tr("These measure one device. Tick only one to use them.");
    }
    if (workbench_.server()) {
        lines << tr("These measure this machine, and runs start on %1.").arg(workbench_.serverChoice().host());
    }
    if (const auto& time = forecaster_.expectedTime()) {
        lines << qt(describeExpectedTime(*time));
    }
    if (const auto& profile = forecaster_.profile()) {
        lines << qt(describeMeasuredPeak(*profile));
        for (const PhaseTotals& phase : profile->phases) {
            lines << tr("%1: %2, %3")
                         .arg(qt(phaseName(phase.phase)), qt(formatBytes(phase.peakBytes)),
                              qt(formatDuration(phase.seconds)));
        }
    }
    lines.removeAll(QString());
    measured_->setText(lines.join('\n'));
}

} // namespace headroom
