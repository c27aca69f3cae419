#pragma once

#include "ui/charts/live_plot.h"
#include "ui/timeline/phase_bands.h"

namespace headroom {

/// Memory against time. Only what is in view is drawn, at one column a pixel, each with its highest peak,
/// which is stacked by the kinds of its tensors.
class TimelinePlot : public LivePlot {
    Q_OBJECT

public:
    TimelinePlot();

    /// Both must live until the next call. `other` is drawn as one line, and may be null.
    void setTimelines(const Timeline& timeline, const Timeline* other = nullptr, const QString& otherName = {});
    /// The highest point within a few pixels of a time, so that a spike is easy to pick.
    [[nodiscard]] std::size_t pointNear(double seconds) const;

    [[nodiscard]] const QCPGraph& peaks() const { return *peak_; }
    /// The sum of a kind and those below it. It is empty for a kind that is too small to see.
    [[nodiscard]] const QCPGraph& stackUpTo(TensorKind kind) const { return *kinds_[static_cast<std::size_t>(kind)]; }
    [[nodiscard]] const PhaseBands& bands() const { return *bands_; }

protected:
    void prepare(const QCPRange& view) override;

private:
    void drawColumns(const std::vector<TimelineColumn>& columns);
    void drawKinds(const std::vector<TimelineColumn>& columns);
    void drawLimits(const QCPRange& view, std::int64_t topBytes);
    [[nodiscard]] double scaled(std::int64_t bytes) const { return static_cast<double>(bytes) / unitBytes_; }

    const Timeline* timeline_ = nullptr;
    const Timeline* other_ = nullptr;
    double unitBytes_ = 1;
    std::array<QCPGraph*, allTensorKinds.size()> kinds_;
    PhaseBands* bands_;
    QCPGraph* peak_;
    QCPGraph* reserved_;
    QCPGraph* free_;
    QCPGraph* budget_;
    QCPGraph* forecast_;
    QCPGraph* failures_;
    QCPGraph* otherPeak_;
};

/// The unit that suits a chart whose values reach `bytes`: its size and its name.
std::pair<double, QString> chartUnitFor(std::int64_t bytes);

} // namespace headroom
