#pragma once

#include "remote/server.h"
#include "ui/data/player.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QPushButton;

namespace headroom {

class ClipAudio;
class ClipPlot;

/// A clip to see and to hear. The spectrogram has the band that the model hears.
class AudioView : public QWidget {
    Q_OBJECT

public:
    /// `name` starts the names of its plot and its player.
    AudioView(const QString& name, const QString& buttonName);

    /// Nothing empties it. With a `holder`, the clip is first fetched from that server.
    void setSource(const std::optional<AudioSource>& source, const std::optional<Server>& holder = {});
    void setModelRate(int sampleRate);
    void togglePlaying();
    /// Shows that stretch, and puts the cursor at its start. What is playing goes on from there.
    void goTo(double fromSeconds, double toSeconds);
    [[nodiscard]] bool isPlaying() const { return player_->isPlaying(); }
    [[nodiscard]] ClipPlot& plot() const { return *plot_; }

    /// For the owner to place.
    [[nodiscard]] QPushButton* playButton() const { return play_; }
    /// Zero until the clip is drawn.
    [[nodiscard]] const AudioInfo& info() const { return info_; }
    [[nodiscard]] const BackgroundTask& drawing() const { return drawing_; }

signals:
    /// The whole clip has been drawn, or could not be.
    void drawn();
    /// `problem` is empty unless the sound failed.
    void stopped(const QString& problem);

private:
    void fetch(const AudioSource& source, const Server& holder);
    void draw(double fromSeconds, double toSeconds);
    void play();
    void moveCursor(double seconds);

    std::optional<AudioSource> source_;
    std::shared_ptr<const ClipAudio> fetched_;
    bool playsOnceFetched_ = false;
    int modelRate_ = 0;
    AudioInfo info_;
    QPushButton* play_;
    ClipPlot* plot_;
    Player* player_;
    BackgroundTask drawing_;
};

} // namespace headroom
