#pragma once

#include "remote/facts.h"
#include "ui/state/background_task.h"

#include <QDialog>

class QLabel;
class QLineEdit;
class QListWidget;

namespace headroom {

/// Chooses a file or a folder of a server. It deletes itself when it closes.
class ServerBrowser : public QDialog {
public:
    using Then = std::function<void(const std::string& path)>;

    /// An empty `start` is the home folder there.
    ServerBrowser(Server server, const std::string& start, Then then, QWidget* parent);

protected:
    bool focusNextPrevChild(bool next) override;

private:
    void list(const std::string& path);
    void fill();
    /// The row that is selected, or else the folder that is shown.
    [[nodiscard]] std::string chosen() const;
    void choose();
    void refresh();

    Server server_;
    Then then_;
    ServerFolder folder_;
    QLineEdit* path_;
    QListWidget* entries_;
    QLabel* status_;
    QLabel* problem_;
    QPushButton* choose_;
    BackgroundTask task_;
};

class ServerChoice;

/// "Open on HOST…", which shows only while a server is chosen. The browser starts where the last one ended.
QPushButton* makeBrowseButton(const ServerChoice& choice, const QString& name, const ServerBrowser::Then& then);

} // namespace headroom
