#include "ui/data/data_page.h"

#include "base/text.h"
#include "remote/server_data.h"
#include "ui/common/widgets.h"
#include "ui/data/audit_tab.h"
#include "ui/data/clip_list.h"
#include "ui/data/clip_view.h"
#include "ui/data/columns_tab.h"
#include "ui/data/fixes_tab.h"
#include "ui/data/length_tab.h"
#include "ui/data/map_tab.h"
#include "ui/data/overview_tab.h"
#include "ui/data/source_choice.h"
#include "ui/data/source_list.h"
#include "ui/data/splits_tab.h"
#include "ui/forms/key_form.h"
#include "ui/server/server_browser.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLabel>
#include <QMenu>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollArea>
#include <QSplitter>
#include <QTabWidget>

#include <utility>

namespace headroom {
namespace {

QString describeData(const DataView& view, const std::optional<Server>& holder) {
    QString text =
        qt(view.dataset.title() + (holder ? " on " + holder->host : "") + ": " + describeSummary(view.summary));
    if (!view.split.train.empty()) {
        text += QObject::tr(" Split: %1 training, %2 validation, %3 test.")
                    .arg(view.split.train.size())
                    .arg(view.split.validation.size())
                    .arg(view.split.test.size());
    }
    for (const Notice& notice : view.dataset.allNotices()) {
        text += notice.warning ? QString() : '\n' + qt(printable(notice.message));
    }
    return text;
}

/// What stands in the way of training, and the warnings that are not findings.
QStringList describeObstacles(const DataView& view) {
    QStringList lines{qt(view.splitRefusal),
                      qt(view.dataset.whyUnlabelled)
                          .replace("set data.label to", QObject::tr("choose as the label, in the Columns tab,"))};
    std::vector<std::string> faults;
    for (const Finding& finding : view.findings) {
        if (finding.severity == Severity::Fault) {
            const std::string first = finding.explain ? view.dataset.clips[finding.clips.front()].fileName() : "";
            faults.push_back(
                finding.title +
                (first.empty() ? "" : " (" + printable(first) + (finding.clips.size() > 1 ? ", …)" : ")")));
        }
    }
    if (!faults.empty()) {
        lines << QObject::tr("%1. Training cannot start: see the Audit tab.").arg(qt(listed(faults, 3)));
    }
    if (const auto synonyms = std::ranges::find(view.findings, "label_synonyms", &Finding::kind);
        synonyms != view.findings.end()) {
        lines << QObject::tr("%1: see the Audit tab.").arg(qt(synonyms->title));
    }
    for (const auto& notices : {view.dataset.allNotices(), view.split.notices}) {
        for (const Notice& notice : notices) {
            lines << (notice.warning ? qt(printable(notice.message)) : QString());
        }
    }
    return lines;
}

std::vector<std::string> askForTables(QWidget* parent, const QString& title) {
    const QStringList files = QFileDialog::getOpenFileNames(
        parent, title, {},
        QObject::tr(
            "Tables, shards and annotations (*.csv *.tsv *.txt *.json *.jsonl *.ndjson *.scp *.manifest *.gz *.xlsx "
            "*.parquet *.arrow *.tar *.TextGrid *.eaf *.rttm);;All files (*)"));
    std::vector<std::string> sources;
    std::ranges::transform(files, std::back_inserter(sources), &QString::toStdString);
    return sources;
}

std::vector<std::string> askForFolder(QWidget* parent, const QString& title) {
    const QString folder = QFileDialog::getExistingDirectory(parent, title);
    return folder.isEmpty() ? std::vector<std::string>() : std::vector{folder.toStdString()};
}

} // namespace

DataPage::DataPage(Workbench& workbench, const RunController& run)
    : workbench_(workbench), status_(makeLabel({}, "data status")), problem_(makeProblemLabel("data problem")),
      welcome_(makeLabel(
          tr("Drop a dataset here, or open one on the left.\n\n"
             "It may be a table (CSV, TSV, JSON Lines, Excel) or a folder, with or without a folder per class,\n"
             "Parquet or tar shards, or recordings with Praat, ELAN, Audacity, Raven or RTTM annotations.\n"
             "Common Voice, VoxPopuli, Kaldi, Lhotse, NeMo, fairseq, SpeechBrain and Hugging Face layouts are "
             "recognised,\nas are EmoDB, RAVDESS, CREMA-D, AESDD, TESS, SAVEE and IEMOCAP.\n\n"
             "No data at hand? Choose File > Open Demo."))),
      progress_(new QProgressBar), reading_(makeButton({}, "reading",
                                                       [this] {
                                                           DataStore& store = workbench_.dataStore();
                                                           store.task().isBusy() ? store.stopReading() : store.audit();
                                                       })),
      body_(new QSplitter(Qt::Vertical)), tabs_(new QTabWidget), clips_(new ClipList(workbench)),
      map_(new MapTab(workbench, run)) {
    welcome_->setAlignment(Qt::AlignCenter);
    body_->setObjectName("data halves");
    progress_->setObjectName("data progress");
    progress_->setRange(0, 1000);
    progress_->setFixedWidth(textLines(this, 16));
    fillBody();
    linkMap();

    auto* right = new QVBoxLayout;
    right->addWidget(status_);
    right->addWidget(problem_);
    right->addWidget(welcome_, 1);
    right->addWidget(body_, 1);
    auto* layout = new QHBoxLayout(this);
    layout->addWidget(makeSidePanel(makeForm()));
    layout->addLayout(right, 1);

    connect(&workbench, &Workbench::dataChanged, this, &DataPage::refresh);
    connect(&workbench, &Workbench::experimentChanged, this, &DataPage::refreshTitles);
    connect(&workbench.dataTask(), &BackgroundTask::progressed, this, &DataPage::refreshStatus);
    refresh();
}

void DataPage::chooseTable() {
    if (const auto sources = askForTables(this, tr("Open tables of clips")); !sources.empty()) {
        workbench_.setDataSource(sources);
    }
}

void DataPage::chooseFolder() {
    if (const auto sources = askForFolder(this, tr("Open a folder of audio")); !sources.empty()) {
        workbench_.setDataSource(sources);
    }
}

void DataPage::openOnServer(const std::string& path) {
    if (Server server = workbench_.server().value(); server.data != DataPlace::There && existsHere(path)) {
        if (!userAgrees(this, tr("Both machines have that path"),
                        tr("%1 is on this machine too. Take all paths of data as %2's? Run > Choose a Server changes "
                           "that back.")
                            .arg(qt(path), qt(server.host)),
                        tr("Use the server's"))) {
            return;
        }
        server.data = DataPlace::There;
        workbench_.serverChoice().choose(server);
    }
    workbench_.setDataSource({path});
}

QPushButton* DataPage::makeAddButton() {
    auto* button = new QPushButton(tr("Add dataset"));
    button->setObjectName("add dataset");
    button->setToolTip(tr("Trains on another corpus as well as the one that is open."));
    auto* menu = new QMenu(button);
    menu->addAction(tr("A table…"), this,
                    [this] { workbench_.addDataSources(askForTables(this, tr("Add a table of clips"))); });
    menu->addAction(tr("A folder…"), this,
                    [this] { workbench_.addDataSources(askForFolder(this, tr("Add a folder of audio"))); });
    QAction* there = menu->addAction(tr("On the server…"), this, [this] {
        const auto add = [this](const std::string& path) { workbench_.addDataSources({path}); };
        (new ServerBrowser(workbench_.server().value(), {}, add, this))->open();
    });
    connect(menu, &QMenu::aboutToShow, this, [this, menu, there] { // All the data is read on one machine.
        for (QAction* action : menu->actions()) {
            action->setVisible((action == there) == workbench_.dataHolder().has_value());
        }
    });
    button->setMenu(menu);
    const auto follow = [this, button] { button->setEnabled(!workbench_.experiment().data.sources.empty()); };
    connect(&workbench_, &Workbench::experimentChanged, button, follow);
    follow();
    return button;
}

QWidget* DataPage::makeForm() {
    auto* form = new KeyForm(workbench_);
    form->addHeading(tr("Dataset"));
    auto* buttons = new QWidget;
    auto* row = new QHBoxLayout(buttons);
    row->setContentsMargins({});
    row->addWidget(makeButton(tr("Open table…"), "open table", [this] { chooseTable(); }));
    row->addWidget(makeButton(tr("Open folder…"), "open folder", [this] { chooseFolder(); }));
    form->addWidget(buttons);
    form->addWidget(makeBrowseButton(workbench_.serverChoice(), "open data on server",
                                     [this](const std::string& path) { openOnServer(path); }));
    form->addWidget(makeAddButton());
    form->addWidget(new SourceList(workbench_));
    form->addWidget(new SourceChoiceRow(workbench_));
    form->addKeys(
        {"data.source", "data.format", "data.encoding", "data.pattern", "data.root", "data.old_root", "data.filter"});
    form->addHeading(tr("Validation and test"));
    form->addKeys({"data.validation_groups", "data.validation", "data.test_groups", "data.test", "data.folds",
                   "data.fold", "data.split_seed"});
    form->addHeading(tr("Bad clips"));
    form->addKeys({"data.skip_bad_clips", "data.verify"});
    return form;
}

void DataPage::fillBody() {
    const auto search = [this](const QString& text) { clips_->search(text); };
    tabs_->setObjectName("data tabs");
    tabs_->setDocumentMode(true);
    tabs_->addTab(overview_ = new OverviewTab(search), tr("Overview"));
    tabs_->addTab(columns_ = new ColumnsTab(workbench_), tr("Columns"));
    tabs_->addTab(audit_ = new AuditTab(workbench_), {});
    tabs_->addTab(fixes_ = new FixesTab(workbench_), {});
    tabs_->addTab(length_ = new LengthTab(workbench_, search), tr("Length"));
    tabs_->addTab(splits_ = new SplitsTab(workbench_, search), tr("Splits"));
    tabs_->addTab(map_, tr("Map"));
    auto* corner = new QWidget;
    auto* row = new QHBoxLayout(corner);
    row->setContentsMargins({});
    row->addWidget(progress_);
    row->addWidget(reading_);
    for (QWidget* widget : std::initializer_list<QWidget*>{progress_, reading_}) {
        QSizePolicy policy = widget->sizePolicy();
        policy.setRetainSizeWhenHidden(true);
        widget->setSizePolicy(policy);
    }
    tabs_->setCornerWidget(corner);

    auto* clip = new ClipView(workbench_);
    auto* below = new QSplitter;
    below->setObjectName("clip halves");
    below->addWidget(clips_);
    below->addWidget(clip);
    below->setSizes({6000, 4000});
    below->setChildrenCollapsible(false);
    body_->addWidget(tabs_);
    body_->addWidget(below);
    body_->setSizes({4300, 5700});
    body_->setChildrenCollapsible(false);
    connect(audit_, &AuditTab::chosen, clips_, &ClipList::showFinding);
    connect(clips_, &ClipList::clipChosen, clip, &ClipView::showClip);
    connect(clips_, &ClipList::playWanted, clip, &ClipView::togglePlaying);
}

void DataPage::linkMap() {
    const auto showSelection = [this] { map_->showSelection(map_->hasMap() ? clips_->selectedClips() : ClipIds()); };
    connect(clips_, &ClipList::clipChosen, map_, showSelection);
    connect(map_, &MapTab::mapChanged, map_, showSelection);
    connect(map_, &MapTab::clipClicked, clips_, &ClipList::playClip);
    connect(map_, &MapTab::clipsChosen, clips_, [this](const ClipIds& ids) {
        ids.empty() ? clips_->showAllClips() : clips_->showClips(ids, tr("from the map"));
    });
    connect(tabs_, &QTabWidget::currentChanged, this, [this] {
        if (tabs_->currentWidget() == map_) {
            sizesWithoutMap_ = body_->sizes();
            const int all = sizesWithoutMap_[0] + sizesWithoutMap_[1];
            const int upper = std::max(sizesWithoutMap_[0], all * 2 / 3);
            body_->setSizes({upper, all - upper});
        } else if (!sizesWithoutMap_.isEmpty()) {
            body_->setSizes(std::exchange(sizesWithoutMap_, {}));
        }
    });
}

void DataPage::showEvent(QShowEvent* event) {
    QWidget::showEvent(event);
    QTimer::singleShot(0, this, &DataPage::makeRoomForClasses);
}

void DataPage::makeRoomForClasses() {
    const int wanted = overview_->heightForClasses() + tabs_->height() - tabs_->currentWidget()->height();
    const QList<int> sizes = body_->sizes();
    // Only for other classes, since the user may have moved the splitter.
    if (shown_ && body_->isVisible() &&
        std::exchange(classesInView_, shown_->summary.labels.size()) != shown_->summary.labels.size() &&
        wanted > sizes[0]) {
        body_->setSizes({wanted, std::max(sizes[0] + sizes[1] - wanted, 1)});
    }
}

void DataPage::refreshStatus() {
    const BackgroundTask& task = workbench_.dataTask();
    const bool isUnfinished = shown_ ? shown_->depth != Depth::Decoded : task.problem().isEmpty();
    progress_->setVisible(task.isBusy());
    progress_->setFormat(task.activity());
    progress_->setValue(static_cast<int>(1000 * task.shareDone().value_or(0)));
    reading_->setText(task.isBusy() ? tr("Cancel") : tr("Audit"));
    reading_->setToolTip(task.isBusy() ? tr("Stop reading. What has been read is kept.")
                                       : tr("Decode every clip that has not been decoded."));
    reading_->setVisible(task.isBusy() || isUnfinished);
}

void DataPage::refreshTitles() {
    const auto setTitle = [this](QWidget* tab, const QString& title, std::size_t count) {
        tabs_->setTabText(tabs_->indexOf(tab), count > 0 ? QString("%1 (%2)").arg(title).arg(count) : title);
    };
    setTitle(audit_, tr("Audit"), shown_ ? shown_->findings.size() : 0);
    setTitle(fixes_, tr("Fixes"), storedFixes(workbench_.experiment()).size());
}

void DataPage::refresh() {
    const BackgroundTask& task = workbench_.dataTask();
    if (shown_ != workbench_.data()) {
        shown_ = workbench_.data();
        const DataView none;
        overview_->setView(shown_ ? *shown_ : none);
        fixes_->setView(shown_ ? *shown_ : none);
        audit_->setView(shown_);
        length_->setView(shown_);
        splits_->setView(shown_);
        map_->setView(shown_);
        clips_->setView(shown_);
    }
    const bool hasPreview = workbench_.dataStore().preview() != nullptr;
    const bool hasFailed = !task.problem().isEmpty();
    splits_->setSettled(!hasFailed && !task.isBusy());
    if (!shown_ && hasFailed && hasPreview) {
        tabs_->setCurrentWidget(columns_);
    }
    const bool isEmpty = workbench_.experiment().data.sources.empty() || (hasFailed && !hasPreview);
    welcome_->setVisible(isEmpty);
    body_->setVisible(!isEmpty);
    QStringList problems = shown_ && !hasFailed ? describeObstacles(*shown_) : QStringList(task.problem());
    problems.removeAll(QString());
    setTextOrHide(problem_, problems.join('\n'));
    status_->setText(shown_ ? describeData(*shown_, workbench_.dataHolder()) : task.activity());
    refreshStatus();
    refreshTitles();
    QTimer::singleShot(0, this, &DataPage::makeRoomForClasses); // Once the page is laid out.
}

} // namespace headroom
