#include "ui/doctor/gpu_picture.h"

#include "base/units.h"
#include "ui/common/widgets.h"

#include <QPainter>

#include <cmath>

namespace headroom {

GpuPicture::GpuPicture(const Diagnosis& diagnosis)
    : figures_(diagnosis.figures), limitBytes_(diagnosis.limitBytes), slices_(slicesOf(diagnosis)) {
    setObjectName("gpu picture");
    setAccessibleName(tr("Device memory"));
    setFixedHeight(
        textLines(this, (slices_.empty() ? 0 : 3.2 + 1.3 * std::ceil(static_cast<double>(slices_.size()) / 2)) +
                            (figures_.requestedBytes ? 1.5 : 0)));
}

void GpuPicture::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter(this);
    const int line = textLines(this, 1);
    std::int64_t whole = 0;
    for (const GpuSlice& slice : slices_) {
        whole += slice.bytes;
    }
    const std::int64_t scale =
        std::max({whole, figures_.requestedBytes.value_or(0), limitBytes_.value_or(0), std::int64_t{1}});
    const auto lengthOf = [&](std::int64_t bytes) {
        return (width() - 2) * static_cast<double>(bytes) / static_cast<double>(scale);
    };
    const auto write = [&](double left, double top, const QString& text) {
        painter.drawText(QRectF(left, top, width() - left, line), Qt::AlignLeft, text);
    };
    const auto size = [](std::int64_t bytes) { return qt(formatBytes(bytes)); };
    double top = 0;
    if (!slices_.empty()) {
        QString title = figures_.device ? tr("Device %1").arg(*figures_.device) : tr("Memory");
        title += figures_.totalBytes ? ": " + size(*figures_.totalBytes) : tr(", size unknown");
        write(0, 0,
              title + (limitBytes_ ? tr(", with %1 allowed (the dashed line)").arg(size(*limitBytes_)) : QString()));
        const QRectF bar(0, 1.2 * line, lengthOf(figures_.totalBytes.value_or(whole)), 1.8 * line);
        double left = 0;
        for (const GpuSlice& slice : slices_) {
            painter.fillRect(QRectF(left, bar.top(), lengthOf(slice.bytes), bar.height()), brushOf(slice.use));
            left += lengthOf(slice.bytes);
        }
        painter.drawRect(bar);
        if (limitBytes_) {
            painter.save();
            painter.setPen(QPen(inkColor(Ink::Red, this), 2, Qt::DashLine));
            painter.drawLine(QLineF(lengthOf(*limitBytes_), bar.top() - 2, lengthOf(*limitBytes_), bar.bottom() + 2));
            painter.restore();
        }
        top = 3.2 * line;
    }
    if (const auto& requested = figures_.requestedBytes) {
        const QRectF bar(0, top, slices_.empty() ? 0 : std::max(lengthOf(*requested), 2.0), line);
        painter.fillRect(bar, inkColor(Ink::Red, this));
        const QString text = tr("Requested: %1").arg(size(*requested));
        const bool inside = bar.width() > width() / 2.0;
        painter.setPen(palette().color(inside ? QPalette::Base : QPalette::WindowText));
        write((inside ? 0 : bar.right()) + (slices_.empty() ? 0 : line / 3.0), top, text);
        painter.setPen(palette().color(QPalette::WindowText));
        top += 1.5 * line;
    }
    for (int place = 0; const GpuSlice& slice : slices_) {
        const QPointF corner(place % 2 == 0 ? 0 : std::min(width() / 2.0, 21.0 * line),
                             top + 1.3 * line * std::floor(place / 2.0));
        const QRectF patch(corner + QPointF(0, 0.15 * line), QSizeF(0.7 * line, 0.7 * line));
        painter.fillRect(patch, brushOf(slice.use));
        painter.drawRect(patch);
        write(corner.x() + 1.1 * line, corner.y(), qt(slice.title) + ": " + size(slice.bytes));
        ++place;
    }
}

QBrush GpuPicture::brushOf(GpuSlice::Use use) const {
    switch (use) {
    case GpuSlice::Use::Allocated:
        return inkColor(Ink::Blue, this);
    case GpuSlice::Use::Unused:
        return inkColor(Ink::Sky, this);
    case GpuSlice::Use::Outside:
        return inkColor(Ink::Orange, this);
    case GpuSlice::Use::Free:
        return palette().base();
    case GpuSlice::Use::Unstated:
        break;
    }
    return {inkColor(Ink::Grey, this), Qt::BDiagPattern};
}

} // namespace headroom
