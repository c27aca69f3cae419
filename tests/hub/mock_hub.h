#pragma once

#include <QCryptographicHash>
#include <QRegularExpression>
#include <QTcpServer>
#include <QTcpSocket>

#include <map>

namespace headroom::test {

/// A hub on the loopback address. Like the real one, it redirects, and names a file in the redirect's headers.
class MockHub : public QTcpServer {
public:
    std::map<QString, QByteArray> files;
    qsizetype mostBytesPerReply = -1; ///< The connection breaks after this many.
    bool corrupts = false;
    bool honoursRanges = true;
    QString whenAbsent = "X-Error-Code: EntryNotFound\r\nX-Repo-Commit: abc123\r\n";
    int busyFor = 0; ///< So many requests.
    QStringList requests;

    MockHub() {
        listen(QHostAddress::LocalHost);
        connect(this, &QTcpServer::newConnection, this, [this] {
            QTcpSocket* socket = nextPendingConnection();
            connect(socket, &QTcpSocket::readyRead, this, [this, socket] {
                if (socket->peek(socket->bytesAvailable()).endsWith("\r\n\r\n")) {
                    requests << socket->readAll();
                    socket->write(answer(requests.last()));
                    socket->disconnectFromHost();
                }
            });
        });
    }

private:
    [[nodiscard]] QByteArray answer(const QString& request) {
        const QString path = request.section(' ', 1, 1);
        const QString name = path.section('/', -1, -1, QString::SectionSkipEmpty);
        const auto head = [](const QString& lines) {
            return ("HTTP/1.1 " + lines + "\r\nConnection: close\r\n\r\n").toUtf8();
        };
        if (busyFor > 0) {
            --busyFor;
            return head("429 Too Many Requests\r\nRetry-After: 0\r\nContent-Length: 0");
        }
        if (!files.contains(name)) {
            return head("404 Not Found\r\n" + whenAbsent + "Content-Length: 0");
        }
        QByteArray body = files.at(name);
        if (!path.startsWith("/store/")) {
            return head(QString("302 Found\r\nLocation: /store/%1\r\nX-Repo-Commit: abc123\r\nX-Linked-Etag: \"%2\"\r\n"
                                "X-Linked-Size: %3\r\nContent-Length: 0")
                            .arg(name, QCryptographicHash::hash(body, QCryptographicHash::Sha256).toHex())
                            .arg(body.size()));
        }
        const int from =
            honoursRanges ? QRegularExpression("Range: bytes=(\\d+)").match(request).captured(1).toInt() : 0;
        body = (corrupts ? body.toUpper() : body).mid(from);
        return head(QString("%1\r\nETag: \"other\"\r\nContent-Length: %2")
                        .arg(from > 0 ? "206 Partial" : "200 OK")
                        .arg(body.size())) +
               (request.startsWith("HEAD") ? QByteArray()
                                           : body.left(mostBytesPerReply < 0 ? body.size() : mostBytesPerReply));
    }
};

} // namespace headroom::test
