#include "ui/results/confusion_view.h"

#include "base/text.h"
#include "ui/common/widgets.h"

#include <QHeaderView>

namespace headroom {

ConfusionView::ConfusionView(const QString& name) {
    setObjectName(name);
    setAccessibleName(tr("Confusion matrix"));
    setEditTriggers(NoEditTriggers);
    setSelectionMode(SingleSelection);
    setTabKeyNavigation(false);
    setWordWrap(false);
    setTextElideMode(Qt::ElideNone);
    setCornerButtonEnabled(false);
    horizontalHeader()->setMinimumSectionSize(fontMetrics().horizontalAdvance("100") + textLines(this, 0.3));
    verticalHeader()->setMinimumSectionSize(textLines(this, 1));
    verticalHeader()->setMaximumSectionSize(textLines(this, 4));
    verticalHeader()->setMaximumWidth(textLines(this, 10));
    for (QHeaderView* header : {horizontalHeader(), verticalHeader()}) {
        header->setSectionResizeMode(QHeaderView::Stretch);
        header->setHighlightSections(false);
        header->setSectionsClickable(false);
    }
    verticalHeader()->setTextElideMode(Qt::ElideRight);
}

void ConfusionView::setSheet(std::shared_ptr<const ScoreSheet> sheet) {
    sheet_ = std::move(sheet);
    const std::vector<std::string>& labels = sheet_->labels;
    const std::size_t size = labels.size() <= mostConfusedClasses ? labels.size() : 0;
    setCurrentCell(-1, -1);
    setRowCount(static_cast<int>(size));
    setColumnCount(static_cast<int>(size));
    for (std::size_t truth = 0; truth < size; ++truth) {
        const int row = static_cast<int>(truth);
        setVerticalHeaderItem(row, new QTableWidgetItem);
        setHorizontalHeaderItem(row, new QTableWidgetItem);
        verticalHeaderItem(row)->setToolTip(plainToolTip(tr("Labelled %1").arg(qt(labels[truth]))));
        horizontalHeaderItem(row)->setToolTip(plainToolTip(tr("Predicted as %1").arg(qt(labels[truth]))));
        for (std::size_t predicted = 0; predicted < size; ++predicted) {
            const double share = sheet_->shareOf(truth, predicted);
            // Errors are small shares, and are what the eye should find.
            QTableWidgetItem* cell = predicted == truth ? makeShadedCell({}, share, this, Ink::Blue)
                                                        : makeShadedCell({}, std::sqrt(share), this, Ink::Orange);
            cell->setTextAlignment(Qt::AlignCenter);
            cell->setToolTip(
                plainToolTip(tr("%1 of %2 of %3, predicted as %4")
                                 .arg(QString::number(sheet_->countOf(truth, predicted)),
                                      qt(counted(static_cast<std::size_t>(sheet_->classes[truth].clips), "clip")),
                                      qt(labels[truth]), qt(labels[predicted]))));
            setItem(row, static_cast<int>(predicted), cell);
        }
    }
    fitTexts();
}

void ConfusionView::resizeEvent(QResizeEvent* event) {
    fitTexts();
    QTableWidget::resizeEvent(event);
}

void ConfusionView::fitTexts() {
    if (rowCount() == 0) {
        return;
    }
    const auto widthOf = [this](const QString& text) {
        return fontMetrics().horizontalAdvance(text) + textLines(this, 0.5);
    };
    int widest = 0;
    for (const std::string& label : sheet_->labels) {
        widest = std::max(widest, widthOf(qt(label)));
    }
    // From the whole width, as that of the cells depends on what is written beside them.
    const int room =
        (width() - std::min(widest, verticalHeader()->maximumWidth()) - textLines(this, 1)) / columnCount();
    const bool numbersClasses = widest > room;
    const bool showsCounts =
        room >= widthOf(QString("100% (%1)").arg(std::ranges::max(sheet_->classes, {}, &ClassTally::clips).clips));
    const bool showsSign = room >= widthOf("100%");
    QFont small = font(); // Many rows are low, and a header keeps a margin.
    small.setPointSizeF(small.pointSizeF() * (rowCount() > 15 ? 0.85 : 1));
    verticalHeader()->setFont(small);
    const QSignalBlocker quiet(this);
    for (int row = 0; row < rowCount(); ++row) {
        const auto truth = static_cast<std::size_t>(row);
        const QString label = qt(sheet_->labels[truth]);
        verticalHeaderItem(row)->setText(numbersClasses ? QString("%1  %2").arg(QString::number(row + 1), label)
                                                        : label);
        horizontalHeaderItem(row)->setText(numbersClasses ? QString::number(row + 1) : label);
        for (int column = 0; column < columnCount(); ++column) {
            const auto predicted = static_cast<std::size_t>(column);
            const std::size_t count = sheet_->countOf(truth, predicted);
            const QString share = qt(formatWholePercent(sheet_->shareOf(truth, predicted))).chopped(showsSign ? 0 : 1);
            item(row, column)
                ->setText(count == 0 ? QString() : (showsCounts ? QString("%1 (%2)").arg(share).arg(count) : share));
        }
    }
}

} // namespace headroom
