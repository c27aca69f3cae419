#include "engine/distributed/comm/backends.h"

#include "support/test_main.h"

#include <QTcpServer>

using namespace headroom;

class RankStoreTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void listensOnlyAtTheAddressGiven() {
        QTcpServer other;
        QVERIFY(other.listen(QHostAddress::LocalHost));
        const quint16 port = other.serverPort();
        other.close();
        RankStore store({.ranks = 2, .address = "127.0.0.1", .port = port});
        store.open();
        store.set("key", "value");
        QCOMPARE(store.find("key"), "value");
        QVERIFY(!other.listen(QHostAddress::LocalHost, port));
        QVERIFY(other.listen(QHostAddress("127.0.0.2"), port)); // A socket on every interface would have this too.
    }
};

HEADROOM_TEST(RankStoreTest)
#include "rank_store_test.moc"
