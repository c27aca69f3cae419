#pragma once

#include "ui/state/background_task.h"

#include <QWidget>

class QLabel;
class QPushButton;

namespace headroom {

class Forecaster;
class LayerPicker;
class ProbePanel;
class RunController;
class Workbench;

/// The model: where it comes from, which blocks are frozen and tapped, and its head.
class ModelPage : public QWidget {
public:
    ModelPage(Workbench& workbench, const Forecaster& forecaster, const RunController& run);

    /// Writes the tapped layers' outputs for every clip of the dataset.
    void exportFeatures(const QString& file);

private:
    QWidget* makeForm();
    void refresh();
    void refreshExport();

    Workbench& workbench_;
    const Forecaster& forecaster_;
    const RunController& run_;
    QLabel* status_;
    QLabel* problem_;
    QLabel* hint_;
    LayerPicker* picker_;
    ProbePanel* probe_;
    QPushButton* exportButton_;
    QLabel* exportStatus_;
    QString exported_;
    BackgroundTask export_;
};

} // namespace headroom
