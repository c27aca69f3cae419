#pragma once

#include <QTextBrowser>

namespace headroom {

/// The manual that is installed with the program, in a window of its own.
class ManualView : public QTextBrowser {
public:
    explicit ManualView(QWidget* parent);

    /// Such as "README.md" or "docs/cases.md".
    void showPage(const QString& page);

protected:
    void doSetSource(const QUrl& name, QTextDocument::ResourceType type) override;
    QVariant loadResource(int type, const QUrl& name) override;
};

} // namespace headroom
