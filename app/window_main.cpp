#include "analysis/examination.h"
#include "base/text.h"
#include "runs/output.h"
#include "ui/charts/chart_export.h"
#include "ui/timeline/timeline_plot.h"
#include "ui/window/main_window.h"

#include <QApplication>
#include <QCommandLineParser>

#include <iostream>

namespace {

int saveTimelineChart(const QString& source, const QString& step, const QString& file, bool force) {
    using namespace headroom;
    try {
        if (source.isEmpty()) {
            throw Error(ErrorKind::BadInput, "--save-chart needs a path: a run, a saved profile or a snapshot.");
        }
        const Output output(pathOf(file), OutputKind::Chart, force, {source.toStdString()});
        const Timeline timeline = openTimeline(pathOf(source));
        TimelinePlot plot;
        plot.resize(textLines(&plot, 70), textLines(&plot, 30));
        plot.setTimelines(timeline);
        if (!step.isEmpty()) {
            const auto range =
                parseInteger(step.toStdString()) ? timeline.rangeOfStep(step.toLongLong()) : std::nullopt;
            if (!range) {
                throw Error(ErrorKind::BadInput, source.toStdString() + ": has no step " + step.toStdString() + ".");
            }
            plot.setZoom(QCPRange(timeline.startOf(range->first), timeline.points()[range->end - 1].seconds));
        }
        plot.redrawNow();
        output.write([&](const fs::path& path) { saveChart(plot, path); });
        return 0;
    } catch (...) {
        const Failure failure = currentFailure();
        std::cerr << "error: " << failure.message << '\n';
        return exitStatus(failure.kind);
    }
}

} // namespace

int main(int argc, char** argv) {
    if (std::any_of(argv, argv + argc, [](std::string_view word) { return word.starts_with("--save-chart"); })) {
        qputenv("QT_QPA_PLATFORM", "offscreen");
    }
    // Help and the version need no display.
    const bool onlyAsks = std::any_of(argv, argv + argc, [](std::string_view word) {
        return word == "-h" || word == "--help" || word == "-v" || word == "--version";
    });
    const auto application =
        onlyAsks ? std::make_unique<QCoreApplication>(argc, argv) : std::make_unique<QApplication>(argc, argv);
    QApplication::setApplicationName("Headroom");
    QApplication::setApplicationVersion(HEADROOM_VERSION);

    QCommandLineParser parser;
    parser.setApplicationDescription("Fine-tunes speech encoders. For the terminal, see headroom-cli.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addOption({"demo", "Open the demo experiment, on synthetic speech."});
    parser.addOption(
        {"save-chart", "Save the path's memory timeline as PNG, SVG or PDF, with no window or display.", "file"});
    parser.addOption({"step", "With --save-chart: only this step.", "number"});
    parser.addOption({"force", "With --save-chart: replace an existing file."});
    parser.addPositionalArgument("path", "An experiment, a run, a dataset, a model, a log or a memory snapshot.",
                                 "[path]");
    parser.process(*application);
    if (parser.isSet("save-chart")) {
        return saveTimelineChart(parser.positionalArguments().value(0), parser.value("step"),
                                 parser.value("save-chart"), parser.isSet("force"));
    }
    QApplication::setWindowIcon(QIcon(":/icons/headroom.svg"));
    QApplication::setDesktopFileName("headroom");

    headroom::MainWindow window;
    window.restore();
    window.showWelcome();
    window.show();
    if (parser.isSet("demo")) {
        window.documents().openDemo();
    }
    window.open(parser.positionalArguments());
    return QApplication::exec();
}
