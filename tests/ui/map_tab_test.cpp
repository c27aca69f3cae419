#include "base/system.h"
#include "layout_faults.h"
#include "support/maps.h"
#include "ui/data/map_canvas.h"
#include "ui/data/map_tab.h"
#include "ui/data/player.h"
#include "window_driver.h"

#include <QListWidget>
#include <QSlider>
#include <QToolTip>

using namespace headroom;
using namespace headroom::test;

class MapTabTest : public QObject, WindowDriver {
    Q_OBJECT

    MapCanvas* canvas_ = nullptr;

    Workbench& bench() { return window_->workbench(); }

    void lasso(const QRect& box) {
        QTest::mousePress(canvas_, Qt::LeftButton, {}, box.topLeft());
        for (const QPoint corner : {box.topRight(), box.bottomRight(), box.bottomLeft()}) {
            QMouseEvent move(QEvent::MouseMove, corner, corner, Qt::NoButton, Qt::LeftButton, {});
            QApplication::sendEvent(canvas_, &move);
        }
        QTest::mouseRelease(canvas_, Qt::LeftButton, {}, box.bottomLeft());
    }

    /// The one that is farthest from any other.
    std::size_t lonePoint() {
        std::pair<double, std::size_t> best;
        for (std::size_t point = 0; point < 12; ++point) {
            double gap = INFINITY;
            for (std::size_t other = 0; other < 13; ++other) {
                gap = other == point ? gap
                                     : std::min(gap, QLineF(canvas_->placeOf(point), canvas_->placeOf(other)).length());
            }
            best = std::max(best, {gap, point});
        }
        return best.second;
    }

private Q_SLOTS:
    void initTestCase() {
        openWindow();
        bench().replace(babbleExperiment(*scratch_));
        canvas_ = find<MapCanvas>("map");
        QTRY_VERIFY(find<QPushButton>("draw map")->isEnabled());
        reveal(canvas_);
        find<QPushButton>("draw map")->click();
        QTRY_VERIFY(canvas_->hasPoints());
    }

    void cleanupTestCase() {
        window_.reset();
        applyTheme(Theme::System);
    }

    void itIsLaidOutSoundly() {
        for (const QString theme : {"dark", "light"}) {
            trigger(theme + " theme");
            find<QComboBox>("map colour")->setCurrentText(theme == "dark" ? "loss" : "label");
            QTRY_COMPARE(find<QListWidget>("map legend")->count(), theme == "dark" ? 5 : 2);
            QTRY_COMPARE(clippingFaults(window_.get()), QStringList());
            QTRY_COMPARE(canvas_->grab().toImage().pixelColor(0, 0).lightness() < 128, theme == "dark");
            if (const auto folder = environment("HEADROOM_SHOTS")) {
                QVERIFY(window_->grab().save(qt(*folder) + "/map-" + theme + ".png"));
            }
        }
        window_->activateWindow();
        QVERIFY(QTest::qWaitForWindowActive(window_.get()));
        QTRY_COMPARE(keyboardFaults(window_.get()), QStringList());
    }

    void hoveringNamesAClipAndAClickPlaysIt() {
        const std::size_t point = lonePoint();
        const std::string name = std::to_string(point) + ".wav";
        QMouseEvent move(QEvent::MouseMove, canvas_->placeOf(point), QPointF(), Qt::NoButton, {}, {});
        QApplication::sendEvent(canvas_, &move);
        VERIFY_CONTAINS(QToolTip::text().toStdString(),
                        name + (point % 2 == 0 ? "<br>word: =yes" : "<br>word: &lt;b&gt;no"));

        int plays = 0;
        find<Player>("clip player")->openSpeaker = [&plays](int) -> std::unique_ptr<Speaker> {
            ++plays;
            throw Error(ErrorKind::BadInput, "No sound here.");
        };
        type("search", "copy"); // The clip is not listed.
        QTRY_COMPARE(text("clip count"), "1 of 13 rows");
        QTest::mouseClick(canvas_, Qt::LeftButton, {}, canvas_->placeOf(point).toPoint());
        QTRY_COMPARE(plays, 1);
        QCOMPARE(text("clip title"), name);
    }

    void tapsAndColoursChangeThePicture() {
        auto* legend = find<QListWidget>("map legend");
        QCOMPARE(legend->item(0)->text(), "<b>no");
        const QImage before = canvas_->grab().toImage();
        find<QComboBox>("map colour")->setCurrentText("speaker");
        QTRY_COMPARE(legend->count(), 4);
        QVERIFY(canvas_->grab().toImage() != before);
        Q_EMIT legend->itemClicked(legend->item(3));
        QTRY_COMPARE(text("clip count"), "4 of 13 rows (from the map), 4 selected");

        const QPointF place = canvas_->placeOf(0);
        auto* slider = find<QSlider>("map tap");
        slider->setValue(slider->value() == 0 ? 3 : 0);
        QTRY_VERIFY(canvas_->placeOf(0) != place);
        QTRY_VERIFY(find<QPushButton>("save map")->isEnabled());
        window_->findChild<MapTab*>()->saveTo(qt((*scratch_ / "map.svg").native()));
        QTRY_VERIFY(text("map status").starts_with("Wrote"));
        VERIFY_CONTAINS(bytesOf(*scratch_ / "map.svg"), "13 clips at tap " + std::to_string(slider->value()));
        QTest::qWait(500); // The points glide.
    }

    void theAuditHasItsFindingsAndTheirFixes() {
        auto* findings = find<QListWidget>("findings");
        const auto copies = findings->findItems("near copy", Qt::MatchContains);
        QCOMPARE(copies.size(), 1);
        findings->setCurrentItem(copies.front());
        find<QPushButton>("fix 1")->click();
        QCOMPARE(bench().experiment().data.fixes.copies.size(), 1);
        QTRY_VERIFY(findings->findItems("near copy", Qt::MatchContains).isEmpty());
    }

    void aLassoSelectsClipsToExclude() {
        lasso(canvas_->rect().adjusted(1, 1, 0, 0));
        QTRY_COMPARE(text("clip count"), "13 rows (from the map), 13 selected");
        const std::size_t point = lonePoint();
        const QRect around(canvas_->placeOf(point).toPoint() - QPoint(6, 6), QSize(13, 13));
        lasso(around);
        QTRY_COMPARE(text("clip count"), "1 of 13 rows (from the map)");
        find<QPushButton>("exclude")->click();
        QCOMPARE(bench().experiment().data.fixes.exclude.at("chosen").at(0),
                 "babble/" + std::to_string(point) + ".wav");
        QTRY_VERIFY((lasso(canvas_->rect().adjusted(1, 1, 0, 0)),
                     text("clip count") == "12 of 13 rows (from the map), 12 selected"));
    }

    void otherDataHasNoMap() {
        bench().replace(tones_);
        QTRY_COMPARE(text("clip count"), "24 rows");
        QVERIFY(!canvas_->hasPoints() && !find<QPushButton>("save map")->isEnabled());
    }
};

HEADROOM_TEST(MapTabTest)
#include "map_tab_test.moc"
