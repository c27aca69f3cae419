#include "ui/window/notification.h"

#include <QApplication>
#include <QDBusConnection>
#include <QDBusMessage>

namespace headroom {

void notifyDesktop(QWidget* window, const QString& title, const QString& text) {
    QApplication::alert(window);
    // With no address, as over SSH, the default connection would start a bus of its own.
    const QString address = qEnvironmentVariable("DBUS_SESSION_BUS_ADDRESS");
    if (address.isEmpty()) {
        return;
    }
    const QString service = "org.freedesktop.Notifications";
    QDBusMessage call = QDBusMessage::createMethodCall(service, "/org/freedesktop/Notifications", service, "Notify");
    constexpr uint replacesNone = 0;
    constexpr int usualTime = -1;
    call << QString("Headroom") << replacesNone << QString("headroom") << title << text.toHtmlEscaped() << QStringList()
         << QVariantMap{{"desktop-entry", "headroom"}} << usualTime;
    QDBusConnection::connectToBus(address, address).send(call);
}

} // namespace headroom
