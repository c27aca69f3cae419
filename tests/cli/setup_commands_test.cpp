#include "base/process.h"
#include "base/system.h"
#include "base/units.h"
#include "cli_driver.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "hub/mock_hub.h"
#include "setup/examples.h"
#include "setup/torch_search.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class SetupCommandsTest : public QObject, CliDriver {
    Q_OBJECT

    std::unique_ptr<Scratch> scratch_;
    std::unique_ptr<MockHub> index_;

    void publish(const std::string& name, const std::string& version, const std::map<std::string, std::string>& files) {
        std::string stem = name;
        std::ranges::replace(stem, '-', '_');
        const fs::path wheel = *scratch_ / (stem + "-" + version + "-py3-none-any.whl");
        std::vector<std::string> zip{"python3", "-m", "zipfile", "-c", wheel};
        for (const auto& [member, bytes] : files) {
            scratch_->write(fs::path("wheels") / name / member, bytes);
        }
        for (const fs::path& top : fs::directory_iterator(*scratch_ / "wheels" / name)) {
            zip.push_back(top);
        }
        QVERIFY(runProgram(zip));
        const QString file = QString::fromStdString(wheel.filename());
        const QByteArray bytes = QByteArray::fromStdString(bytesOf(wheel));
        index_->files[file] = bytes;
        index_->files[QString::fromStdString(name)] =
            "<a href=\"../" + file.toUtf8() +
            "#sha256=" + QCryptographicHash::hash(bytes, QCryptographicHash::Sha256).toHex() + "\">wheel</a>";
    }

    void publishTorch(const std::string& label = "+cu126") {
        const std::string version = neededTorchVersion() + label;
        publish("torch", version,
                {{"torch/lib/libtorch_cpu.so", "cpu"},
                 {"torch/lib/libtorch_cuda.so", "cuda"},
                 {"torch/version.py", "__version__ = '" + version + "'\n"},
                 {"torch/nn.py", "pass"},
                 {"torch.dist-info/METADATA", "Requires-Dist: sympy>=1\nRequires-Dist: nvidia-blas==1.0\n"}});
        publish("nvidia-blas", "1.0", {{"nvidia/lib/libblas.so.1", "blas"}, {"blas.dist-info/METADATA", "Name: b\n"}});
    }

    /// A copy of the program that has no LibTorch beside it, on a machine that has none.
    void runInstalled(QProcess& process, const QString& script, const QStringList& words) {
        const fs::path program = *scratch_ / "bin/headroom-cli";
        fs::create_directories(program.parent_path());
        fs::copy_file(programFolder() / "headroom-cli", program, fs::copy_options::skip_existing);
        const QString address = QString("http://127.0.0.1:%1").arg(index_->serverPort());
        process.setEnvironment(QProcess::systemEnvironment().filter(QRegularExpression("^.SAN_OPTIONS=")) +
                               QStringList{"HOME=" + QString::fromStdString(*scratch_ / "home"),
                                           "HEADROOM_INDEX_URL=" + address, "HF_ENDPOINT=" + address});
        process.start("/bin/sh", QStringList{"-c", script, QString::fromStdString(program)} + words);
        while (!process.waitForFinished(5) && process.state() != QProcess::NotRunning) {
            QCoreApplication::processEvents(); // The index answers from this thread.
        }
    }

    Result installed(const QStringList& words) {
        QProcess process;
        runInstalled(process, R"(exec "$0" "$@" --json)", words);
        return finish(process);
    }

    [[nodiscard]] fs::path fetched() const {
        return *scratch_ / "home/.cache/headroom/libtorch" / (neededTorchVersion() + "-cu126");
    }

private Q_SLOTS:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        index_ = std::make_unique<MockHub>();
        if (freeDiskBytes(*scratch_ / "") < 7 * gibibyte) {
            QSKIP("A fetch asks for the room of a real LibTorch, which this disk lacks.");
        }
    }

    void fetchesLibTorchOnceAndThenFindsIt() {
        publishTorch();
        QVERIFY(installed({"system"}).json["libtorch"]["found"] == false);
        QCOMPARE(installed({"fetch", "--torch", "cu126"}).status, 0);
        QCOMPARE(bytesOf(fetched() / "nvidia/lib/libblas.so.1"), "blas");
        QVERIFY(!fs::exists(fetched() / "torch/nn.py"));
        const Json found = installed({"system"}).json["libtorch"];
        QVERIFY(found["cuda"] == "12.6" && found["folder"] == (fetched() / "torch").string());
        index_->requests.clear();
        QCOMPARE(installed({"fetch", "--torch", "cu126"}).status, 0);
        QVERIFY(index_->requests.isEmpty());
        const fs::path usersOwn = scratch_->write(fetched().parent_path() / "lib/libtorch.so", "unpacked by hand");
        QVERIFY(installed({"caches", "--clear", "libtorch"}).json["cleared_bytes"] > 0);
        QVERIFY(fs::exists(usersOwn));
        QVERIFY(installed({"system"}).json["libtorch"]["found"] == false);
    }

    void keepsNothingThatFailsItsChecksumAndResumesLater() {
        publishTorch();
        QByteArray& wheel = index_->files.at("nvidia_blas-1.0-py3-none-any.whl");
        const QByteArray sound = std::exchange(wheel, wheel.toUpper());
        const Result refused = installed({"fetch", "--torch", "cu126"});
        QVERIFY(refused.status != 0);
        VERIFY_CONTAINS(refused.json.dump(), "checksum");
        QVERIFY(installed({"system"}).json["libtorch"]["found"] == false);
        wheel = sound;
        index_->requests.clear();
        QCOMPARE(installed({"fetch", "--torch", "cu126"}).status, 0);
        QVERIFY(index_->requests.filter(QRegularExpression("torch-.*whl")).isEmpty());
    }

    void checksAWheelThatIsListedWithNoChecksumByItsOwn() {
        publishTorch();
        QByteArray& page = index_->files.at("nvidia-blas");
        page.remove(page.indexOf("#sha256="), 8 + 64);
        QByteArray& wheel = index_->files.at("nvidia_blas-1.0-py3-none-any.whl");
        const QByteArray sound = wheel;
        const qsizetype data = wheel.indexOf("libblas.so.1") + 12;
        wheel[data + 2] = static_cast<char>(wheel.at(data + 2) ^ 4);
        VERIFY_CONTAINS(installed({"fetch", "--torch", "cu126"}).json.dump(), "damaged");
        QVERIFY(installed({"system"}).json["libtorch"]["found"] == false);
        wheel = sound;
        QCOMPARE(installed({"fetch", "--torch", "cu126"}).status, 0);
        QCOMPARE(bytesOf(fetched() / "nvidia/lib/libblas.so.1"), "blas");
    }

    void showsNoPartOfThePasswordOfAnIndex() {
        QProcess process;
        runInstalled(process, R"(export HEADROOM_INDEX_URL=file://me:top@secret@localhost; exec "$0" "$@" --json)",
                     {"fetch", "--torch", "cu126"});
        const std::string answer = finish(process).json.dump();
        VERIFY_CONTAINS(answer, "file://localhost does not answer");
        QVERIFY(answer.find("secret") == std::string::npos);
    }

    void downloadsNothingUnasked() {
        publishTorch();
        saveExperiment(*scratch_ / "e.toml", toneExperiment(*scratch_));
        const QString file = QString::fromStdString(*scratch_ / "e.toml");
        QCOMPARE(installed({"plan", file}).status, 0);
        const Result refused = installed({"train", file});
        QVERIFY(refused.status != 0 && index_->requests.isEmpty());
        VERIFY_CONTAINS(refused.json.dump(), "headroom-cli fetch");
    }

    void asksAPersonBeforeItDownloads() {
        publishTorch("+" + suitedBuild(gpuFactsHere()).name);
        saveExperiment(*scratch_ / "e.toml", toneExperiment(*scratch_));
        for (const QString answer : {"n", "y"}) {
            QProcess terminal;
            runInstalled(terminal, R"(echo $1 | script -qec "$0 train $2" /dev/null)",
                         {answer, QString::fromStdString(*scratch_ / "e.toml")});
            VERIFY_CONTAINS(terminal.readAllStandardOutput().toStdString(), "Download it now? [y/N]");
            QCOMPARE(installed({"system"}).json["libtorch"]["found"].get<bool>(), answer == "y");
        }
    }

    void aFetchThatResumesWithAnotherBuildKeepsNothingOfTheFirst() {
        publishTorch("");
        index_->files.erase("nvidia-blas");
        QVERIFY(installed({"fetch", "--torch", "cpu"}).status != 0);
        fs::remove_all(*scratch_ / "wheels");
        const std::string version = neededTorchVersion() + "+cpu";
        publish("torch", version,
                {{"torch/lib/libtorch_cpu.so", "cpu"}, {"torch/version.py", version}, {"t.dist-info/METADATA", "N"}});
        const fs::path folder = installed({"fetch", "--torch", "cpu"}).json["libtorch"]["folder"].get<std::string>();
        QVERIFY(fs::exists(folder / "lib/libtorch_cpu.so") && !fs::exists(folder / "lib/libtorch_cuda.so"));
    }

    void fetchesAllThatAnOfflineNodeNeeds() {
        Experiment experiment = toneExperiment(*scratch_);
        saveExperiment(*scratch_ / "e.toml", experiment);
        QCOMPARE(cli({"train", *scratch_ / "e.toml", "--out", *scratch_ / "run"}).status, 0);
        QCOMPARE(cli({"export", *scratch_ / "run", *scratch_ / "exported"}).status, 0);
        for (const fs::path& file : fs::directory_iterator(*scratch_ / "exported")) {
            index_->files[QString::fromStdString(file.filename())] = QByteArray::fromStdString(bytesOf(file));
        }
        experiment.model.source = "lab/tones";
        saveExperiment(*scratch_ / "e.toml", experiment);
        publishTorch();
        QCOMPARE(installed({"fetch", QString::fromStdString(*scratch_ / "e.toml"), "--torch", "cu126"}).status, 0);
        index_->close();
        const QString cache = QString::fromStdString(*scratch_ / "home/.cache/huggingface/hub");
        QCOMPARE(cli({"train", *scratch_ / "e.toml"}, {"HF_HUB_OFFLINE=1", "HF_HUB_CACHE=" + cache}).status, 0);
    }

    void leavesTheCachesOfOtherPrograms() {
        const fs::path model = scratch_->write("home/.cache/huggingface/hub/models--a--b/blobs/1", "weights");
        VERIFY_CONTAINS(installed({"caches", "--clear", "models"}).json.dump(), "other programs use this cache");
        VERIFY_CONTAINS(installed({"caches", "--clear", "frozn"}).json.dump(), "frozen");
        QVERIFY(fs::exists(model));
    }

    void copiesEachExampleAndReplacesNothing() {
        QVERIFY(listExamples().size() >= 5);
        QCOMPARE(cli({"examples", "emodb", "--out", *scratch_ / "emodb", "--set", "train.btch=1"}).status, 2);
        for (const Example& example : listExamples()) {
            const std::vector<std::string> copy{"examples", example.name, "--out", *scratch_ / example.name};
            const fs::path file = cli(copy).json["experiment"].get<std::string>();
            QCOMPARE(bytesOf(file), bytesOf(example.file));
            QVERIFY(!example.notes.empty());
            VERIFY_CONTAINS(cli(copy).json.dump(), "exists already");
        }
        QVERIFY(fs::exists(*scratch_ / "pretraining/pretraining-config.json"));
    }

    void aCopiedCommandTrainsTheSameExperiment() {
        const Experiment stored = toneExperiment(*scratch_);
        const fs::path file = *scratch_ / "it's here.toml";
        saveExperiment(file, stored);
        Experiment edited = stored;
        edited.notes = "a \"quoted\" $HOME,\n`date` and \\";
        edited.train.epochs = 1;
        edited.train.learningRate.reset();
        edited.model.taps = {"1", "2"};
        edited.data.fixes.exclude["by hand"] = {"audio/3.wav"};
        for (const fs::path& named : {file, fs::path()}) {
            const fs::path out = *scratch_ / (named.empty() ? "run a" : "run b");
            QVERIFY(runProgram(
                {"sh", "-c", "cd / && PATH=$0 && " + trainingCommand(edited, named, stored, out), programFolder()}));
            const Experiment trained = loadExperiment(out / "experiment.toml");
            QVERIFY(trained.train.learningRate == usualLearningRate);
            for (const Key& key : experimentKeys()) {
                if (key.read(edited, {}) != key.defaultValue()) {
                    QCOMPARE(key.name + key.read(trained, {}).dump(), key.name + key.read(edited, {}).dump());
                }
            }
        }
    }

    void everySettingSaysWhatItDoesToMemoryAndResults() {
        const Json keys = cli({"keys"}).json["keys"];
        QVERIFY(keys.size() > 50);
        for (const Json& key : keys) {
            QVERIFY2(!key["memory"].get<std::string>().empty() && !key["results"].get<std::string>().empty(),
                     key.dump().c_str());
        }
    }

    void theShellCompletesCommandsAndTheirOptions() {
        const auto completed = [&](const QString& words) {
            QProcess shell;
            shell.start("bash",
                        {"-c",
                         "source <($0 --reference bash); COMP_WORDS=(headroom-cli " + words +
                             "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); "
                             "$(complete -p headroom-cli | sed 's/.*-F \\([^ ]*\\).*/\\1/'); echo ${COMPREPLY[@]}",
                         QString::fromStdString(programFolder() / "headroom-cli")});
            shell.waitForFinished();
            return shell.readAllStandardOutput().trimmed().toStdString();
        };
        QCOMPARE(completed("cross"), "cross-validate");
        QCOMPARE(completed("train --resu"), "--resume-if-exists");
        VERIFY_CONTAINS(completed("plan --set memory.bud"), "memory.budget");
    }
};

HEADROOM_TEST(SetupCommandsTest)
#include "setup_commands_test.moc"
