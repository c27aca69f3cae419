#include "ui/window/welcome_page.h"

#include "setup/examples.h"
#include "ui/common/widgets.h"
#include "ui/state/preferences.h"

#include <QAction>
#include <QDateTime>
#include <QFileInfo>
#include <QGridLayout>
#include <QLabel>
#include <QListWidget>
#include <QPushButton>
#include <QScrollArea>

namespace headroom {
namespace {

QLayout* makeWelcomeTitle(const QWidget* page) {
    auto* icon = new QLabel;
    const int side = textLines(page, 3.2);
    icon->setPixmap(QIcon(":/icons/headroom.svg").pixmap({side, side}, page->devicePixelRatio()));
    QLabel* name = makeHeading("Headroom");
    QFont large = name->font();
    large.setPointSizeF(large.pointSizeF() * 1.7);
    name->setFont(large);
    auto* title = new QGridLayout;
    title->addWidget(icon, 0, 0, 2, 1);
    title->addWidget(name, 0, 1);
    title->addWidget(
        makeLabel(WelcomePage::tr("Fine-tune a speech model in the memory you have. Drop a table, a folder "
                                  "of audio, an experiment, a run or an out-of-memory log on this window.")),
        1, 1);
    title->setColumnStretch(1, 1);
    title->setHorizontalSpacing(textLines(page, 0.8));
    return title;
}

} // namespace

WelcomePage::WelcomePage(const Preferences& preferences, const QList<QAction*>& starts) : recent_(new QListWidget) {
    setObjectName("welcome");
    auto* choices = new QWidget;
    auto* grid = new QGridLayout(choices);
    grid->setContentsMargins({});
    grid->setColumnStretch(1, 1);
    grid->setHorizontalSpacing(textLines(this, 0.8));
    const auto addHeading = [&](const QString& text) {
        grid->setRowMinimumHeight(grid->rowCount(), textLines(this, 0.4));
        grid->addWidget(makeHeading(text), grid->rowCount(), 0, 1, 2);
    };
    const auto addChoice = [&](QPushButton* button, const QString& meaning) {
        const int row = grid->rowCount();
        button->setAccessibleDescription(meaning);
        grid->addWidget(button, row, 0);
        grid->addWidget(makeLabel(meaning), row, 1);
    };
    addHeading(tr("Start"));
    for (QAction* start : starts) {
        addChoice(
            makeButton(start->text().remove('&'), "welcome " + start->objectName(), [start] { start->trigger(); }),
            start->statusTip());
    }
    addHeading(tr("Or start from an example, with your own data"));
    for (const Example& example : listExamples()) {
        const QString name = qt(example.name);
        addChoice(makeButton(name, "example " + name, [this, name] { emit exampleChosen(name); }), qt(example.notes));
    }
    grid->setRowStretch(grid->rowCount(), 1);
    auto* scroller = new QScrollArea;
    scroller->setWidget(choices);
    scroller->setWidgetResizable(true);
    scroller->setFrameShape(QFrame::NoFrame);
    scroller->setFocusPolicy(Qt::NoFocus);

    recent_->setObjectName("recent");
    recent_->setAccessibleName(tr("Recent experiments and runs"));
    recent_->setTextElideMode(Qt::ElideMiddle);
    recent_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    recent_->setSpacing(textLines(this, 0.15));
    auto* right = new QVBoxLayout;
    right->addSpacing(textLines(this, 0.4));
    right->addWidget(makeHeading(tr("Recent")));
    right->addWidget(recent_);

    auto* layout = new QGridLayout(this);
    const int margin = textLines(this, 1.5);
    layout->setContentsMargins(margin, margin, margin, margin);
    layout->setHorizontalSpacing(margin);
    layout->addLayout(makeWelcomeTitle(this), 0, 0, 1, 2);
    layout->addWidget(scroller, 1, 0);
    layout->addLayout(right, 1, 1);
    layout->setRowStretch(1, 1);
    layout->setColumnStretch(0, 2);
    layout->setColumnStretch(1, 1);

    connect(recent_, &QListWidget::itemActivated, this,
            [this](const QListWidgetItem* item) { emit recentChosen(item->data(Qt::UserRole).toString()); });
    // Queued, for the list that is made anew may be the one whose item was chosen.
    connect(
        &preferences, &Preferences::recentChanged, this, [this, &preferences] { showRecent(preferences.recent()); },
        Qt::QueuedConnection);
    showRecent(preferences.recent());
}

void WelcomePage::showRecent(const QStringList& paths) {
    recent_->clear();
    for (const QString& path : paths) {
        const QFileInfo file(path);
        auto* item =
            new QListWidgetItem((file.isDir() ? tr("Run %1, %2\n%3") : "%1, %2\n%3")
                                    .arg(file.fileName(), file.lastModified().toString("d MMM, hh:mm"), file.path()),
                                recent_);
        item->setData(Qt::UserRole, path);
        item->setToolTip(plainToolTip(path));
    }
    if (paths.isEmpty()) {
        (new QListWidgetItem(tr("Your experiments and runs will be here."), recent_))->setFlags({});
    }
}

} // namespace headroom
