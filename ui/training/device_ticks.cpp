#include "ui/training/device_ticks.h"

#include "base/format.h"
#include "base/units.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QSpinBox>

#include <utility>

namespace headroom {

DeviceTicks::DeviceTicks(Workbench& workbench)
    : workbench_(workbench), layout_(new QVBoxLayout(this)), cpu_(new QCheckBox(tr("CPU"))), processes_(new QSpinBox) {
    cpu_->setObjectName("tick cpu");
    processes_->setObjectName("cpu processes");
    processes_->setAccessibleName(tr("Processes on the CPU"));
    processes_->setToolTip(
        plainToolTip(tr("Each process is one rank with a share of the cores, standing in for a GPU.")));
    processes_->setPrefix(tr("processes: "));
    processes_->setRange(1, 64);
    processes_->setKeyboardTracking(false);
    auto* row = new QHBoxLayout;
    row->addWidget(cpu_, 1);
    row->addWidget(processes_);
    layout_->setContentsMargins({});
    layout_->addLayout(row);
    connect(cpu_, &QCheckBox::clicked, this, [this](bool ticked) { ticked ? useCpu() : useGpus(); });
    connect(processes_, &QSpinBox::valueChanged, this, &DeviceTicks::useCpu);
    connect(&workbench, &Workbench::experimentChanged, this, &DeviceTicks::refresh);
    const ServerChoice& choice = workbench.serverChoice();
    connect(&choice, &ServerChoice::gpusChanged, this, [this, &choice] { setGpus(choice.gpus()); });
    setGpus(choice.gpus());
}

void DeviceTicks::setGpus(const std::vector<Gpu>& gpus) {
    qDeleteAll(std::exchange(gpus_, {}));
    for (const Gpu& gpu : gpus) {
        auto* tick = new QCheckBox(qt(fmt::format("{}: {}, {}", gpus_.size(), gpu.name, formatBytes(gpu.totalBytes))));
        tick->setObjectName(qt(fmt::format("tick cuda:{}", gpus_.size())));
        tick->setToolTip(plainToolTip(tick->text()));
        tick->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        connect(tick, &QCheckBox::clicked, this, &DeviceTicks::useGpus);
        layout_->insertWidget(static_cast<int>(gpus_.size()), tick);
        gpus_.push_back(tick);
    }
    refresh();
}

void DeviceTicks::useGpus() {
    Json use = Json::array();
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
        if (gpus_[gpu]->isChecked()) {
            use.push_back(fmt::format("cuda:{}", gpu));
        }
    }
    workbench_.set("device.use", use.empty() ? Json() : use);
    refresh();
}

void DeviceTicks::useCpu() {
    workbench_.set("device.use", std::vector<std::string>(processes_->value(), "cpu"));
}

void DeviceTicks::refresh() {
    std::vector<std::string> use = workbench_.experiment().device.use;
    if (use.front() == "auto") {
        use = {gpus_.empty() ? "cpu" : "cuda:0"};
    }
    for (std::size_t gpu = 0; gpu < gpus_.size(); ++gpu) {
        gpus_[gpu]->setChecked(std::ranges::count(use, fmt::format("cuda:{}", gpu)) > 0);
    }
    const QSignalBlocker quiet(processes_);
    cpu_->setChecked(use.front() == "cpu");
    processes_->setEnabled(cpu_->isChecked());
    processes_->setValue(static_cast<int>(std::ranges::count(use, "cpu")));
}

} // namespace headroom
