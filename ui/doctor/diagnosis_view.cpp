#include "ui/doctor/diagnosis_view.h"

#include "memory/doctor/diagnosis_wording.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/doctor/gpu_picture.h"

#include <QBoxLayout>
#include <QFontDatabase>
#include <QLabel>
#include <QPushButton>

namespace headroom {
namespace {

void addTitle(QVBoxLayout& column, const QString& title) {
    column.addSpacing(textLines(column.parentWidget(), 0.4));
    column.addWidget(makeHeading(title));
}

/// A marked line whose text wraps under itself.
QHBoxLayout& addItem(QVBoxLayout& column, const QString& mark, const std::string& text) {
    auto* row = new QHBoxLayout;
    auto* label = new QLabel(mark);
    label->setFixedWidth(textLines(label, 1));
    label->setAlignment(Qt::AlignTop);
    QLabel* body = makeLabel(qt(text));
    body->setAlignment(Qt::AlignTop);
    row->addWidget(label);
    row->addWidget(body, 1);
    column.addLayout(row);
    return *row;
}

void addList(QVBoxLayout& column, const QString& title, const std::vector<std::string>& items) {
    if (!items.empty()) {
        addTitle(column, title);
    }
    for (const std::string& item : items) {
        addItem(column, "•", item);
    }
}

} // namespace

DiagnosisView::DiagnosisView(const QString& name, std::function<void(const Advice&)> apply) : apply_(std::move(apply)) {
    setObjectName(name);
    setWidgetResizable(true);
    setFrameShape(NoFrame);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

void DiagnosisView::showDiagnosis(const Diagnosis& diagnosis) {
    QVBoxLayout& column = restart();
    const bool decided = diagnosis.cause != Cause::Unknown;
    QLabel* cause = makeHeading(decided ? tr("Cause: %1").arg(qt(causeName(diagnosis.cause))) : tr("No cause found"));
    cause->setObjectName(objectName() + " cause");
    setTextInk(cause, decided ? Ink::Red : Ink::Grey);
    QLabel* headline = makeLabel(qt(diagnosis.headline), objectName() + " headline");
    QFont large = font();
    large.setPointSizeF(large.pointSizeF() * 1.25);
    headline->setFont(large);
    column.addWidget(cause);
    column.addWidget(headline);
    if (auto picture = std::make_unique<GpuPicture>(diagnosis); !picture->isEmpty()) {
        column.addWidget(picture.release());
    }
    addEvidence(column, diagnosis);
    addList(column, tr("The batch"),
            diagnosis.batch.empty() ? std::vector<std::string>() : std::vector{diagnosis.batch});
    addRemedies(column, diagnosis);
    addList(column, tr("What will not help"), diagnosis.wontHelp);
    addList(column, tr("What to capture next"), diagnosis.captureNext);
    if (!diagnosis.largest.empty()) {
        auto* table = new TextTableView("largest", tr("Largest live tensors"), true);
        table->setTable(largestTable(diagnosis.largest));
        column.addSpacing(textLines(this, 0.4));
        column.addWidget(table);
    }
    column.addStretch();
}

void DiagnosisView::showText(const QString& text) {
    QLabel* label = makeLabel(text, objectName() + " text");
    label->setAlignment(Qt::AlignCenter);
    restart().addWidget(label);
}

QVBoxLayout& DiagnosisView::restart() {
    auto* content = new QWidget;
    auto* column = new QVBoxLayout(content);
    column->setSpacing(textLines(this, 0.25));
    setWidget(content);
    return *column;
}

void DiagnosisView::addEvidence(QVBoxLayout& column, const Diagnosis& diagnosis) {
    if (!diagnosis.evidence.empty()) {
        addTitle(column, tr("Evidence"));
    }
    QFont fixed = QFontDatabase::systemFont(QFontDatabase::FixedFont);
    fixed.setPointSizeF(font().pointSizeF() * 0.9);
    for (const Evidence& evidence : diagnosis.evidence) {
        addItem(column, "•", evidence.text);
        QStringList lines;
        for (const Quote& quote : evidence.quotes) {
            lines << QString("%1: %2").arg(QString::number(quote.line), qt(quote.text));
        }
        if (!lines.isEmpty()) {
            QLabel* quoted = makeLabel(lines.join('\n'), "quote");
            quoted->setFont(fixed);
            quoted->setBackgroundRole(QPalette::AlternateBase);
            quoted->setAutoFillBackground(true);
            quoted->setFrameShape(QFrame::StyledPanel);
            quoted->setMargin(textLines(this, 0.25));
            auto* row = new QHBoxLayout;
            row->addSpacing(textLines(this, 1.3));
            row->addWidget(quoted, 1);
            column.addLayout(row);
        }
    }
}

void DiagnosisView::addRemedies(QVBoxLayout& column, const Diagnosis& diagnosis) {
    if (!diagnosis.remedies.empty()) {
        addTitle(column, tr("What to do, best first"));
    }
    for (int number = 1; const Advice& advice : diagnosis.remedies) {
        QHBoxLayout& row =
            addItem(column, QString("%1.").arg(number++),
                    describeAdvice(advice) +
                        (apply_ || advice.key.empty() ? "" : " Set " + advice.key + " = " + advice.value + "."));
        if (apply_ && !advice.key.empty()) {
            auto* button = new QPushButton(tr("Apply"));
            button->setObjectName(qt("apply " + advice.key + "=" + advice.value));
            button->setToolTip(plainToolTip(tr("Sets %1 = %2, for the next %3.")
                                                .arg(qt(advice.key), qt(advice.value),
                                                     advice.changesResults ? tr("Start") : tr("Start or Resume"))));
            connect(button, &QPushButton::clicked, this, [this, button, advice] {
                button->setText(tr("Applied"));
                apply_(advice);
            });
            row.addWidget(button, 0, Qt::AlignTop);
        }
    }
}

} // namespace headroom
