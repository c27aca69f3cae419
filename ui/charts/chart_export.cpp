#include "ui/charts/chart_export.h"

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"

#include <qcustomplot.h>

#include <QBuffer>
#include <QPdfWriter>
#include <QSvgGenerator>

namespace headroom {

void saveChart(QCustomPlot& plot, const fs::path& file) {
    const QSize size = plot.size();
    const auto paintOn = [&](QPaintDevice& device) {
        QCPPainter painter(&device);
        painter.setModes(QCPPainter::pmVectorized | QCPPainter::pmNoCaching | QCPPainter::pmNonCosmetic);
        plot.toPainter(&painter, size.width(), size.height());
    };
    QBuffer bytes;
    bytes.open(QIODevice::WriteOnly);
    const std::string ending = lowerCase(file.extension().string());
    if (ending == ".png") {
        plot.toPixmap(size.width(), size.height(), 2).save(&bytes, "PNG");
    } else if (ending == ".svg") {
        QSvgGenerator picture;
        picture.setOutputDevice(&bytes);
        picture.setResolution(plot.logicalDpiX());
        picture.setSize(size);
        picture.setViewBox(QRect({}, size));
        paintOn(picture);
    } else if (ending == ".pdf") {
        QPdfWriter document(&bytes);
        document.setResolution(plot.logicalDpiX());
        document.setPageSize(QPageSize(QSizeF(size) / plot.logicalDpiX(), QPageSize::Inch, {}, QPageSize::ExactMatch));
        document.setPageMargins({});
        paintOn(document);
    } else {
        refuse("{}: a chart is saved as .png, .svg or .pdf. Give the file one of those endings.", file);
    }
    writeAtomically(file, {bytes.data().constData(), static_cast<std::size_t>(bytes.size())});
}

} // namespace headroom
