#include "ui/data/data_page.h"

#include "base/text.h"
#include "base/units.h"
#include "ui/charts/bar_chart.h"
#include "ui/common/key_form.h"
#include "ui/common/widgets.h"
#include "ui/data/clip_table_model.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>
#include <QScrollArea>
#include <QStackedWidget>
#include <QTableView>

#include <cmath>

namespace headroom {
namespace {

constexpr std::size_t mostClassBars = 12;

BarChart::Bars classBars(const DatasetSummary& summary) {
    BarChart::Bars bars;
    for (const auto& [label, count] : summary.labels) {
        bars.emplace_back(qt(label), static_cast<double>(count));
    }
    std::ranges::stable_sort(bars, std::greater(), &BarChart::Bars::value_type::second);
    bars.resize(std::min(bars.size(), mostClassBars));
    return bars;
}

/// At most nine bins, whose width is 1, 2 or 5 times a power of ten.
BarChart::Bars durationBars(const DataPreview& data) {
    if (data.summary.usable == 0) {
        return {};
    }
    double width = 0.01;
    for (int step = 0; data.summary.longest / width >= 9; ++step) {
        width *= step % 3 == 1 ? 2.5 : 2;
    }
    const auto binOf = [&](double seconds) { return static_cast<std::size_t>(seconds / width); };
    BarChart::Bars bars;
    for (std::size_t bin = 0; bin <= binOf(data.summary.longest); ++bin) {
        const double from = static_cast<double>(bin) * width;
        bars.emplace_back(QString("%1–%2").arg(from).arg(from + width), 0);
    }
    for (const Clip& clip : data.dataset.clips) {
        if (clip.usable()) {
            ++bars[binOf(clip.audio.seconds())].second;
        }
    }
    return bars;
}

QString describeData(const DataPreview& data) {
    const DatasetSummary& summary = data.summary;
    QString text =
        QObject::tr("%1, %2 in all, from %3 s to %4 s. %5, %6.")
            .arg(qt(counted(data.dataset.clips.size(), "clip")), qt(formatDuration(summary.seconds)))
            .arg(summary.shortest, 0, 'f', 2)
            .arg(summary.longest, 0, 'f', 2)
            .arg(qt(counted(summary.labels.size(), "class", "classes")),
                 summary.groups.empty() ? QObject::tr("no speakers") : qt(counted(summary.groups.size(), "speaker")));
    if (!data.split.train.empty()) {
        text += QObject::tr(" Split: %1 training, %2 validation, %3 test.")
                    .arg(data.split.train.size())
                    .arg(data.split.validation.size())
                    .arg(data.split.test.size());
    }
    return text;
}

QString describeDataProblems(const DataPreview& data, bool skipping) {
    QStringList lines{data.problem};
    const auto& clips = data.dataset.clips;
    if (const auto first = std::ranges::find_if_not(clips, &Clip::usable); first != clips.end()) {
        const QString count = qt(counted(clips.size() - static_cast<std::size_t>(data.summary.usable), "clip"));
        lines << (skipping ? QObject::tr("%1 will be skipped.")
                           : QObject::tr("%1 cannot be used: fix them, or tick “Skip bad clips”."))
                         .arg(count) +
                     QObject::tr(" Point at a red row for its cause. The first: ") + qt(first->problemMessage);
    }
    for (const Notice& notice : data.split.notices) {
        lines << (notice.warning ? qt(notice.message) : QString());
    }
    lines.removeAll(QString());
    return lines.join('\n');
}

} // namespace

DataPage::DataPage(Workbench& workbench)
    : workbench_(workbench), status_(makeLabel({}, "data status")), problem_(makeProblemLabel("data problem")),
      body_(new QStackedWidget), classes_(new BarChart("classes", Qt::Horizontal)),
      durations_(new BarChart("durations", Qt::Vertical)) {
    auto* form = new KeyForm(workbench);
    form->addHeading(tr("Dataset"));
    auto* buttons = new QWidget;
    auto* row = new QHBoxLayout(buttons);
    row->setContentsMargins({});
    row->addWidget(makeButton(tr("Open table…"), "open table", [this] { chooseTable(); }));
    row->addWidget(makeButton(tr("Open folder…"), "open folder", [this] { chooseFolder(); }));
    form->addWidget(buttons);
    form->addKeys({"data.source", "data.label", "data.group", "data.path_column", "data.root"});
    form->addHeading(tr("Held out"));
    form->addKeys({"data.validation_groups", "data.validation", "data.test_groups", "data.test", "data.split_seed"});
    form->addHeading(tr("Bad clips"));
    form->addKeys({"data.skip_bad_clips", "data.verify"});

    QLabel* empty =
        makeLabel(tr("Drop a dataset here, or open one on the left.\n\n"
                     "A CSV or TSV table has a row for each clip: its path, its label and, if known, its speaker.\n"
                     "A folder has one subfolder of audio for each class.\n\n"
                     "No data at hand? Choose File > Open Demo."));
    empty->setAlignment(Qt::AlignCenter);
    body_->addWidget(empty);
    body_->addWidget(makeOverview());

    auto* right = new QVBoxLayout;
    right->addWidget(status_);
    right->addWidget(problem_);
    right->addWidget(body_, 1);
    auto* layout = new QHBoxLayout(this);
    layout->addWidget(makeSidePanel(form));
    layout->addLayout(right, 1);

    connect(&workbench, &Workbench::dataChanged, this, &DataPage::refresh);
    connect(&workbench.dataTask(), &BackgroundTask::progressed, this, &DataPage::refreshStatus);
    refresh();
}

void DataPage::chooseTable() {
    const QString file = QFileDialog::getOpenFileName(this, tr("Open a table of clips"), {},
                                                      tr("Tables (*.csv *.tsv *.txt);;All files (*)"));
    if (!file.isEmpty()) {
        workbench_.setDataSource({file.toStdString()});
    }
}

void DataPage::chooseFolder() {
    const QString folder = QFileDialog::getExistingDirectory(this, tr("Open a folder with one folder per class"));
    if (!folder.isEmpty()) {
        workbench_.setDataSource({folder.toStdString()});
    }
}

QWidget* DataPage::makeOverview() {
    auto* table = new QTableView;
    table->setObjectName("clips");
    clips_ = new ClipTableModel(table);
    table->setModel(clips_);
    table->setSelectionBehavior(QAbstractItemView::SelectRows);
    table->setWordWrap(false);
    table->verticalHeader()->hide();
    table->verticalHeader()->setDefaultSectionSize(textLines(this, 1.5));
    table->horizontalHeader()->setSectionResizeMode(ClipTableModel::File, QHeaderView::Stretch);

    auto* overview = new QWidget;
    auto* charts = new QHBoxLayout;
    charts->addWidget(classes_);
    charts->addWidget(durations_);
    auto* layout = new QVBoxLayout(overview);
    layout->setContentsMargins({});
    layout->addLayout(charts, 4);
    layout->addWidget(table, 5);
    return overview;
}

void DataPage::refreshStatus() {
    const BackgroundTask& task = workbench_.dataTask();
    status_->setText(task.isBusy() || !shown_ ? task.activity() : describeData(*shown_));
}

void DataPage::refresh() {
    if (shown_ != workbench_.data()) {
        shown_ = workbench_.data();
        clips_->setPreview(shown_);
        if (shown_) {
            const bool cut = shown_->summary.labels.size() > mostClassBars;
            classes_->setBars(cut ? tr("Clips in the %1 largest classes").arg(mostClassBars) : tr("Clips per class"),
                              classBars(shown_->summary));
            durations_->setBars(tr("Clips by duration, in seconds"), durationBars(*shown_));
        }
    }
    body_->setCurrentIndex(shown_ || workbench_.dataTask().isBusy() ? 1 : 0);
    body_->widget(1)->setVisible(shown_ != nullptr);
    setTextOrHide(problem_, shown_ ? describeDataProblems(*shown_, workbench_.experiment().data.skipBadClips)
                                   : workbench_.dataTask().problem());
    refreshStatus();
}

} // namespace headroom
