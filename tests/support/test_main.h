#pragma once

#include "base/error.h"

#include <QTest>

#include <functional>
#include <memory>

template <>
inline char* QTest::toString(const std::string& text) {
    return qstrdup(text.c_str());
}

namespace headroom::test {

/// The milliseconds that a test waits for something to happen.
constexpr int patience = 120000;

bool registerTest(const char* file, std::function<std::unique_ptr<QObject>()> make);

using ApplicationMaker = std::function<std::unique_ptr<QCoreApplication>(int&, char**)>;
/// A program with a window replaces this with one that makes a QApplication.
ApplicationMaker& applicationMaker();

/// The message of the error of this kind that `action` throws; otherwise a text that says what happened instead.
std::string refusalOf(const std::function<void()>& action, ErrorKind kind = ErrorKind::BadInput);

/// `part` if the text has it, and otherwise the whole text, for a failure to show.
inline std::string partOrWhole(const std::string& text, const std::string& part) {
    return text.find(part) == std::string::npos ? text : part;
}

} // namespace headroom::test

/// Makes a class the test of its file.
#define HEADROOM_TEST(Class)                                                                                           \
    const bool registered##Class = headroom::test::registerTest(__FILE__, [] { return std::make_unique<Class>(); });

// Qt's five seconds would make every wait a test of the machine's speed.
#undef QTRY_VERIFY
#undef QTRY_COMPARE
#define QTRY_VERIFY(condition) QTRY_VERIFY_WITH_TIMEOUT(condition, headroom::test::patience)
#define QTRY_COMPARE(actual, expected) QTRY_COMPARE_WITH_TIMEOUT(actual, expected, headroom::test::patience)

#define VERIFY_CONTAINS(text, part) QCOMPARE(headroom::test::partOrWhole(text, part), std::string(part))

#define VERIFY_AT_MOST(value, limit)                                                                                   \
    do {                                                                                                               \
        const auto measured = static_cast<double>(value);                                                              \
        QVERIFY2(measured <= static_cast<double>(limit), qPrintable(QString::number(measured)));                       \
    } while (false)
