#include "ui/window/main_window.h"

#include <QApplication>
#include <QCommandLineParser>

int main(int argc, char** argv) {
    // Help and the version need no display.
    const bool onlyAsks = std::any_of(argv, argv + argc, [](std::string_view word) {
        return word == "-h" || word == "--help" || word == "-v" || word == "--version";
    });
    const auto application =
        onlyAsks ? std::make_unique<QCoreApplication>(argc, argv) : std::make_unique<QApplication>(argc, argv);
    QApplication::setApplicationName("Headroom");
    QApplication::setApplicationVersion(HEADROOM_VERSION);

    QCommandLineParser parser;
    parser.setApplicationDescription("Fine-tunes wav2vec2 speech models. For the terminal, see headroom-cli.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOption({"demo", "Open the demo experiment, on synthetic speech."});
    parser.addPositionalArgument("path", "An experiment, a run, a dataset or a model to open.", "[path]");
    parser.process(*application);
    QApplication::setWindowIcon(QIcon(":/icons/headroom.svg"));

    headroom::MainWindow window;
    window.show();
    if (parser.isSet("demo")) {
        window.documents().openDemo();
    }
    window.open(parser.positionalArguments());
    return QApplication::exec();
}
