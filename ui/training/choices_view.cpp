#include "ui/training/choices_view.h"

#include "experiment/keys.h"
#include "experiment/values.h"
#include "runs/run_folder.h"
#include "runs/stored_model.h"
#include "ui/common/card.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QLabel>

#include <utility>

namespace headroom {

ChoicesView::ChoicesView(const Workbench& workbench, const RunController& run)
    : heading_(makeHeading({})), list_(makeLabel({}, "choices")) {
    list_->setTextFormat(Qt::RichText);
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(heading_);
    layout->addWidget(list_);
    const auto showNext = [this, &workbench] {
        setChoices(tr("Chosen for you, unless you set them"), workbench.choices());
    };
    connect(&workbench, &Workbench::experimentChanged, this, showNext);
    connect(&workbench, &Workbench::modelChanged, this, showNext);
    connect(&run, &RunController::rewound, this, [this] { showsRun_ = false; });
    connect(&run, &RunController::updated, this, [this, &run] {
        if (run.history().start && !std::exchange(showsRun_, true)) {
            setChoices(tr("Chosen for this run"), choicesOf(RunFolder(run.folder())));
        }
    });
    showNext();
}

void ChoicesView::setChoices(const QString& heading, const Choices& choices) {
    QString text;
    for (const Choice& choice : choices) {
        const auto key = std::ranges::find(experimentKeys(), choice.key, &Key::name);
        const std::string value =
            choice.value.is_string() ? choice.value.get<std::string>() : values::literal(choice.value);
        text += QString(R"(<p style="margin: 0 0 4px 0">%1%2 <span style="color: %3">%4</span></p>)")
                    .arg(qt(key == experimentKeys().end() ? choice.key : key->title).toHtmlEscaped(),
                         choice.value.is_null() ? ":" : ": <b>" + qt(value).toHtmlEscaped() + "</b>.",
                         inkColor(Ink::Grey, this).name(), qt(choice.reason).toHtmlEscaped());
    }
    heading_->setText(heading);
    list_->setText(text);
    setHidden(choices.empty());
}

} // namespace headroom
