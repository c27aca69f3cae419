#include "ui/state/preferences.h"

#include "base/system.h"
#include "ui/common/widgets.h"

#include <QFileInfo>
#include <QMainWindow>
#include <QSplitter>

namespace headroom {
namespace {

constexpr int preferencesVersion = 1;
constexpr qsizetype mostRecent = 12;

/// In the order of Theme.
QStringList themeNames() {
    return {"system", "light", "dark"};
}

} // namespace

Preferences::Preferences() : settings_(QSettings::IniFormat, QSettings::UserScope, "headroom", "window") {}

Theme Preferences::theme() const {
    return static_cast<Theme>(std::max<qsizetype>(themeNames().indexOf(settings_.value("theme").toString()), 0));
}

void Preferences::setTheme(Theme theme) {
    store("theme", themeNames()[static_cast<int>(theme)]);
}

std::optional<Server> Preferences::server() const {
    try {
        return serverFromJson(Json::parse(settings_.value("server").toString().toStdString()));
    } catch (const Json::exception&) {
        return std::nullopt;
    }
}

void Preferences::setServer(const std::optional<Server>& server) {
    store("server", server ? qt(dumpJson(toJson(*server))) : QString());
}

QStringList Preferences::recent() const {
    QStringList paths = settings_.value("recent").toStringList();
    paths.removeIf([](const QString& path) { return !QFileInfo::exists(path); });
    return paths;
}

void Preferences::addRecent(const fs::path& path) {
    const QString whole = qt(resolvePath(path).string());
    QStringList paths = settings_.value("recent").toStringList(); // One on a disk that is not mounted may come back.
    paths.removeAll(whole);
    paths.prepend(whole);
    store("recent", paths.mid(0, mostRecent));
    emit recentChanged();
}

void Preferences::clearRecent() {
    settings_.remove("recent");
    emit recentChanged();
}

void Preferences::saveLayout(const QMainWindow& window) {
    store("layout/geometry", window.saveGeometry());
    store("layout/panes", window.saveState(preferencesVersion));
    for (const QSplitter* splitter : window.findChildren<QSplitter*>()) {
        // One that was never shown has no sizes of its own.
        if (!splitter->objectName().isEmpty() && !splitter->testAttribute(Qt::WA_PendingResizeEvent)) {
            store("layout/" + splitter->objectName(), splitter->saveState());
        }
    }
}

void Preferences::restoreLayout(QMainWindow& window) const {
    window.restoreGeometry(settings_.value("layout/geometry").toByteArray());
    window.restoreState(settings_.value("layout/panes").toByteArray(), preferencesVersion);
    for (QSplitter* splitter : window.findChildren<QSplitter*>()) {
        splitter->restoreState(settings_.value("layout/" + splitter->objectName()).toByteArray());
    }
}

void Preferences::store(const QString& key, const QVariant& value) {
    settings_.setValue("format_version", preferencesVersion);
    settings_.setValue(key, value);
}

} // namespace headroom
