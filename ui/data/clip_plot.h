#pragma once

#include "audio/picture.h"

#include <qcustomplot.h>

namespace headroom {

/// A waveform above its spectrogram, with a cursor across both.
class ClipPlot : public QCustomPlot {
    Q_OBJECT

public:
    ClipPlot();

    /// A picture with no columns empties it. `isWhole` takes the zoom back too.
    void setPicture(const ClipPicture& picture, bool isWhole);
    /// Room between the two, on the same time axis, for the caller to draw in.
    QCPAxisRect* addLane();
    /// Moves or zooms the view, if that stretch is out of it or too short to be seen.
    void bringIntoView(double fromSeconds, double toSeconds);
    void setCursorAt(double seconds);
    [[nodiscard]] double cursorAt() const { return cursorAt_; }

signals:
    void zoomed(double fromSeconds, double toSeconds);
    void picked(double seconds);

protected:
    void changeEvent(QEvent* event) override;

private:
    void shareTimeAxis(QCPAxisRect* rect);
    void followRange(const QCPRange& range);
    void applyPalette();

    QCPAxisRect* spectrum_;
    QCPGraph* low_;
    QCPGraph* high_;
    QCPColorMap* map_;
    QCPMarginGroup* edges_;
    std::vector<QCPItemStraightLine*> cursors_;
    double cursorAt_ = 0;
    double seconds_ = 0;
    QPoint pressedAt_;
};

} // namespace headroom
