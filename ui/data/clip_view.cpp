#include "ui/data/clip_view.h"

#include "base/text.h"
#include "memory/planner/length_cost.h"
#include "ui/common/widgets.h"
#include "ui/data/clip_plot.h"

namespace headroom {

ClipView::ClipView(const Workbench& workbench)
    : workbench_(workbench), play_(makeButton(tr("Play"), "play", [this] { togglePlaying(); })),
      title_(makeLabel({}, "clip title")), problem_(makeProblemLabel("clip problem")),
      cost_(makeLabel({}, "clip cost")), plot_(new ClipPlot), player_(new Player) {
    player_->setParent(this);
    play_->setToolTip(tr("Or press Space in the table."));
    title_->setWordWrap(false);
    title_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* top = new QHBoxLayout;
    top->addWidget(play_);
    top->addWidget(title_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(textLines(this, 0.2));
    layout->addLayout(top);
    layout->addWidget(plot_, 1);
    layout->addWidget(problem_);
    layout->addWidget(cost_);

    connect(plot_, &ClipPlot::zoomed, this, &ClipView::draw);
    connect(plot_, &ClipPlot::picked, this, [this](double seconds) {
        plot_->setCursorAt(seconds);
        if (player_->isPlaying()) {
            play();
        }
    });
    connect(player_, &Player::moved, plot_, &ClipPlot::setCursorAt);
    connect(player_, &Player::stopped, this, [this](const QString& problem) {
        play_->setText(tr("Play"));
        if (!problem.isEmpty()) {
            setTextOrHide(problem_, problem);
        }
    });
    connect(player_, &Player::finished, plot_, [this] { plot_->setCursorAt(0); });
    connect(&drawing_, &BackgroundTask::progressed, this, [this] {
        if (info_.frames == 0) {
            cost_->setText(drawing_.activity());
        }
    });
    connect(&drawing_, &BackgroundTask::changed, this, [this] {
        if (!drawing_.problem().isEmpty()) {
            describe();
        }
    });
    for (const auto signal : {&Workbench::experimentChanged, &Workbench::modelChanged}) {
        connect(&workbench, signal, this, &ClipView::describe);
    }
    showClip(nullptr, 0);
}

void ClipView::showClip(std::shared_ptr<const DataView> view, std::size_t id) {
    if (view && view == view_ && id == id_) {
        return;
    }
    const bool sameClip = view && view_ && view->dataset.metadata == view_->dataset.metadata && id == id_;
    view_ = std::move(view);
    id_ = id;
    if (!sameClip) {
        player_->stop();
        drawing_.cancel();
        info_ = {};
        plot_->setPicture({}, true);
        plot_->setCursorAt(0);
        draw(0, INFINITY);
    }
    describe();
}

void ClipView::togglePlaying() {
    if (player_->isPlaying()) {
        player_->stop();
    } else if (play_->isEnabled()) {
        play();
    }
}

void ClipView::play() {
    play_->setText(tr("Stop"));
    player_->play(view_->dataset.clips[id_].source(), plot_->cursorAt());
}

void ClipView::draw(double fromSeconds, double toSeconds) {
    const bool isWhole = std::isinf(toSeconds);
    if (!view_ || view_->dataset.clips[id_].path.empty() || (!isWhole && info_.frames == 0)) {
        return;
    }
    const PictureFrame frame{static_cast<std::size_t>(std::max(plot_->width() * devicePixelRatio(), 400.0)),
                             fromSeconds, toSeconds};
    drawing_.start({}, [this, source = view_->dataset.clips[id_].source(), frame, isWhole](const Monitor& monitor) {
        monitor.check(); // A held arrow key queues work that is already out of date.
        return [this, isWhole, picture = drawClip(source, frame, monitor)] {
            plot_->setPicture(picture, isWhole);
            if (isWhole) {
                info_ = picture.info;
                describe();
            }
        };
    });
}

void ClipView::describe() {
    play_->setEnabled(info_.frames > 0);
    if (!view_) {
        describing_.cancel();
        title_->setText(tr("No clip is selected."));
        setTextOrHide(problem_, {});
        cost_->clear();
        return;
    }
    const Clip& clip = view_->dataset.clips[id_];
    title_->setText(qt(printable(clip.path.empty() ? clip.origin() : clip.fileName())));
    title_->setToolTip(plainToolTip(qt(printable(clip.name()))));
    describing_.start({}, [this, view = view_, id = id_, info = info_,
                           experiment = withoutData(workbench_.experiment()),
                           spec = workbench_.modelSpec().value_or(baseModelSpec())](const Monitor& monitor) {
        monitor.check();
        QStringList flaws;
        for (const std::string& flaw : view->flawsOf(id)) {
            flaws << qt(printable(flaw));
            flaws.back()[0] = flaws.back()[0].toUpper();
        }
        QString cost;
        if (info.frames > 0) {
            cost = tr("%1 s, %2 Hz, %3. ")
                       .arg(info.seconds(), 0, 'f', 2)
                       .arg(info.sampleRate)
                       .arg(qt(counted(static_cast<std::size_t>(info.channels), "channel")));
            try {
                cost += qt(describeClipCost(costOfLength(info.seconds(), experiment, spec), experiment));
            } catch (const Error& error) {
                cost += qt(error.what());
            }
        }
        return [this, flaws, cost] {
            setTextOrHide(problem_, flaws.isEmpty() ? drawing_.problem() : flaws.join('\n'));
            if (!cost.isEmpty() || !drawing_.isBusy()) {
                cost_->setText(cost);
            }
        };
    });
}

} // namespace headroom
