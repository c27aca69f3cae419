#pragma once

#include <QWidget>

class QListWidget;

namespace headroom {

class Preferences;

/// What an empty window shows: ways to start, the examples, and recent work.
class WelcomePage : public QWidget {
    Q_OBJECT

public:
    /// Each of `starts` becomes a button, with its status tip beside it.
    WelcomePage(const Preferences& preferences, const QList<QAction*>& starts);

signals:
    void exampleChosen(const QString& name);
    void recentChosen(const QString& path);

private:
    void showRecent(const QStringList& paths);

    QListWidget* recent_;
};

} // namespace headroom
