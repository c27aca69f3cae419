#include "ui/predict/predict_form.h"

#include "ui/common/widgets.h"
#include "ui/forms/key_form.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QDoubleSpinBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

namespace headroom {

PredictForm::PredictForm()
    : model_(new QLineEdit), cut_(new ChoiceBox), every_(new QDoubleSpinBox), context_(new QDoubleSpinBox),
      skipsSilence_(new QCheckBox(tr("Skip silence"))) {
    model_->setObjectName("predict model");
    model_->setToolTip(plainToolTip(tr("A run, one of its checkpoints, an export, or a name on huggingface.co.")));
    model_->setClearButtonEnabled(true);
    cut_->setObjectName("predict cut");
    cut_->addItems({tr("Over time, if longer than 30 s"), tr("One for each clip"), tr("One for each utterance"),
                    tr("One for each window")});
    every_->setObjectName("predict every");
    every_->setAccessibleName(tr("Length of a window"));
    every_->setRange(TimelineOptions::shortestWindowSeconds, 3600);
    every_->setValue(2);
    every_->setSuffix(" s");
    every_->hide();
    context_->setObjectName("predict context");
    context_->setAccessibleName(tr("Context"));
    context_->setToolTip(plainToolTip(tr("What the model hears around a shorter window. By default, that is as long as "
                                         "the run's median training clip.")));
    context_->setRange(0, 30);
    context_->setSpecialValueText(tr("usual context"));
    context_->setSuffix(tr(" s of context"));
    context_->hide();
    skipsSilence_->setObjectName("skip silence");
    skipsSilence_->setChecked(true);
    auto* row = new QHBoxLayout(this);
    row->setContentsMargins({});
    const auto addField = [row](const QString& title, QWidget* editor, int stretch) {
        auto* label = new QLabel(title);
        label->setBuddy(editor);
        editor->setAccessibleName(title);
        row->addWidget(label);
        row->addWidget(editor, stretch);
    };
    addField(tr("Model"), model_, 1);
    row->addWidget(makeButton(tr("Choose…"), "choose predict model", [this] {
        if (const QString folder = QFileDialog::getExistingDirectory(this, tr("A run or a model")); !folder.isEmpty()) {
            setModel(folder);
        }
    }));
    row->addSpacing(textLines(this, 1));
    addField(tr("Answers"), cut_, 0);
    row->addWidget(every_);
    row->addWidget(context_);
    row->addWidget(skipsSilence_);

    connect(model_, &QLineEdit::textChanged, this, &PredictForm::changed);
    connect(cut_, &QComboBox::currentIndexChanged, this, [this](int cut) {
        every_->setVisible(cut == Windows);
        context_->setVisible(cut == Windows);
        skipsSilence_->setEnabled(cut != Never);
    });
    setOpenRun({});
}

void PredictForm::setOpenRun(const QString& folder) {
    openRun_ = folder;
    model_->setPlaceholderText(folder.isEmpty() ? tr("Train or open a run, or name a model")
                                                : tr("The open run, %1").arg(QFileInfo(folder).fileName()));
}

void PredictForm::setModel(const QString& source) {
    model_->setText(source);
}

std::string PredictForm::model() const {
    return (model_->text().trimmed().isEmpty() ? openRun_ : model_->text().trimmed()).toStdString();
}

TimelineOptions PredictForm::timeline() const {
    constexpr double longSeconds = 30;
    const int cut = cut_->currentIndex();
    return {.fromSeconds = cut == Never ? HUGE_VAL : (cut == LongOnes ? longSeconds : 0),
            .everySeconds = cut == Windows ? every_->value() : 0,
            .keepsSilence = !skipsSilence_->isChecked(),
            .contextSeconds =
                cut == Windows && context_->value() > 0 ? std::optional(context_->value()) : std::nullopt};
}

} // namespace headroom
