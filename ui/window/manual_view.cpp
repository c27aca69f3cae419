#include "ui/window/manual_view.h"

#include "base/process.h"
#include "ui/common/widgets.h"

#include <QAbstractTextDocumentLayout>
#include <QRegularExpression>
#include <QScreen>
#include <QScrollBar>
#include <QShortcut>
#include <QTextBlock>

namespace headroom {
namespace {

/// "A full disk" is linked to as "a-full-disk".
QString anchorOf(const QString& heading) {
    static const QRegularExpression punctuation(R"([^\w\- ])");
    return heading.toLower().remove(punctuation).replace(' ', '-');
}

} // namespace

ManualView::ManualView(QWidget* parent) : QTextBrowser(parent) {
    setObjectName("manual");
    setWindowFlag(Qt::Window);
    setWindowTitle(tr("Headroom's manual (Alt+Left goes back)"));
    setAccessibleName(tr("Manual"));
    setOpenExternalLinks(true);
    for (const QKeySequence::StandardKey keys : {QKeySequence::Cancel, QKeySequence::Close}) {
        connect(new QShortcut(keys, this), &QShortcut::activated, this, &QWidget::close);
    }
    document()->setDocumentMargin(textLines(this, 1));
    resize(QSize(textLines(this, 64), textLines(this, 50)).boundedTo(screen()->availableSize() * 0.9));
}

void ManualView::showPage(const QString& page) {
    show();
    setSource(QUrl::fromLocalFile(qt((sharedFolder() / "manual" / pathOf(page)).string())));
    raise();
    activateWindow();
}

void ManualView::doSetSource(const QUrl& name, QTextDocument::ResourceType type) {
    QTextBrowser::doSetSource(name, type);
    // Qt gives Markdown's headings no anchors.
    for (QTextBlock block = document()->begin(); name.hasFragment() && block.isValid(); block = block.next()) {
        if (block.blockFormat().headingLevel() > 0 && anchorOf(block.text()) == name.fragment()) {
            QAbstractTextDocumentLayout* layout = document()->documentLayout();
            layout->blockBoundingRect(document()->lastBlock()); // Lays out all, so that the bar has its range.
            verticalScrollBar()->setValue(static_cast<int>(layout->blockBoundingRect(block).top()));
            return;
        }
    }
}

QVariant ManualView::loadResource(int type, const QUrl& name) {
    QVariant resource = QTextBrowser::loadResource(type, name);
    if (type != QTextDocument::ImageResource) {
        return resource;
    }
    QImage image = QImage::fromData(resource.toByteArray());
    image.setDevicePixelRatio(std::max(1.0, image.width() / (0.9 * width())));
    return image;
}

} // namespace headroom
