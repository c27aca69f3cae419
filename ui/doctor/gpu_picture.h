#pragma once

#include "memory/doctor/diagnosis.h"

#include <QWidget>

namespace headroom {

/// A device's memory as one bar, with the failed request below it at the same scale.
class GpuPicture : public QWidget {
public:
    explicit GpuPicture(const Diagnosis& diagnosis);

    [[nodiscard]] bool isEmpty() const { return slices_.empty() && !figures_.requestedBytes; }

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    [[nodiscard]] QBrush brushOf(GpuSlice::Use use) const;

    Figures figures_;
    std::optional<std::int64_t> limitBytes_;
    std::vector<GpuSlice> slices_;
};

} // namespace headroom
