#include "ui/forms/folded_form.h"

#include "ui/common/card.h"
#include "ui/forms/key_form.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QToolButton>

namespace headroom {

FoldedForm::FoldedForm(KeyForm* form)
    : form_(form), toggle_(new QToolButton), search_(new QLineEdit),
      noMatch_(makeCaption(tr("No setting here matches. The Data, Model and Memory pages have others."),
                           "no setting matches")) {
    toggle_->setObjectName("more settings");
    toggle_->setText(tr("More settings"));
    toggle_->setToolTip(tr("Those that are not at their defaults stay in view."));
    toggle_->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    toggle_->setAutoRaise(true);
    toggle_->setCheckable(true);
    search_->setObjectName("settings search");
    search_->setAccessibleName(tr("Search the settings"));
    search_->setPlaceholderText(tr("Search"));
    search_->setClearButtonEnabled(true);
    form->layout()->setContentsMargins({});
    auto* top = new QHBoxLayout;
    top->addWidget(toggle_);
    top->addWidget(search_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(top);
    layout->addWidget(noMatch_);
    layout->addWidget(form);

    connect(toggle_, &QToolButton::toggled, this, &FoldedForm::refresh);
    connect(search_, &QLineEdit::textChanged, this, &FoldedForm::refresh);
    refresh();
}

void FoldedForm::unfold() {
    search_->clear();
    toggle_->setChecked(true);
}

void FoldedForm::refresh() {
    const QStringList wanted = search_->text().split(' ', Qt::SkipEmptyParts);
    toggle_->setArrowType(toggle_->isChecked() ? Qt::DownArrow : Qt::RightArrow);
    const bool isFolded = wanted.isEmpty() && !toggle_->isChecked();
    const auto passes = [wanted, isFolded](const QString& words, bool isSet) {
        return isFolded ? isSet : std::ranges::all_of(wanted, [&](const QString& word) {
            return words.contains(word, Qt::CaseInsensitive);
        });
    };
    form_->setFilter(passes, !isFolded);
    noMatch_->setVisible(!wanted.isEmpty() && !form_->showsAnyRow());
}

} // namespace headroom
