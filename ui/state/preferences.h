#pragma once

#include "remote/server.h"
#include "ui/common/theme.h"

#include <QObject>
#include <QSettings>

#include <filesystem>

class QMainWindow;

namespace headroom {

/// What the window remembers from one start to the next. A value that cannot be read counts as unset.
class Preferences : public QObject {
    Q_OBJECT

public:
    Preferences();

    [[nodiscard]] Theme theme() const;
    void setTheme(Theme theme);

    /// Nothing for this machine.
    [[nodiscard]] std::optional<Server> server() const;
    void setServer(const std::optional<Server>& server);

    /// Experiments and runs that still exist, the latest first.
    [[nodiscard]] QStringList recent() const;
    void addRecent(const std::filesystem::path& path);
    void clearRecent();

    /// The window's place and size, its panes, and its named splitters.
    void saveLayout(const QMainWindow& window);
    void restoreLayout(QMainWindow& window) const;

signals:
    void recentChanged();

private:
    void store(const QString& key, const QVariant& value);

    QSettings settings_;
};

} // namespace headroom
