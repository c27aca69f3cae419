#pragma once

#include <QDockWidget>

class QPlainTextEdit;

namespace headroom {

class BackgroundTask;
class RunController;

/// What has happened since the window opened, with the time of each line.
class LogPane : public QDockWidget {
public:
    explicit LogPane(const RunController& run);

    /// Empty text is left out.
    void add(const QString& text);
    /// Adds why its work failed, whenever it does.
    void watch(const BackgroundTask& task);

private:
    void addMessagesOf(const RunController& run);

    QPlainTextEdit* lines_;
    std::size_t messagesSeen_ = 0;
};

} // namespace headroom
