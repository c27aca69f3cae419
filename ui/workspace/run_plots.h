#pragma once

#include "analysis/workspace.h"
#include "ui/common/widgets.h"
#include "ui/state/background_task.h"

#include <QWidget>

class QComboBox;

namespace headroom {

class LivePlot;

/// Of the chosen runs, in order. Further ones are not drawn.
inline constexpr std::array runInks{Ink::Blue, Ink::Orange, Ink::Green,  Ink::Red,
                                    Ink::Sky,  Ink::Purple, Ink::Yellow, Ink::Grey};

/// The chosen runs' curves over each other, and every run's score against its memory.
class RunPlots : public QWidget {
    Q_OBJECT

public:
    RunPlots();

    void setCurves(std::vector<RunEntry> chosen);
    void setDots(const std::vector<RunEntry>& all, const std::vector<RunEntry>& chosen);

signals:
    void picked(const std::filesystem::path& folder);

private:
    struct Dot {
        fs::path folder;
        double mebibytes = 0;
        std::array<double, 2> scores{}; ///< Of validation and test.
        std::size_t series = 0;
    };

    void drawDots();
    void pickNear(double key, double value);

    LivePlot* loss_;
    LivePlot* score_;
    LivePlot* memory_;
    QComboBox* split_;
    QLabel* hint_;
    std::vector<Dot> dots_;
    BackgroundTask reading_;
};

} // namespace headroom
