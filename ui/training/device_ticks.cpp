#include "ui/training/device_ticks.h"

#include "base/format.h"
#include "base/units.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QSpinBox>

namespace headroom {

DeviceTicks::DeviceTicks(Workbench& workbench)
    : workbench_(workbench), layout_(new QVBoxLayout(this)), cpu_(new QCheckBox(tr("CPU"))), processes_(new QSpinBox) {
    cpu_->setObjectName("tick cpu");
    processes_->setObjectName("cpu processes");
    processes_->setAccessibleName(tr("Processes on the CPU"));
    processes_->setToolTip(plainToolTip(tr("Each is a rank with its share of the cores, as a card would be.")));
    processes_->setPrefix(tr("processes: "));
    processes_->setRange(1, 64);
    processes_->setKeyboardTracking(false);
    auto* row = new QHBoxLayout;
    row->addWidget(cpu_, 1);
    row->addWidget(processes_);
    layout_->setContentsMargins({});
    layout_->addLayout(row);
    connect(cpu_, &QCheckBox::clicked, this, [this](bool ticked) { ticked ? useCpu() : useCards(); });
    connect(processes_, &QSpinBox::valueChanged, this, &DeviceTicks::useCpu);
    connect(&workbench, &Workbench::experimentChanged, this, &DeviceTicks::refresh);
    looking_.start({}, [this](const Monitor&) {
        return [this, cards = installedCards()] {
            if (cards_.empty()) {
                setCards(cards);
            }
        };
    });
    refresh();
}

void DeviceTicks::setCards(const std::vector<Card>& cards) {
    qDeleteAll(std::exchange(cards_, {}));
    for (const Card& card : cards) {
        auto* tick =
            new QCheckBox(qt(fmt::format("{}: {}, {}", cards_.size(), card.name, formatBytes(card.totalBytes))));
        tick->setObjectName(qt(fmt::format("tick cuda:{}", cards_.size())));
        tick->setToolTip(plainToolTip(tick->text()));
        tick->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
        connect(tick, &QCheckBox::clicked, this, &DeviceTicks::useCards);
        layout_->insertWidget(static_cast<int>(cards_.size()), tick);
        cards_.push_back(tick);
    }
    refresh();
}

void DeviceTicks::useCards() {
    Json use = Json::array();
    for (std::size_t card = 0; card < cards_.size(); ++card) {
        if (cards_[card]->isChecked()) {
            use.push_back(fmt::format("cuda:{}", card));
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
        use = {cards_.empty() ? "cpu" : "cuda:0"};
    }
    for (std::size_t card = 0; card < cards_.size(); ++card) {
        cards_[card]->setChecked(std::ranges::count(use, fmt::format("cuda:{}", card)) > 0);
    }
    const QSignalBlocker quiet(processes_);
    cpu_->setChecked(use.front() == "cpu");
    processes_->setEnabled(cpu_->isChecked());
    processes_->setValue(static_cast<int>(std::ranges::count(use, "cpu")));
}

} // namespace headroom
