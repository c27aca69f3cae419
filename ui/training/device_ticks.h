#pragma once

#include "hardware/gpus.h"

#include <QWidget>

class QCheckBox;
class QSpinBox;
class QVBoxLayout;

namespace headroom {

class Workbench;

/// device.use as a tick for each GPU of the machine that trains, and one for the CPU with its number of processes.
class DeviceTicks : public QWidget {
public:
    explicit DeviceTicks(Workbench& workbench);

    void setGpus(const std::vector<Gpu>& gpus);

private:
    void useGpus();
    void useCpu();
    void refresh();

    Workbench& workbench_;
    QVBoxLayout* layout_;
    QCheckBox* cpu_;
    QSpinBox* processes_;
    std::vector<QCheckBox*> gpus_;
};

} // namespace headroom
