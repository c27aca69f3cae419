#include "ui/data/fixes_tab.h"

#include "base/text.h"
#include "ui/common/widgets.h"
#include "ui/forms/key_form.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>

namespace headroom {

FixesTab::FixesTab(Workbench& workbench)
    : workbench_(workbench), list_(new QListWidget),
      undo_(makeButton(tr("Undo"), "undo fix",
                       [this] { workbench_.edit(stored_.at(static_cast<std::size_t>(list_->currentRow())).undo); })),
      undoAll_(makeButton(tr("Undo all"), "undo all",
                          [this] { workbench_.edit([](Experiment& changed) { undoFix(changed, "all"); }); })),
      from_(new ChoiceBox), into_(new ChoiceBox), problem_(makeProblemLabel("merge problem")) {
    undoAll_->setToolTip(tr("Every exclusion, new label and merge. Filters and other settings stay."));
    list_->setObjectName("stored fixes");
    list_->setAccessibleName(tr("Stored fixes"));
    from_->setObjectName("merge from");
    into_->setObjectName("merge into");
    into_->setEditable(true);
    into_->setCompleter(nullptr); // It would turn a new spelling into the old one.
    into_->lineEdit()->setPlaceholderText(tr("existing or new label"));
    auto* row = new QHBoxLayout;
    row->addWidget(undo_);
    row->addWidget(undoAll_);
    row->addStretch(1);
    for (const auto& [title, box] : {std::pair{tr("Merge the label"), from_}, {tr("into"), into_}}) {
        box->setAccessibleName(title);
        box->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        row->addWidget(new QLabel(title));
        row->addWidget(box, 2);
    }
    row->addWidget(makeButton(tr("Merge"), "merge", [this] { merge(); }));
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.3), 0, 0);
    layout->addWidget(list_, 1);
    layout->addWidget(problem_);
    layout->addLayout(row);
    connect(&workbench, &Workbench::experimentChanged, this, &FixesTab::refresh);
    refresh();
}

void FixesTab::setView(const DataView& view) {
    const QStringList labels = view.labelChoices();
    for (QComboBox* box : {from_, into_}) {
        const QString before = box->currentText();
        box->clear();
        box->addItems(labels);
        box->setCurrentText(before);
    }
}

void FixesTab::refresh() {
    stored_ = storedFixes(workbench_.experiment());
    list_->clear();
    for (const StoredFix& fix : stored_) {
        list_->addItem(qt(printable(fix.title)));
    }
    list_->setCurrentRow(list_->count() > 0 ? 0 : -1);
    if (stored_.empty()) {
        list_->addItem(tr("The experiment has no fixes. Those that you choose in the audit or the table appear here."));
    }
    for (QWidget* widget : std::initializer_list<QWidget*>{list_, undo_}) {
        widget->setEnabled(!stored_.empty());
    }
    undoAll_->setEnabled(!std::ranges::all_of(stored_, &StoredFix::isSetting));
}

void FixesTab::merge() {
    try {
        if (const auto view = workbench_.data()) {
            workbench_.apply(merging(view->dataset, from_->currentText().toStdString(),
                                     into_->currentText().trimmed().toStdString()));
        }
        setTextOrHide(problem_, {});
    } catch (const Error& error) {
        setTextOrHide(problem_, qt(error.what()));
    }
}

} // namespace headroom
