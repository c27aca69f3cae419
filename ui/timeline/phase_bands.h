#pragma once

#include "memory/trace/timeline.h"

#include <qcustomplot.h>

namespace headroom {

/// Over a timeline: a strip for each phase, the blocks' names where they have room, and a key below the axis.
class PhaseBands : public QCPLayerable {
public:
    struct Band {
        double fromSeconds = 0;
        double toSeconds = 0;
        Phase phase = Phase::Load;
        QString block; ///< Empty where the band is of several.
    };

    explicit PhaseBands(QCustomPlot& plot) : QCPLayerable(&plot, "grid") {}

    void setBands(std::vector<Band> bands, const QString& unit);
    [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

protected:
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    void draw(QCPPainter* painter) override;

private:
    void drawKey(QCPPainter& painter) const;
    [[nodiscard]] QColor colorOf(Phase phase, int alpha) const;

    std::vector<Band> bands_;
    QString unit_;
};

} // namespace headroom
