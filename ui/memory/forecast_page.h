#pragma once

#include <QWidget>

class QLabel;
class QPushButton;
class QScrollArea;

namespace headroom {

class Forecaster;
class ForecastView;
class KeyForm;
class RunController;
class Workbench;

/// What the job needs, with the settings that decide it, for this machine or another GPU.
class ForecastPage : public QWidget {
public:
    ForecastPage(Workbench& workbench, Forecaster& forecaster, const RunController& run);

private:
    QWidget* makeForm(Workbench& workbench);
    void addSuppositions(KeyForm& form, const Workbench& workbench);
    void refresh();
    void refreshMeasuring();

    const Workbench& workbench_;
    Forecaster& forecaster_;
    ForecastView* view_;
    QScrollArea* scroller_;
    QLabel* absence_;
    QPushButton* trial_;
    QPushButton* profile_;
    QPushButton* cancel_;
    QLabel* measured_;
};

} // namespace headroom
