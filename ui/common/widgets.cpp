#include "ui/common/widgets.h"

#include <QApplication>
#include <QHeaderView>
#include <QLabel>
#include <QMessageBox>
#include <QPushButton>
#include <QScrollArea>
#include <QTabWidget>
#include <QTableWidget>

#include <array>

namespace headroom {

namespace {

constexpr std::array<QRgb, 8> inksOnLight{0x0072B2, 0xD08A00, 0x008A64, 0xC44A00,
                                          0x707070, 0x5AB4E9, 0xB8588F, 0xD6C800};
constexpr std::array<QRgb, 8> inksOnDark{0x56B4E9, 0xE69F00, 0x2FC79B, 0xFF8A50,
                                         0xA4A4A4, 0x2A7FB8, 0xCC79A7, 0xF0E442};

} // namespace

QColor inkColor(Ink ink, const QWidget* on) {
    const bool dark = on->palette().color(QPalette::Base).lightness() < 128;
    return {(dark ? inksOnDark : inksOnLight)[static_cast<std::size_t>(ink)]};
}

std::optional<Ink> inkOf(const QColor& color) {
    const QRgb rgb = color.rgb() & RGB_MASK;
    for (std::size_t ink = 0; ink < inksOnLight.size(); ++ink) {
        if (rgb == inksOnLight[ink] || rgb == inksOnDark[ink]) {
            return static_cast<Ink>(ink);
        }
    }
    return std::nullopt;
}

void setTextInk(QWidget* widget, Ink ink) {
    QPalette palette;
    palette.setColor(QPalette::WindowText, inkColor(ink, widget));
    widget->setPalette(palette);
}

int textLines(const QWidget* widget, double count) {
    return static_cast<int>(widget->fontMetrics().height() * count);
}

QLabel* makeLabel(const QString& text, const QString& name) {
    auto* label = new QLabel;
    label->setObjectName(name);
    label->setTextFormat(Qt::PlainText);
    label->setTextInteractionFlags(Qt::TextSelectableByMouse);
    label->setWordWrap(true);
    label->setMinimumWidth(1); // A long path must not widen the window.
    label->setText(text);
    return label;
}

QLabel* makeProblemLabel(const QString& name) {
    QLabel* label = makeLabel({}, name);
    setTextInk(label, Ink::Red);
    label->hide();
    return label;
}

void setTextOrHide(QLabel* label, const QString& text) {
    label->setText(text);
    label->setVisible(!text.isEmpty());
}

QLabel* makeHeading(const QString& text) {
    QLabel* label = makeLabel(text);
    QFont font = label->font();
    font.setBold(true);
    label->setFont(font);
    return label;
}

QString plainToolTip(const QString& text) {
    return "<p>" + text.toHtmlEscaped().replace('\n', "<br>") + "</p>";
}

QPushButton* makeButton(const QString& text, const QString& name, const std::function<void()>& onClick) {
    auto* button = new QPushButton(text);
    button->setObjectName(name);
    QObject::connect(button, &QPushButton::clicked, button, onClick);
    return button;
}

QScrollArea* makeSidePanel(QWidget* content) {
    auto* area = new QScrollArea;
    area->setWidget(content);
    area->setWidgetResizable(true);
    area->setFrameShape(QFrame::NoFrame);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    area->setFocusPolicy(Qt::NoFocus);
    area->setFixedWidth(area->fontMetrics().averageCharWidth() * 54);
    return area;
}

void reveal(QWidget* widget) {
    for (QWidget* above = widget->parentWidget(); above != nullptr; above = above->parentWidget()) {
        if (auto* fold = dynamic_cast<Unfoldable*>(above)) {
            fold->unfold();
        }
        if (auto* area = qobject_cast<QScrollArea*>(above)) {
            for (int depth = 0; depth < 4; ++depth) { // Each layout tells the one above it by an event.
                QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
            }
            area->ensureWidgetVisible(widget);
        }
        auto* tabs = qobject_cast<QTabWidget*>(above);
        for (int tab = 0; tabs != nullptr && tab < tabs->count(); ++tab) {
            if (tabs->widget(tab)->isAncestorOf(widget)) {
                tabs->setCurrentIndex(tab);
            }
        }
    }
}

void commitEdit() {
    if (QWidget* editor = QApplication::focusWidget()) {
        editor->clearFocus();
    }
}

bool userAgrees(QWidget* parent, const QString& title, const QString& text, const QString& verb) {
    QMessageBox question(QMessageBox::Question, title, text, QMessageBox::Cancel, parent);
    question.setTextFormat(Qt::PlainText);
    const QPushButton* agree = question.addButton(verb, QMessageBox::AcceptRole);
    question.exec();
    return question.clickedButton() == agree;
}

QTableWidget* makeReadOnlyTable(const QString& name) {
    auto* table = new QTableWidget;
    table->setObjectName(name);
    table->setEditTriggers(QAbstractItemView::NoEditTriggers);
    table->setWordWrap(false);
    table->horizontalHeader()->setSectionResizeMode(QHeaderView::Stretch);
    table->verticalHeader()->setMinimumSectionSize(textLines(table, 1));
    table->verticalHeader()->setDefaultSectionSize(textLines(table, 1.5));
    return table;
}

QTableWidgetItem* makeNumberCell(const QString& text) {
    auto* cell = new QTableWidgetItem(text);
    cell->setTextAlignment(Qt::AlignRight | Qt::AlignVCenter);
    return cell;
}

QColor shadeOf(double share, const QWidget* on, Ink ink) {
    QColor shade = inkColor(ink, on);
    shade.setAlphaF(static_cast<float>(0.55 * share));
    return shade;
}

QTableWidgetItem* makeShadedCell(const QString& text, double share, const QWidget* table, Ink ink) {
    QTableWidgetItem* cell = makeNumberCell(text);
    cell->setBackground(shadeOf(share, table, ink));
    return cell;
}

QString audioFileFilter() {
    return QObject::tr("Audio (*.wav *.flac *.ogg *.opus *.mp3 *.m4a *.aac *.webm *.3gp *.amr *.caf *.wma *.aif "
                       "*.aiff *.au *.sph);;Video (*.mp4 *.mkv *.mov *.avi);;All files (*)");
}

QString joinCommand(const std::vector<std::string>& words) {
    QStringList line;
    for (const std::string& word : words) {
        const QString text = qt(word).replace('"', QString(3, '"'));
        line << (text.contains(' ') ? QString('"') + text + '"' : text);
    }
    return line.join(' ');
}

} // namespace headroom
