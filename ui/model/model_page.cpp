#include "ui/model/model_page.h"

#include "base/units.h"
#include "jobs/worker_process.h"
#include "runs/output.h"
#include "tasks/job.h"
#include "ui/common/widgets.h"
#include "ui/forms/heads_form.h"
#include "ui/forms/key_form.h"
#include "ui/model/known_models_dialog.h"
#include "ui/model/layer_picker.h"
#include "ui/model/probe_panel.h"
#include "ui/state/forecaster.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLabel>
#include <QPushButton>
#include <QScrollArea>

namespace headroom {
namespace {

QString describeModel(const ModelPlan& plan) {
    const ModelSpec& spec = plan.spec;
    const std::int64_t trained = plan.weightCount(true);
    const std::int64_t frozen = plan.weightCount(false);
    return QObject::tr("%8 with %1 %2 layers of width %3, for %4 Hz audio. %5 parameters are trainable and %6 frozen. "
                       "With gradients and optimizer state they take %7, before activations.")
        .arg(spec.layers)
        .arg(spec.conformer ? "conformer" : (spec.preNorm ? "pre-norm" : "post-norm"))
        .arg(spec.hidden)
        .arg(spec.sampleRate)
        .arg(qt(formatCount(trained)), qt(formatCount(frozen)),
             qt(formatBytes(stateBytes(trained, true) + stateBytes(frozen, false))), qt(spec.family.title));
}

} // namespace

ModelPage::ModelPage(Workbench& workbench, const Forecaster& forecaster, const RunController& run)
    : workbench_(workbench), forecaster_(forecaster), run_(run), status_(makeLabel({}, "model status")),
      problem_(makeProblemLabel("model problem")), hint_(makeLabel()), picker_(new LayerPicker),
      probe_(new ProbePanel(workbench, run)),
      exportButton_(makeButton({}, "export features",
                               [this] {
                                   if (export_.isBusy()) {
                                       export_.cancel();
                                       return;
                                   }
                                   exportFeatures(QFileDialog::getSaveFileName(this, tr("Export features"),
                                                                               "features.safetensors",
                                                                               tr("Tensors (*.safetensors)")));
                               })),
      exportStatus_(makeLabel({}, "export status")) {
    auto* right = new QVBoxLayout;
    right->addWidget(status_);
    right->addWidget(problem_);
    right->addWidget(picker_, 1);
    right->addWidget(probe_);
    right->addWidget(hint_);
    auto* layout = new QHBoxLayout(this);
    layout->addWidget(makeSidePanel(makeForm()));
    layout->addLayout(right, 1);

    connect(picker_, &LayerPicker::picked, this, [this](const Selection& selection) {
        const ModelSpec spec = workbench_.modelSpec().value();
        workbench_.set("model.freeze", freezeWords(selection, spec));
        workbench_.set("model.taps", tapWords(selection, spec));
    });
    for (const auto signal : {&Workbench::experimentChanged, &Workbench::dataChanged, &Workbench::modelChanged}) {
        connect(&workbench, signal, this, &ModelPage::refresh);
    }
    connect(&forecaster, &Forecaster::changed, this, [this] {
        if (!forecaster_.isBusy()) {
            refresh();
        }
    });
    connect(probe_, &ProbePanel::changed, this, &ModelPage::refresh);
    connect(&workbench.modelTask(), &BackgroundTask::progressed, this, &ModelPage::refresh);
    connect(&export_, &BackgroundTask::changed, this, &ModelPage::refreshExport);
    connect(&export_, &BackgroundTask::progressed, this, &ModelPage::refreshExport);
    connect(&run, &RunController::updated, this, &ModelPage::refreshExport);
    connect(&run, &RunController::needsDevice, this, [this] {
        if (export_.isBusy()) {
            exported_ = tr("The export was cancelled, as a run needs the device.");
            export_.cancel();
        }
    });
    refresh();
}

QWidget* ModelPage::makeForm() {
    auto* form = new KeyForm(workbench_);
    form->addHeading(tr("Encoder"));
    form->addWidget(makeButton(tr("Choose a well-known model…"), "choose model",
                               [this] { (new KnownModelsDialog(workbench_, forecaster_.gpu(), this))->open(); }));
    form->addWidget(makeButton(tr("Open a model or run folder…"), "open model", [this] {
        const QString folder = QFileDialog::getExistingDirectory(this, tr("Open a model's folder"));
        if (!folder.isEmpty()) {
            workbench_.set("model.source", folder.toStdString());
        }
    }));
    const std::vector<std::string> blocks{"model.source",       "model.language",      "model.pad_to_window",
                                          "model.freeze",       "model.taps",          "model.adapters",
                                          "model.lora",         "model.lora_rank",     "model.lora_alpha",
                                          "model.lora_targets", "model.output_adapter"};
    form->addKeys(blocks);
    form->addHeading(tr("Task and head"));
    form->addSection("task");
    form->addWidget(new HeadsForm(workbench_));
    form->addHeading(tr("Regularisation"));
    form->addSection("model", blocks);
    form->addHeading(tr("Features"));
    form->addWidget(exportButton_);
    form->addWidget(exportStatus_);
    return form;
}

void ModelPage::exportFeatures(const QString& file) {
    if (file.isEmpty() || !workbench_.data()) {
        return;
    }
    exported_.clear();
    export_.start(tr("Starting…"), workbench_.withDataHere([this, file, settings = workbench_.experiment()](
                                                               const Monitor& monitor) {
        const Output output(pathOf(file), OutputKind::Features, Output::confirmed);
        const FeatureFile written = output.write([&](const fs::path& path) {
            return runJob(FeaturesRequest{settings, {}, path}, monitor);
        });
        QString text =
            tr("Wrote %1 clips to %2. Its metadata lists them in order.").arg(written.clips.size()).arg(file);
        for (const Notice& notice : written.notices) {
            text += ' ' + qt(notice.message);
        }
        return [this, text] { exported_ = text; };
    }));
}

void ModelPage::refresh() {
    refreshExport();
    const auto& spec = workbench_.modelSpec();
    const Experiment& experiment = workbench_.experiment();
    QString problem = workbench_.modelTask().problem();
    if (!spec) {
        picker_->setRowCount(0);
        hint_->clear();
        status_->setText(experiment.model.source.empty() ? tr("Choose a model on the left to see its layers.")
                                                         : workbench_.modelTask().activity());
        setTextOrHide(problem_, problem);
        return;
    }
    // When the settings name a layer that this model lacks, the picker starts from the defaults, and a click mends
    // them.
    const ModelSpec own = withOverrides(*spec, experiment.model, experiment.task);
    Selection selection = selectBlocks({.taps = {std::to_string(own.layers)}}, own);
    if (const auto view = workbench_.data(); view && problem.isEmpty()) {
        problem = qt(view->taskRefusal);
    }
    std::optional<ModelPlan> withEveryHead;
    try {
        selection = selectBlocks(experiment.model, own);
        withEveryHead = planModel(experiment, own, workbench_.likelyLabels());
    } catch (const Error& error) {
        problem = qt(error.what());
    }
    ModelPlan plan = planEncoder(own, selection);
    addHead(plan, experiment.task, workbench_.likelyLabels());
    plan = withEveryHead.value_or(plan);
    picker_->setModelShape(plan);
    picker_->setForecast(forecaster_.forecast());
    picker_->setProbe(probe_->probe(), probe_->costs());
    status_->setText((describeModel(plan) + ' ' + qt(describeUnusedHead(own, experiment.task))).trimmed());
    hint_->setText(tr("Audio enters at the bottom. A tapped layer feeds the head: click to tap one, or Ctrl+click for "
                      "a weighted sum of several."));
    setTextOrHide(problem_, problem);
}

void ModelPage::refreshExport() {
    exportButton_->setText(export_.isBusy() ? tr("Cancel") : tr("Export hidden states…"));
    exportButton_->setEnabled(export_.isBusy() || (workbench_.data() && workbench_.modelSpec() && !run_.usesDevice()));
    exportStatus_->setText(export_.activity() + export_.problem() + exported_);
}

} // namespace headroom
