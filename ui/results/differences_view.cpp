#include "ui/results/differences_view.h"

#include "ui/common/widgets.h"

#include <QEvent>

namespace headroom {

DifferencesView::DifferencesView(const QString& name) {
    setObjectName(name);
    setAccessibleName(tr("Differences from the transcript"));
    setToolTip(tr("The model missed what is struck out, and added what is underlined."));
    setReadOnly(true);
    setTabChangesFocus(true);
    setFixedHeight(textLines(this, 4));
}

void DifferencesView::setAlignment(Alignment words) {
    words_ = std::move(words);
    fill();
}

void DifferencesView::changeEvent(QEvent* event) {
    QTextEdit::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) {
        fill();
    }
}

void DifferencesView::fill() {
    const QTextCharFormat plain;
    QTextCharFormat missed;
    missed.setForeground(inkColor(Ink::Red, this));
    missed.setFontStrikeOut(true);
    QTextCharFormat added;
    added.setForeground(inkColor(Ink::Blue, this));
    added.setFontUnderline(true);
    clear();
    QTextCursor cursor(document());
    const auto write = [&](const std::string& word, const QTextCharFormat& format) {
        if (!word.empty()) {
            cursor.insertText(cursor.atStart() ? "" : " ", plain);
            cursor.insertText(qt(word), format);
        }
    };
    for (const AlignedWord& word : words_) {
        const bool isHit = word.edit() == Edit::Hit;
        write(word.truth, isHit ? plain : missed);
        write(isHit ? "" : word.prediction, added);
    }
    moveCursor(QTextCursor::Start);
}

} // namespace headroom
