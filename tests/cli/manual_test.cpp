#include "base/process.h"
#include "cli_driver.h"
#include "experiment/experiment_file.h"
#include "support/fixtures.h"
#include "support/logs.h"
#include "support/pretrained.h"
#include "support/test_main.h"
#include "support/traces.h"

#include <QDir>
#include <QFileInfo>

using namespace headroom;
using namespace headroom::test;

/// The manual's commands, as they are written, among files of the names that they use.
class ManualTest : public QObject, CliDriver {
    Q_OBJECT

    const fs::path source_ = HEADROOM_SOURCE_DIR;
    Scratch scratch_;

    [[nodiscard]] QStringList pages() const {
        QStringList names = QDir(source_ / "docs").entryList({"*.md"});
        return QStringList{"README.md"} + names.replaceInStrings(QRegularExpression("^"), "docs/");
    }

    [[nodiscard]] QString textOf(const QString& page) const {
        return QString::fromStdString(bytesOf(source_ / page.toStdString()));
    }

    [[nodiscard]] QStringList blocksOf(const QString& page, const QString& language) const {
        const QRegularExpression block("```" + language + "\n(.*?)```", QRegularExpression::DotMatchesEverythingOption);
        QStringList blocks;
        for (const QRegularExpressionMatch& match : block.globalMatch(textOf(page))) {
            blocks << match.captured(1);
        }
        return blocks;
    }

    void writeClips() {
        const std::array<std::string, 3> emotions{"anger", "happiness", "exc"};
        std::string table = "path\temotion\tspeaker\ttext\n";
        for (std::size_t clip = 0; clip < 62; ++clip) {
            const std::string name = "audio/" + std::to_string(clip) + ".wav";
            const std::size_t sound = clip == 61 ? 1 : clip; // A duplicate, and before it a silent clip.
            scratch_.writeAudio("home/" + name, clip == 60 ? std::vector<float>(5000)
                                                           : tone(300.0 + 900.0 * static_cast<double>(sound % 3),
                                                                  5000 + 20 * sound, 16000, sound + 1));
            const std::string speaker = std::to_string(7 + clip / 6 % 10);
            table += name + '\t';
            table.append(emotions.at(clip % 3)).append("\t").append(speaker).append("\thi\n");
            const fs::path classFolder = scratch_ / "home/my-audio" / emotions.at(clip % 3); // As in the tutorial.
            fs::create_directories(classFolder);
            fs::copy_file(scratch_ / "home" / name, classFolder / (speaker + '_' + std::to_string(clip) + ".wav"));
        }
        for (const std::string folder : {"home/emodb", "home/moved"}) {
            scratch_.write(folder + "/clips.tsv", table);
            fs::create_directory_symlink("../audio", scratch_ / folder / "audio");
        }
        scratch_.write("home/clips.tsv", table);
        scratch_.writeAudio("home/new.wav", tone(300, 5000));
        for (const std::string emotion : {"02", "03", "05"}) {
            scratch_.writeAudio("home/RAVDESS/Actor_01/03-01-" + emotion + "-01-01-01-01.wav", tone(300, 5000));
        }
    }

    /// Puts a tiny model of 12 layers into the hub's cache, under the name of a published one.
    void standIn(const std::string& cached, const std::string& task, Json config) {
        const Scratch work;
        config["num_hidden_layers"] = 12;
        Experiment experiment = taskExperiment(work, task, config);
        experiment.train.epochs = 1;
        saveExperiment(work / "e.toml", experiment);
        const fs::path folder = scratch_.write("hub/" + cached + "/refs/main", "1").parent_path().parent_path();
        QCOMPARE(cli({"train", work / "e.toml", "--out", work / "run"}).status, 0);
        QCOMPARE(cli({"export", work / "run", folder / "snapshots/1"}).status, 0);
    }

    bool runs(const QString& command, const fs::path& folder) {
        QProcess shell;
        shell.setWorkingDirectory(QString::fromStdString(folder));
        shell.setProcessChannelMode(QProcess::MergedChannels);
        shell.start("bash",
                    {"-c", "export PATH=$0:$PATH HF_HUB_CACHE=$1 HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1\n" + command,
                     QString::fromStdString(programFolder()), QString::fromStdString(scratch_ / "hub")});
        shell.waitForFinished(-1);
        const bool succeeded = shell.exitStatus() == QProcess::NormalExit && shell.exitCode() == 0;
        if (!succeeded) {
            qWarning("%s\n%s", qPrintable(command), shell.readAll().right(600).constData());
        }
        return succeeded;
    }

private Q_SLOTS:
    void initTestCase() {
        writeClips();
        standIn("models--facebook--wav2vec2-base-960h", "ctc", Json::object());
        standIn("models--microsoft--unispeech-sat-base-plus-sv", "classify",
                {{"model_type", "unispeech-sat"}, {"use_weighted_layer_sum", true}});
        writeTinyModel(scratch_, "hub/models--openai--whisper-tiny/snapshots/1");
        scratch_.write("hub/models--openai--whisper-tiny/refs/main", "1");
        const std::string shortRun = "[train]\nepochs = 1\nbatch = 4\n[device]\nthreads = 1\n";
        for (const std::string name : {"mine.toml", "experiment.toml"}) {
            scratch_.write("home/" + name, blocksOf("README.md", "toml").first().toStdString() + shortRun);
        }
        scratch_.write("home/tutorial.toml", blocksOf("docs/tutorial.md", "toml").first().toStdString() + shortRun);
        for (const std::string name : {"slurm-1234.out", "train.log"}) {
            scratch_.write("home/" + name, oldMessage({0.25, 24, 3, 3.25, 0}));
        }
        scratch_.write("home/oom.pickle", pickleOf(snapshotOf(6, 1'000'000)));
        fs::create_directory_symlink(source_ / "resources", scratch_ / "home/resources");
    }

    void commandsRun_data() { // NOLINT(readability-identifier-naming): Qt Test's name.
        QTest::addColumn<QString>("page");
        for (const QString& page : pages()) {
            if (!blocksOf(page, "sh").isEmpty()) {
                QTest::newRow(qPrintable(page)) << page;
            }
        }
    }

    void commandsRun() {
        QFETCH(const QString, page);
        const fs::path folder = scratch_ / QFileInfo(page).baseName().toStdString();
        fs::copy(scratch_ / "home", folder, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
        QString script = blocksOf(page, "sh").join("").replace("\\\n", " ");
        // What a page takes for granted.
        if (script.contains("runs/first") && !script.contains(QRegularExpression("--out runs/first\n"))) {
            QVERIFY(runs("headroom-cli train mine.toml --out runs/first", folder));
        }
        if (script.contains("runs/other-cv")) {
            QVERIFY(runs("headroom-cli cross-validate mine.toml --folds 5 --out runs/other-cv", folder));
        }
        script.replace(QRegularExpression("packaging/run (?=\\w)"), "headroom-cli ");
        script.replace("headroom-cli auto", "headroom-cli auto --set train.epochs=0"); // It then tunes nothing.
        script.replace("python train.py", "cat train.log").remove(QRegularExpression(R"( --detach|\[--step 12\])"));
        script.replace(QRegularExpression(R"(--(at|since) (\d+))"), R"(--\1 \2e-4)"); // The run is short.
        // Launchers have tests of their own, and a torchaudio pipeline has no small stand-in.
        const QRegularExpression ours(R"(^(\w+=1 |cat .*\| )?headroom(-cli)? (?!export WAV2VEC2))");
        int failures = 0;
        for (const QString& command : script.split('\n').filter(ours)) {
            if (!command.startsWith("headroom ") || fs::exists(programFolder() / "headroom")) {
                failures += runs(command, folder) ? 0 : 1;
            }
        }
        QCOMPARE(failures, 0);
    }

    void settingsAreRead() {
        for (const QString& page : pages()) {
            for (const QString& block : blocksOf(page, "toml")) {
                QVERIFY2(loadExperiment(scratch_.write("block.toml", block.toStdString())) != Experiment(),
                         qPrintable(page));
            }
        }
    }

    void linksLeadSomewhere() {
        const QRegularExpression link(R"(\]\((?!https?:)([^)#]*)(?:#([^)]*))?\))");
        for (const QString& page : pages()) {
            QVERIFY2(page == "README.md" || textOf("README.md").contains("(" + page + ")"), qPrintable(page));
            for (const QRegularExpressionMatch& match : link.globalMatch(textOf(page))) {
                const QString target =
                    match.captured(1).isEmpty() ? page : QFileInfo(page).path() + "/" + match.captured(1);
                const QString where = page + ": " + match.captured();
                QVERIFY2(fs::exists(source_ / target.toStdString()), qPrintable(where));
                if (const QString anchor = match.captured(2); !anchor.isEmpty()) {
                    const QString headings = textOf(target).toLower().remove(QRegularExpression("[,:'`]"));
                    QVERIFY2(QString(headings).replace(' ', '-').contains("#-" + anchor + "\n"), qPrintable(where));
                }
            }
        }
    }
};

HEADROOM_TEST(ManualTest)
#include "manual_test.moc"
