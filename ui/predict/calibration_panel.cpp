#include "ui/predict/calibration_panel.h"

#include "ui/charts/live_plot.h"
#include "ui/common/card.h"

namespace headroom {

CalibrationPanel::CalibrationPanel()
    : chart_(new LivePlot("reliability", tr("Right answers, %"))),
      ideal_(chart_->addSeries({}, Ink::Grey, LivePlot::Style::Dashed)),
      before_(chart_->addSeries(tr("uncalibrated"), Ink::Orange, LivePlot::Style::Crosses)),
      after_(chart_->addSeries(tr("calibrated"), Ink::Blue, LivePlot::Style::Points)), threshold_(new QSpinBox),
      effect_(makeLabel({}, "unsure effect")), summary_(makeCaption({}, "calibration")) {
    chart_->xAxis->setLabel(tr("confidence, %"));
    chart_->setToolTip(plainToolTip(tr("The reliability chart. On the dashed line, answers are right as often as "
                                       "their confidence says. Click to set the threshold.")));
    chart_->setAlwaysFromZero();
    chart_->putLegendBelowTitle();
    chart_->setMinimumHeight(textLines(this, 11));
    threshold_->setObjectName("unsure below");
    threshold_->setRange(0, 100);
    threshold_->setSuffix("%");
    threshold_->setValue(static_cast<int>(std::lround(100 * usualUnsureBelow)));
    auto* form = new QFormLayout;
    form->addRow(tr("Unsure below"), threshold_);
    threshold_->setAccessibleName(tr("Unsure below"));
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(form);
    layout->addWidget(effect_);
    layout->addWidget(chart_, 100);
    layout->addWidget(summary_);
    layout->addStretch(1);

    connect(threshold_, &QSpinBox::valueChanged, this, &CalibrationPanel::thresholdChanged);
    connect(threshold_, &QSpinBox::valueChanged, this, &CalibrationPanel::refresh);
    connect(chart_, &LivePlot::picked, this, [this](double key) { threshold_->setValue(qRound(key)); });
    connect(&reading_, &BackgroundTask::changed, this, &CalibrationPanel::refresh);
    refresh();
}

double CalibrationPanel::unsureBelow() const {
    return threshold_->value() / 100.0;
}

void CalibrationPanel::showModel(const std::string& source, const std::string& head,
                                 std::optional<double> temperature) {
    temperature_ = temperature;
    calibration_.reset();
    reading_.start({}, [this, source, head](const Monitor&) {
        return [this, calibration = calibrationOf(source, head)] { calibration_ = calibration; };
    });
}

void CalibrationPanel::refresh() {
    chart_->setVisible(calibration_.has_value());
    setTextOrHide(effect_, calibration_ ? qt(describeUnsure(*calibration_, unsureBelow())) : QString());
    if (!calibration_) {
        summary_->setText(
            reading_.isBusy() ? QString()
            : temperature_ ? tr("Probabilities are calibrated, at a temperature of %1.").arg(*temperature_, 0, 'f', 2)
                           : tr("These are the model's own probabilities. Calibration needs a run with at least %1 "
                                "validation clips.")
                                 .arg(leastCalibrationClips));
        return;
    }
    summary_->setText(qt(describeCalibration(*calibration_)));
    chart_->clearSeries();
    ideal_->setData({0, 100}, {0, 100});
    for (const auto& [graph, decisions] : {std::pair{before_, &calibration_->before}, {after_, &calibration_->after}}) {
        for (const ReliabilityBin& bin : reliabilityOf(*decisions)) {
            graph->addData(100 * bin.confidence, 100 * bin.accuracy);
        }
    }
    chart_->setWholeRange(102);
    chart_->setCursorAt(threshold_->value());
    chart_->redraw();
}

} // namespace headroom
