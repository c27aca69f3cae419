#include "ui/results/corpus_panel.h"

#include "base/paths.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"

#include <QCheckBox>
#include <QFileDialog>
#include <QGridLayout>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace headroom {
namespace {

template <typename Control>
Control* namedControl(Control* control, const char* name, const QString& title, const QString& help) {
    control->setObjectName(name);
    control->setAccessibleName(title);
    control->setToolTip(plainToolTip(help));
    return control;
}

} // namespace

CorpusPanel::CorpusPanel(const std::function<void()>& score)
    : Card(QPalette::Window),
      source_(namedControl(new QLineEdit, "other corpus", tr("Corpus"),
                           tr("A table, a folder, a glob, or an experiment whose data settings apply."))),
      columnTitle_(new QLabel(tr("Column"))), column_(namedControl(new QLineEdit, "other column", tr("Column"),
                                                                   tr("The corpus's column of labels or targets."))),
      mapTitle_(new QLabel(tr("Label map"))),
      labelMap_(namedControl(new QLineEdit, "label map", tr("Label map"),
                             tr("The model's name for each of the corpus's that differs."))),
      onlyItsClasses_(namedControl(new QCheckBox(tr("Only the corpus's classes")), "only its classes",
                                   tr("Only the corpus's classes"),
                                   tr("The model chooses among the classes that the corpus has, and no others."))),
      withTrained_(namedControl(new QCheckBox(tr("Include training clips")), "include trained",
                                tr("Include training clips"), tr("Also scores the clips that the run trained on."))),
      score_(makeButton(tr("Score"), "evaluate", score)) {
    column_->setPlaceholderText(tr("guessed"));
    auto* corpus = new QHBoxLayout;
    corpus->addWidget(source_, 4);
    corpus->addWidget(makeButton(tr("Table…"), "other table",
                                 [this] { choose(QFileDialog::getOpenFileName(this, tr("Score a table of clips"))); }));
    corpus->addWidget(makeButton(tr("Folder…"), "other folder", [this] {
        choose(QFileDialog::getExistingDirectory(this, tr("Score a folder of audio")));
    }));
    corpus->addWidget(columnTitle_);
    corpus->addWidget(column_, 1);
    auto* options = new QHBoxLayout;
    options->addWidget(labelMap_, 1);
    options->addStretch();
    options->addWidget(onlyItsClasses_);
    options->addWidget(withTrained_);
    options->addWidget(score_);
    auto* layout = new QGridLayout(this);
    layout->addWidget(new QLabel(tr("Corpus")), 0, 0);
    layout->addLayout(corpus, 0, 1);
    layout->addWidget(mapTitle_, 1, 0);
    layout->addLayout(options, 1, 1);

    connect(source_, &QLineEdit::textChanged, this, &CorpusPanel::refresh);
    connect(source_, &QLineEdit::returnPressed, score_, &QPushButton::click);
}

void CorpusPanel::choose(const QString& path) {
    if (!path.isEmpty()) {
        source_->setText(path);
        score_->click();
    }
}

void CorpusPanel::setTask(const TaskSettings& task, bool isFurther) {
    classifies_ = task.answer() == Answer::Class;
    onlyItsClasses_->setVisible(classifies_);
    mapTitle_->setVisible(task.pools());
    labelMap_->setVisible(task.pools());
    columnTitle_->setHidden(isFurther);
    column_->setHidden(isFurther);
    labelMap_->setPlaceholderText(
        task.answer() == Answer::Numbers
            ? tr("its column = the model's output, such as: act=arousal")
            : tr("its class = the model's, or empty to skip it, such as: angry=anger, calm="));
}

void CorpusPanel::setReady(bool isIdle, bool hasOpenData) {
    isIdle_ = isIdle;
    hasOpenData_ = hasOpenData;
    refresh();
}

void CorpusPanel::refresh() {
    source_->setPlaceholderText(hasOpenData_ ? tr("the dataset on the Data page") : tr("a table or a folder"));
    score_->setEnabled(isIdle_ && (hasOpenData_ || !source_->text().trimmed().isEmpty()));
}

std::function<void(EvaluateRequest&)> CorpusPanel::choices() const {
    const auto textOf = [](const QLineEdit* line) {
        return line->isHidden() ? std::string() : line->text().trimmed().toStdString();
    };
    return [source = textOf(source_), column = textOf(column_), map = textOf(labelMap_), classifies = classifies_,
            onlyItsClasses = onlyItsClasses_->isChecked(),
            withTrained = withTrained_->isChecked()](EvaluateRequest& request) {
        Experiment& settings = request.settings;
        if (!source.empty()) {
            const fs::path path = resolvePath(source);
            Experiment other;
            other.data.sources = {path};
            if (isExperimentFile(path)) {
                other = loadExperiment(path);
            }
            settings.data = other.data;
            settings.task = other.task;
            settings.heads = other.heads;
        }
        if (!column.empty()) {
            setKey(settings, classifies ? "data.label" : "task.targets", column);
        }
        request.labelMap = parseLabelMap({map});
        request.onlyDataClasses = classifies && onlyItsClasses;
        request.withTrained = withTrained;
    };
}

} // namespace headroom
