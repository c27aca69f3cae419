#pragma once

#include "analysis/examination.h"
#include "ui/state/background_task.h"

#include <QTimer>
#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace headroom {

class DiagnosisView;
class LogFollower;
class ServerChoice;
struct Server;

/// Any log, snapshot or run, and what the doctor makes of it.
class DoctorPage : public QWidget {
    Q_OBJECT

public:
    explicit DoctorPage(const ServerChoice& choice);

    /// A log is followed as it grows, until something else takes its place or its text is edited.
    void open(const fs::path& path);
    /// In place of what was there.
    void paste(const QString& text);

signals:
    void timelineWanted(const QString& name, const Timeline& timeline);

private:
    /// It is copied once, and not followed.
    void openOn(const Server& server, const std::string& path);
    // These two run in the background, and return what shows their findings.
    std::function<void()> readWhole(const fs::path& path, const QString& name, const Monitor& monitor);
    std::function<void()> readMore(const fs::path& path, const std::shared_ptr<LogFollower>& follower,
                                   const Monitor& monitor);
    void showFollowedText(const QString& text);
    void stopFollowing();
    void diagnose(const QString& text);
    void setInput(const QString& text, const QString& name);
    void showResult(const QString& name, const std::shared_ptr<const Examination>& result);
    void refresh();

    QPlainTextEdit* editor_;
    QLabel* input_;
    QPushButton* copy_;
    QPushButton* timeline_;
    DiagnosisView* view_;
    QTimer typing_;
    QTimer nextLook_;
    std::function<void()> look_; ///< Starts the next read of the log that is followed.
    QString shownText_;          ///< Of that log.
    QString name_;
    std::shared_ptr<const Examination> result_;
    BackgroundTask task_;
    BackgroundTask following_; ///< Apart from task_, whose every start and end redraws the diagnosis.
};

} // namespace headroom
