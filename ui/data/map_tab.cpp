#include "ui/data/map_tab.h"

#include "base/text.h"
#include "map/map_export.h"
#include "runs/output.h"
#include "ui/common/widgets.h"
#include "ui/data/map_canvas.h"
#include "ui/data/map_legend.h"
#include "ui/data/tap_curves.h"
#include "ui/state/run_controller.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLabel>
#include <QPushButton>
#include <QRegularExpression>
#include <QScrollArea>
#include <QSlider>

namespace headroom {

MapTab::MapTab(Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), canvas_(new MapCanvas), legend_(new MapLegend), curves_(new TapCurves),
      draw_(makeButton({}, "draw map", [this] { drawing_.isBusy() ? drawing_.cancel() : draw(); })),
      save_(makeButton(tr("Save…"), "save map", [this] { askToSave(); })), colour_(new QComboBox),
      tap_(new QSlider(Qt::Horizontal)), tapName_(new QLabel(tr("Tap"))), status_(makeLabel({}, "map status")),
      problem_(makeProblemLabel("map problem")) {
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.3), 0, 0);
    layout->setSpacing(0);
    layout->addWidget(canvas_, 1);
    layout->addWidget(legend_);
    layout->addWidget(makeControls());
    connectParts();
    refresh();
}

QWidget* MapTab::makeControls() {
    save_->setToolTip(tr("As a table of the points, or as a picture."));
    colour_->setObjectName("map colour");
    colour_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    tap_->setObjectName("map tap");
    tap_->setAccessibleName(tr("Tap"));
    tap_->setToolTip(tr("The layer whose output is mapped. Tap 0 is the input of the first layer."));
    tap_->setPageStep(1);
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(draw_, 1);
    buttons->addWidget(save_);
    auto* form = new QFormLayout;
    form->addRow(tr("Colour"), colour_);
    form->addRow(tapName_, tap_);
    auto* controls = new QWidget;
    auto* column = new QVBoxLayout(controls);
    column->setContentsMargins(textLines(this, 0.5), 0, 0, 0);
    column->addLayout(buttons);
    column->addWidget(problem_);
    column->addLayout(form);
    column->addWidget(curves_);
    column->addWidget(status_);
    column->addStretch();
    auto* area = new QScrollArea;
    area->setWidget(controls);
    area->setWidgetResizable(true);
    area->setFrameShape(QFrame::NoFrame);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    area->setFixedWidth(textLines(this, 19));
    return area;
}

void MapTab::connectParts() {
    const auto choose = [this](ClipIds points) {
        std::ranges::transform(points, points.begin(), [this](std::size_t point) { return map_->ids[point]; });
        emit clipsChosen(points);
    };
    canvas_->describe = [this](std::size_t point) { return describePoint(point); };
    connect(canvas_, &MapCanvas::lassoed, this, choose);
    connect(legend_, &MapLegend::chosen, this, choose);
    connect(canvas_, &MapCanvas::clicked, this, [this](std::size_t point) { emit clipClicked(map_->ids[point]); });
    connect(curves_, &TapCurves::chosen, tap_, &QSlider::setValue);
    connect(tap_, &QSlider::valueChanged, this, &MapTab::showTap);
    connect(colour_, &QComboBox::currentIndexChanged, this, &MapTab::recolour);
    for (const BackgroundTask* task : {&drawing_, &layingOut_, &colouringTask_, &saving_}) {
        connect(task, &BackgroundTask::progressed, this, &MapTab::refresh);
        connect(task, &BackgroundTask::changed, this, &MapTab::refresh);
    }
    connect(&workbench_, &Workbench::modelChanged, this, &MapTab::refresh);
    connect(&run_, &RunController::updated, this,
            [this] { run_.usesDevice() && drawing_.isBusy() ? drawing_.cancel() : refresh(); });
}

std::size_t MapTab::tap() const {
    return static_cast<std::size_t>(tap_->value());
}

void MapTab::draw() {
    drawing_.start(tr("Starting…"), workbench_.withDataHere([this, view = view_, experiment = workbench_.experiment()](
                                                                const Monitor& monitor) {
        return [this, map = std::make_shared<const ClipMap>(mapClips(view->dataset, experiment, monitor))] {
            workbench_.dataStore().setMap(map);
        };
    }));
}

void MapTab::setView(std::shared_ptr<const DataView> view) {
    if (!view || !view_ || view->dataset.metadata != view_->dataset.metadata) {
        drawing_.cancel();
    }
    view_ = std::move(view);
    const auto before = std::exchange(map_, view_ ? view_->map : nullptr);
    unmapped_ = !map_ ? 0 : clipsWhere(view_->dataset.clips, [&](const Clip& clip) {
                                return clip.usable() && !map_->pointOf(&clip - view_->dataset.clips.data());
                            }).size();
    if (map_ != before) {
        const QSignalBlocker quiet(tap_);
        layouts_.clear();
        saved_.clear();
        canvas_->setPlaces({});
        canvas_->setColouring(colouring_ = nullptr);
        legend_->setColouring(nullptr);
        tap_->setRange(0, map_ ? static_cast<int>(map_->taps.size()) - 1 : 0);
        tap_->setValue(map_ ? static_cast<int>(map_->homeTap) : 0);
        showTap();
        emit mapChanged();
    }
    const QSignalBlocker quiet(colour_);
    const QVariant chosen = colour_->currentData();
    colour_->clear();
    for (const std::string& name : map_ ? colouringNames(*view_, view_->labelChecks) : std::vector<std::string>()) {
        colour_->addItem(qt(printable(name)), QByteArray::fromStdString(name));
    }
    colour_->setCurrentIndex(std::max(colour_->findData(chosen), 0));
    recolour();
}

void MapTab::showTap() {
    tapName_->setText(map_ ? tr("Tap %1").arg(tap()) : tr("Tap"));
    curves_->setTaps(map_ ? map_->taps : std::vector<TapSummary>(), tap());
    if (!map_ || layouts_.contains(tap())) {
        canvas_->setPlaces(map_ ? layouts_.at(tap()) : MapLayout());
        layingOut_.cancel();
        return;
    }
    layingOut_.start(tr("Laying out the map…"), [this, map = map_, shown = tap()](const Monitor& monitor) {
        return [this, shown, layout = map->layoutAt(shown, monitor)] { canvas_->setPlaces(layouts_[shown] = layout); };
    });
}

void MapTab::recolour() {
    if (!map_) {
        colouringTask_.cancel();
        return;
    }
    colouringTask_.start({}, [this, view = view_, name = colour_->currentData().toByteArray()](const Monitor&) {
        return [this, colouring = std::make_shared<const MapColouring>(
                          colourBy(name.toStdString(), *view, *view->map, view->labelChecks))] {
            canvas_->setColouring(colouring_ = colouring);
            legend_->setColouring(colouring);
        };
    });
}

void MapTab::showSelection(const ClipIds& ids) {
    std::vector<std::size_t> points;
    for (const std::size_t id : ids) {
        if (const auto point = map_ ? map_->pointOf(id) : std::nullopt) {
            points.push_back(*point);
        }
    }
    canvas_->setSelection(points);
}

QString MapTab::describePoint(std::size_t point) const {
    const Dataset& dataset = view_->dataset;
    const Clip& clip = dataset.clips[map_->ids[point]];
    std::vector<std::string> lines{clip.fileName()};
    for (const auto& [name, value] : {std::pair{dataset.labelColumn, clip.label.str()},
                                      {dataset.groupColumn, clip.group.str()},
                                      {colouring_->title, colouring_->textOf(point)}}) {
        if (const std::string line = std::string(name).append(": ").append(value);
            !value.empty() && std::ranges::count(lines, line) == 0) {
            lines.push_back(line);
        }
    }
    QStringList shown;
    for (const std::string& line : lines) {
        shown << qt(printable(line.substr(0, 300)));
    }
    return shown.join('\n');
}

void MapTab::askToSave() {
    QFileDialog dialog(this, tr("Save the map"), {}, tr("Picture (*.svg);;Table (*.tsv *.csv)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("svg");
    dialog.selectFile("map");
    connect(&dialog, &QFileDialog::filterSelected, this,
            [&](const QString& filter) { dialog.setDefaultSuffix(filter.contains("svg") ? "svg" : "tsv"); });
    if (dialog.exec() == QDialog::Accepted && save_->isEnabled()) {
        saveTo(dialog.selectedFiles().first());
    }
}

void MapTab::saveTo(const QString& file) {
    saving_.start(tr("Saving…"), [this, file, view = view_, shown = tap(), layout = layouts_.at(tap()),
                                  colouring = colouring_](const Monitor&) {
        const bool isPicture = !file.contains(QRegularExpression(R"(\.(tsv|csv|txt)$)"));
        Output(pathOf(file), isPicture ? OutputKind::Chart : OutputKind::Figures, Output::confirmed)
            .write([&](const fs::path& path) {
                isPicture ? saveMapPicture(path, *view, *view->map, shown, layout, *colouring)
                          : saveMapTable(path, *view, *view->map, layout, view->labelChecks);
            });
        return [this, file] { saved_ = tr("Wrote %1.").arg(file); };
    });
}

QString MapTab::describeState() const {
    QStringList lines{saved_};
    for (const Notice& notice : map_->notices) {
        lines << qt(printable(notice.message));
    }
    if (unmapped_ > 0) {
        lines << tr("Draw again to add %1.").arg(qt(counted(unmapped_, "clip")));
    }
    if (map_->model != workbench_.experiment().model.source) {
        lines << tr("This is the map of %1.").arg(qt(printable(map_->model)));
    }
    lines << tr("Click a point to hear it. Drag around points to select them. Scroll to zoom, and right-drag to pan.")
          << qt(describeTaps(*map_)) + tr(" Its findings are in the Audit tab.");
    lines.removeAll(QString());
    return lines.join("\n\n");
}

void MapTab::refresh() {
    QString activity;
    QString problem;
    for (const BackgroundTask* task : {&colouringTask_, &saving_, &layingOut_, &drawing_}) {
        activity = task->activity().isEmpty() ? activity : task->activity();
        problem = task->problem().isEmpty() ? problem : task->problem();
    }
    const bool hasModel = workbench_.modelSpec().has_value();
    draw_->setText(drawing_.isBusy() ? tr("Cancel") : (map_ ? tr("Draw again") : tr("Draw the map")));
    draw_->setEnabled(drawing_.isBusy() || (view_ && hasModel && !run_.usesDevice()));
    save_->setEnabled(colouring_ && layouts_.contains(tap()));
    colour_->setEnabled(hasMap());
    tap_->setEnabled(hasMap());
    setTextOrHide(problem_, problem);
    status_->setText(!canvas_->hasPoints() ? QString() : (activity.isEmpty() ? describeState() : activity));
    canvas_->setPlaceholder(
        !activity.isEmpty()
            ? activity
            : tr("The map shows every clip as a point, near the clips that the model hears as alike. It also finds "
                 "near copies, outliers and doubtful labels.\n\n") +
                  (hasModel ? tr("Press Draw the map. Each clip passes through the model once, and is then cached.")
                            : tr("First choose a model on the Model page.")));
}

} // namespace headroom
