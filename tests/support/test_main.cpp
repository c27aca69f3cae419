#include "support/test_main.h"

#include <QTemporaryDir>

#include <iostream>
#include <map>

namespace headroom::test {
namespace {

auto& registry() {
    static std::map<std::string, std::function<std::unique_ptr<QObject>()>> tests;
    return tests;
}

} // namespace

ApplicationMaker& applicationMaker() {
    static ApplicationMaker maker = [](int& count, char** words) {
        return std::make_unique<QCoreApplication>(count, words);
    };
    return maker;
}

bool registerTest(const char* file, std::function<std::unique_ptr<QObject>()> make) {
    return registry().emplace(file, std::move(make)).second;
}

std::string refusalOf(const std::function<void()>& action, ErrorKind kind) {
    try {
        action();
    } catch (...) {
        const Failure failure = currentFailure();
        return failure.kind == kind ? failure.message
                                    : "(an error of the kind " + std::string(errorKindName(failure.kind)) + ")";
    }
    return "(no error)";
}

} // namespace headroom::test

/// The first argument names a test's source file. The rest go to Qt Test.
int main(int argc, char** argv) {
    const QTemporaryDir cache; // So that no test reads or fills the user's.
    qputenv("XDG_CACHE_HOME", cache.path().toLocal8Bit());
    qunsetenv("HEADROOM_CACHE");
    qputenv("DBUS_SESSION_BUS_ADDRESS", "disabled:"); // No notifications on the developer's desktop.
    qputenv("XDG_CONFIG_HOME", cache.path().toLocal8Bit());
    qputenv("XDG_DATA_HOME", cache.path().toLocal8Bit()); // The trash.
    const auto application = headroom::test::applicationMaker()(argc, argv);
    for (const auto& [file, make] : headroom::test::registry()) {
        if (argc > 1 && file.ends_with(argv[1])) {
            return QTest::qExec(make().get(), argc - 1, argv + 1);
        }
    }
    std::cerr << "Name one of this program's test files:\n";
    for (const auto& entry : headroom::test::registry()) {
        std::cerr << "  " << entry.first << '\n';
    }
    return 2;
}
