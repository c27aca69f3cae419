#include "ui/data/clip_view.h"

#include "base/text.h"
#include "memory/planner/length_cost.h"
#include "ui/common/widgets.h"
#include "ui/data/audio_view.h"

#include <QBoxLayout>
#include <QLabel>
#include <QPushButton>

namespace headroom {

ClipView::ClipView(const Workbench& workbench)
    : workbench_(workbench), title_(makeLabel({}, "clip title")), problem_(makeProblemLabel("clip problem")),
      cost_(makeLabel({}, "clip cost")), audio_(new AudioView("clip", "play")) {
    title_->setWordWrap(false);
    title_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* top = new QHBoxLayout;
    top->addWidget(audio_->playButton());
    top->addWidget(title_, 1);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->setSpacing(textLines(this, 0.2));
    layout->addLayout(top);
    layout->addWidget(audio_, 1);
    layout->addWidget(problem_);
    layout->addWidget(cost_);

    connect(audio_, &AudioView::drawn, this, &ClipView::describe);
    connect(audio_, &AudioView::stopped, this, [this](const QString& problem) {
        if (!problem.isEmpty()) {
            setTextOrHide(problem_, problem);
        }
    });
    connect(&audio_->drawing(), &BackgroundTask::progressed, this, [this] {
        if (audio_->info().frames == 0) {
            cost_->setText(audio_->drawing().activity());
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
        const Clip* clip = view_ ? &view_->dataset.clips[id_] : nullptr;
        audio_->setSource(clip == nullptr || clip->path.empty() ? std::nullopt : std::optional(clip->source()),
                          workbench_.dataHolder());
    }
    describe();
}

void ClipView::togglePlaying() {
    audio_->togglePlaying();
}

void ClipView::describe() {
    const ModelSpec spec = workbench_.modelSpec().value_or(baseModelSpec());
    audio_->setModelRate(spec.sampleRate);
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
    describing_.start({}, [this, view = view_, id = id_, info = audio_->info(),
                           experiment = withoutData(workbench_.experiment()), spec](const Monitor& monitor) {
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
            cost += info.sampleRate > spec.sampleRate
                        ? tr("The model hears up to %1 kHz. ").arg(spec.sampleRate / 2000.0)
                        : "";
            try {
                cost += qt(describeClipCost(costOfLength(info.seconds(), experiment, spec), experiment));
            } catch (const Error& error) {
                cost += qt(error.what());
            }
        }
        return [this, flaws, cost] {
            setTextOrHide(problem_, flaws.isEmpty() ? audio_->drawing().problem() : flaws.join('\n'));
            if (!cost.isEmpty() || !audio_->drawing().isBusy()) {
                cost_->setText(cost);
            }
        };
    });
}

} // namespace headroom
