#include "ui/window/main_window.h"

#include <QApplication>
#include <QCommandLineParser>

int main(int argc, char** argv) {
    const QApplication application(argc, argv);
    QApplication::setApplicationName("Headroom");
    QApplication::setApplicationVersion(HEADROOM_VERSION);
    QApplication::setWindowIcon(QIcon(":/icons/headroom.svg"));

    QCommandLineParser parser;
    parser.setApplicationDescription("Fine-tunes wav2vec2 speech models. For the terminal, see headroom-cli.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOption({"demo", "Open the demo experiment, on synthetic speech."});
    parser.addPositionalArgument("path", "An experiment, a run, a dataset or a model to open.", "[path]");
    parser.process(application);

    headroom::MainWindow window;
    window.show();
    if (parser.isSet("demo")) {
        window.documents().openDemo();
    }
    window.open(parser.positionalArguments());
    return QApplication::exec();
}
