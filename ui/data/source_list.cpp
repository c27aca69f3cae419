#include "ui/data/source_list.h"

#include "base/paths.h"
#include "base/text.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

namespace headroom {

SourceList::SourceList(Workbench& workbench) : workbench_(workbench), rows_(new QVBoxLayout(this)) {
    rows_->setContentsMargins({});
    rows_->setSpacing(textLines(this, 0.1));
    connect(&workbench, &Workbench::experimentChanged, this, &SourceList::refresh);
    hide();
}

void SourceList::refresh() {
    constexpr std::size_t mostRows = 12;
    const std::vector<std::string>& sources = workbench_.experiment().data.sources;
    if (sources == shown_) {
        return;
    }
    shown_ = sources;
    while (const std::unique_ptr<QLayoutItem> item{rows_->takeAt(0)}) {
        item->widget()->hide();
        item->widget()->findChild<QPushButton*>()->setObjectName({});
        item->widget()->deleteLater(); // Its button may be in the middle of its click.
    }
    const bool isShown = shown_.size() > 1 && shown_.size() <= mostRows;
    for (std::size_t place = 0; isShown && place < shown_.size(); ++place) {
        rows_->addWidget(makeRow(shown_[place], place));
    }
    setVisible(isShown);
}

QWidget* SourceList::makeRow(const std::string& source, std::size_t place) {
    const QString name =
        qt(printable(std::string(fileNameOf(folderOf(source))).append("/").append(fileNameOf(source))));
    QLabel* label = makeLabel(fontMetrics().elidedText(name, Qt::ElideMiddle, textLines(this, 13)));
    label->setWordWrap(false);
    label->setToolTip(plainToolTip(qt(printable(source))));
    QPushButton* remove = makeButton(tr("Remove"), QString("remove source %1").arg(place + 1), [this, source] {
        workbench_.edit([&](Experiment& changed) {
            DataSettings& own = changed.data;
            std::erase(own.sources, source);
            const auto view = workbench_.data();
            if (const std::string column = view ? view->dataset.corpusColumn : "";
                !column.empty() && own.sources.size() == 1) {
                // The column goes with the second corpus.
                own.groupWithin = own.groupWithin == column ? "" : own.groupWithin;
                own.fold = own.folds == column ? "" : own.fold;
                own.folds = own.folds == column ? "" : own.folds;
            }
        });
    });
    remove->setAccessibleName(tr("Remove %1").arg(name));
    remove->setToolTip(tr("Takes it out of the experiment. No file is changed."));
    auto* row = new QWidget;
    auto* layout = new QHBoxLayout(row);
    layout->setContentsMargins({});
    layout->addWidget(label, 1);
    layout->addWidget(remove);
    return row;
}

} // namespace headroom
