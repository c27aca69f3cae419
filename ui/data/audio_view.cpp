#include "ui/data/audio_view.h"

#include "remote/server_data.h"
#include "ui/common/widgets.h"
#include "ui/data/clip_plot.h"

#include <utility>

namespace headroom {

AudioView::AudioView(const QString& name, const QString& buttonName)
    : play_(makeButton(tr("Play"), buttonName, [this] { togglePlaying(); })), plot_(new ClipPlot), player_(new Player) {
    plot_->setObjectName(name + " plot");
    player_->setObjectName(name + " player");
    player_->setParent(this);
    play_->setToolTip(tr("Or double-click a clip in the table, or press Space there."));
    play_->setEnabled(false);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins({});
    layout->addWidget(plot_);

    connect(plot_, &ClipPlot::zoomed, this, &AudioView::draw);
    connect(plot_, &ClipPlot::picked, this, &AudioView::moveCursor);
    connect(player_, &Player::moved, plot_, &ClipPlot::setCursorAt);
    connect(player_, &Player::stopped, this, [this](const QString& problem) {
        play_->setText(tr("Play"));
        emit stopped(problem);
    });
    connect(player_, &Player::finished, plot_, [this] { plot_->setCursorAt(0); });
    connect(&drawing_, &BackgroundTask::changed, this, [this] {
        if (!drawing_.problem().isEmpty()) {
            play_->setEnabled(info_.frames > 0);
            emit drawn();
        }
    });
}

void AudioView::setSource(const std::optional<AudioSource>& source, const std::optional<Server>& holder) {
    source_ = holder ? std::nullopt : source;
    player_->stop();
    drawing_.cancel();
    fetched_.reset();
    playsOnceFetched_ = false;
    info_ = {};
    play_->setEnabled(source_.has_value());
    plot_->setPicture({}, true);
    plot_->setCursorAt(0);
    source&& holder ? fetch(*source, *holder) : draw(0, INFINITY);
}

void AudioView::fetch(const AudioSource& source, const Server& holder) {
    drawing_.start({}, [this, source, holder](const Monitor& monitor) {
        return [this, audio = std::make_shared<const ClipAudio>(holder, source, monitor)] {
            const bool plays = playsOnceFetched_;
            setSource(audio->source());
            fetched_ = audio;
            if (plays) {
                play();
            }
        };
    });
}

void AudioView::setModelRate(int sampleRate) {
    if (std::exchange(modelRate_, sampleRate) != sampleRate) {
        draw(0, INFINITY);
    }
}

void AudioView::togglePlaying() {
    if (player_->isPlaying()) {
        player_->stop();
    } else if (play_->isEnabled()) {
        play();
    } else {
        playsOnceFetched_ = !playsOnceFetched_;
    }
}

void AudioView::goTo(double fromSeconds, double toSeconds) {
    plot_->bringIntoView(fromSeconds, toSeconds);
    moveCursor(fromSeconds);
}

void AudioView::moveCursor(double seconds) {
    plot_->setCursorAt(seconds);
    if (player_->isPlaying()) {
        play();
    }
}

void AudioView::play() {
    play_->setText(tr("Stop"));
    player_->play(source_.value(), plot_->cursorAt());
}

void AudioView::draw(double fromSeconds, double toSeconds) {
    const bool isWhole = std::isinf(toSeconds);
    if (!source_ || (!isWhole && info_.frames == 0)) {
        return;
    }
    const PictureFrame frame{static_cast<std::size_t>(std::max(plot_->width() * devicePixelRatio(), 400.0)),
                             fromSeconds, toSeconds, modelRate_};
    drawing_.start({}, [this, source = *source_, frame, isWhole](const Monitor& monitor) {
        monitor.check(); // A held arrow key queues work that is already out of date.
        return [this, isWhole, picture = drawClip(source, frame, monitor)] {
            plot_->setPicture(picture, isWhole);
            if (isWhole) {
                info_ = picture.info;
                emit drawn();
            }
        };
    });
}

} // namespace headroom
