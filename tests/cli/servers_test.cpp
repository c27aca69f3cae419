#include "base/format.h"
#include "base/random.h"
#include "cli_driver.h"
#include "remote/facts.h"
#include "remote/mirror.h"
#include "remote/served_job.h"
#include "remote/server_run.h"
#include "remote/transfer.h"
#include "runs/run_folder.h"
#include "runs/server_record.h"
#include "support/loopback_server.h"
#include "support/test_main.h"

#include <random>

using namespace headroom;
using namespace headroom::test;

class ServersTest : public QObject, CliDriver {
    Q_OBJECT

    std::unique_ptr<LoopbackServer> lab_;
    std::unique_ptr<Scratch> scratch_;
    Experiment tones_;

    static Result onLab(std::vector<std::string> words) {
        words.insert(words.end(), {"--host", "lab", "--remote-program", LoopbackServer::server().program});
        return cli(words);
    }

    static std::string errorOf(const Result& result) { return result.status == 0 ? "(no error)" : result.json.dump(); }

    static std::vector<double> lossesOf(const fs::path& run) {
        std::vector<double> losses;
        RunFolder(run).readEvents([&](const Event& event) {
            if (const auto* step = std::get_if<StepEvent>(&event)) {
                losses.push_back(step->loss);
            }
        });
        return losses;
    }

    [[nodiscard]] std::string experimentFile() const {
        saveExperiment(*scratch_ / "e.toml", tones_);
        return *scratch_ / "e.toml";
    }

    /// The job waits until the file "go" is in the home folder.
    void addSlurm() const {
        lab_->addProgram("sbatch", "printf '%s\\n' \"$@\" >~/arguments; for script; do :; done\n"
                                   "case $* in *=none*) echo 'invalid partition specified' >&2; exit 1;; esac\n"
                                   "touch ~/queued\n"
                                   "(while [ -e ~/queued -a ! -e ~/go ]; do sleep 0.05; done; [ -e ~/queued ] && sh "
                                   "\"$script\"; rm -f ~/queued)"
                                   " </dev/null >/dev/null 2>&1 &\necho '77;cluster'");
        lab_->addProgram(
            "squeue", "case $* in *--clusters=cluster*--jobs=77) [ ! -e ~/queued ] || echo 'PENDING, Priority';; esac");
        lab_->addProgram("scancel", "rm ~/queued");
    }

private Q_SLOTS:
    void init() {
        if (const char* why = LoopbackServer::whyAbsent()) {
            QSKIP(why);
        }
        lab_ = std::make_unique<LoopbackServer>();
        scratch_ = std::make_unique<Scratch>();
        tones_ = toneExperiment(*scratch_);
    }

    void cleanup() {
        QVERIFY(!lab_ || !lab_->wasInjected());
        lab_.reset();
    }

    void aRunThereIsTheRunHere() {
        const fs::path there = *scratch_ / oddName;
        QCOMPARE(cli({"train", experimentFile(), "--out", *scratch_ / "here"}).status, 0);
        const Result trained =
            onLab({"train", experimentFile(), "--out", there, "--remote-data", "copy", "--remote-folder", oddName});
        QCOMPARE(errorOf(trained), "(no error)");
        QVERIFY(!lossesOf(there).empty() && lossesOf(there) == lossesOf(*scratch_ / "here"));
        QCOMPARE(readClipScores(RunFolder(there).scoresFile("test")).clips.at(0).source.file,
                 (*scratch_ / "audio/18.wav").string());
        QCOMPARE(cli({"predict", there, *scratch_ / "audio/1.wav"}).status, 0);
        QVERIFY(cli({"bring", there}).json["bytes"] == 0);
        for (const char* folder : {"copies", "runs"}) {
            QVERIFY(fs::status(lab_->home() / oddName / folder).permissions() == fs::perms::owner_all);
        }
        // As a copy that was cut leaves it.
        fs::remove(RunFolder(there).checkpointOf(lastWholeCheckpoint(there)) / RunFolder::stateName);
        VERIFY_CONTAINS(errorOf(cli({"predict", there, *scratch_ / "audio/1.wav"})), "its weights are on lab");
        QVERIFY(cli({"bring", there}).json["bytes"] > 0 && !lacksWeights(there));
        QVERIFY(cli({"bring", there, "--all"}).json["bytes"] > 0);
        VERIFY_CONTAINS(errorOf(onLab({"train", experimentFile(), "--out", there})), "never overwritten");

        const std::string original = openMirror(there).folder;
        QVERIFY(onLab({"doctor", original}).json.at("cause") == cli({"doctor", original}).json.at("cause"));
        QVERIFY(onLab({"plan", experimentFile(), "--remote-data", "there"}).json.at("peak_bytes") ==
                cli({"plan", experimentFile()}).json.at("peak_bytes"));
        QVERIFY(onLab({"inspect", *scratch_ / "clips.csv"}).json.at("clips") == 24);
        fs::create_directory_symlink(*scratch_ / "", lab_->home() / "corpus");
        for (const char* path : {"corpus/clips.csv", "~/corpus/clips.csv"}) {
            QVERIFY(onLab({"inspect", path}).json.at("clips") == 24);
        }
    }

    void aRefusalThereComesBackAndLeavesNothing() {
        tones_.data.label = "no such column";
        VERIFY_CONTAINS(
            errorOf(onLab({"train", experimentFile(), "--out", *scratch_ / "run", "--remote-data", "there"})), "lab: ");
        QVERIFY(!fs::exists(*scratch_ / "run") && fs::is_empty(lab_->home() / ".local/share/headroom/runs"));
    }

    void aDetachedRunIsStoppedAndResumed() {
        const fs::path run = *scratch_ / "run";
        tones_.train.epochs = 100'000;
        QCOMPARE(errorOf(onLab({"train", experimentFile(), "--out", run, "--detach"})), "(no error)");
        VERIFY_CONTAINS(cli({"runs", *scratch_ / ""}).json.dump(), "running on lab");
        QCOMPARE(cli({"stop", run}).status, 0);
        QVERIFY(!isStillOnServer(run));
        VERIFY_CONTAINS(errorOf(cli({"predict", run, *scratch_ / "audio/1.wav"})), "its weights are on lab");
        const std::size_t stopped = lossesOf(run).size();
        QCOMPARE(cli({"bring", run}).status, 0);
        QCOMPARE(cli({"note", run, oddName}).status, 0);
        QCOMPARE(errorOf(cli({"resume", run, "--detach"})), "(no error)");
        QTRY_VERIFY_WITH_TIMEOUT(lossesOf(openMirror(run).folder).size() > stopped, 60'000);
        lab_->cut();
        QVERIFY(cli({"stop", run}).status != 0);
        VERIFY_CONTAINS(cli({"runs", *scratch_ / ""}).json.dump(), "may not have been told to stop");
        lab_->restore();
        VERIFY_CONTAINS(cli({"follow", run}).json.dump(), R"("status":"stopped")");
        QVERIFY(lossesOf(run) == lossesOf(openMirror(run).folder));
        QCOMPARE(RunFolder(run).experiment().notes, oddName);
        VERIFY_CONTAINS(errorOf(cli({"export", run, *scratch_ / "stale"})), "its weights are on lab");

        Json record = readJsonObject(run / serverRecordName);
        record["program"] = "touch pwned";
        writeJson(run / serverRecordName, record);
        VERIFY_CONTAINS(errorOf(cli({"bring", run})), "names a server that you have not used");
    }

    void weightsAreBehindARunThatHasSavedSince() {
        const fs::path run = *scratch_ / "run";
        tones_.train.epochs = 100'000;
        QCOMPARE(errorOf(onLab({"train", experimentFile(), "--out", run, "--detach"})), "(no error)");
        QCOMPARE(cli({"stop", run}).status, 0);
        QVERIFY(cli({"bring", run}).status == 0 && !lacksWeights(run));
        const MirrorRecord settled = openMirror(run);
        const std::int64_t brought = lastWholeCheckpoint(run);
        QCOMPARE(errorOf(cli({"resume", run, "--detach"})), "(no error)");
        QTRY_VERIFY_WITH_TIMEOUT(lastWholeCheckpoint(settled.folder) > brought, 60'000);
        RunControl wishes;
        wishes.pause = true;
        QVERIFY(Mirror(run, wishes, {}).update({}).wish == JobWish::Pause);
        VERIFY_CONTAINS(errorOf(cli({"predict", run, *scratch_ / "audio/1.wav"})), "its weights are on lab");
        VERIFY_CONTAINS(errorOf(cli({"predict", run / "checkpoints/last/", *scratch_ / "audio/1.wav"})),
                        "its weights are on lab");
        QCOMPARE(errorOf(cli({"predict", RunFolder(run).checkpointOf(brought), *scratch_ / "audio/1.wav"})),
                 "(no error)");

        QCOMPARE(errorOf(cli({"resume", run, "--detach"})), "(no error)");
        QVERIFY(JobFolder(settled.folder).wish() == JobWish::Run);

        writeMirrorRecord(run, settled); // As if it had been resumed on the server itself.
        QVERIFY(cli({"stop", run}).json.at("was_running") == true);
        QVERIFY(cli({"stop", run}).json.at("was_running") == false);
    }

    void aFinishedRunKeepsItsScoresIfItsWeightsCannotCome() {
        addSlurm();
        const fs::path run = *scratch_ / "run";
        QCOMPARE(errorOf(onLab({"train", experimentFile(), "--out", run, "--detach", "--sbatch"})), "(no error)");
        const fs::path blocker = RunFolder(run).checkpointOf(9);
        fs::create_directories(blocker / RunFolder::weightsName / "in the way");
        writeAtomically(lab_->home() / "go", "");
        QCOMPARE(errorOf(cli({"follow", run})), "(no error)");
        const Result resumed = cli({"resume", run});
        QVERIFY(resumed.status != 0 && lacksWeights(run));
        QVERIFY(resumed.json.at("status") == "finished" && resumed.json.at("test").is_object());
    }

    void aCopyStaysAsItIsUnderARunThatWaits() {
        addSlurm();
        int runs = 0;
        const auto submit = [&] {
            return errorOf(onLab({"train", experimentFile(), "--out", *scratch_ / std::to_string(++runs), "--detach",
                                  "--sbatch", "--remote-data", "copy"}));
        };
        const auto stop = [&](int run) { return cli({"stop", *scratch_ / std::to_string(run)}).status; };
        QCOMPARE(submit(), "(no error)");
        QCOMPARE(submit(), "(no error)");
        scratch_->write("clips.csv", bytesOf(*scratch_ / "clips.csv") + "\n");
        VERIFY_CONTAINS(submit(), "clips.csv has changed since it was copied");
        QVERIFY(stop(1) == 0 && stop(2) == 0);
        QCOMPARE(submit(), "(no error)");
        QCOMPARE(stop(4), 0);

        // A table whose clips are outside its own folder.
        tones_.data.sources = {scratch_->write("lists/a.csv", "path,pitch\n../audio/1.wav,low\n../audio/2.wav,high\n")};
        QCOMPARE(submit(), "(no error)");
        scratch_->writeAudio("audio/1.wav", tone(300, 9000, 16000, 1));
        VERIFY_CONTAINS(submit(), "audio/1.wav has changed since it was copied");
        QCOMPARE(stop(5), 0);

        // A folder that gains an experiment, and then a clip.
        scratch_->writeAudio("classes/low/1.wav", tone(300, 9000, 16000, 1));
        scratch_->writeAudio("classes/high/1.wav", tone(3000, 9000, 16000, 1));
        tones_.data.sources = {*scratch_ / "classes"};
        tones_.data.label = "";
        QCOMPARE(submit(), "(no error)");
        saveExperiment(*scratch_ / "classes/next.toml", tones_);
        QCOMPARE(submit(), "(no error)");
        scratch_->writeAudio("classes/low/2.wav", tone(320, 9000, 16000, 1));
        VERIFY_CONTAINS(submit(), "classes/low/2.wav is new");
        QVERIFY(stop(7) == 0 && stop(8) == 0);
    }

    void slurmQueuesCancelsAndRefuses() {
        addSlurm();
        const auto submit = [&](const char* name, const std::string& option) {
            return onLab({"train", experimentFile(), "--out", *scratch_ / name, "--detach", "--sbatch",
                          "--sbatch-option=" + option});
        };
        VERIFY_CONTAINS(errorOf(submit("refused", "--partition=none")), "invalid partition specified");
        QCOMPARE(errorOf(submit("cancelled", std::string("--comment=") + oddName)), "(no error)");
        VERIFY_CONTAINS(bytesOf(lab_->home() / "arguments"), std::string("\n--comment=") + oddName + "\n");
        QCOMPARE(errorOf(cli({"stop", *scratch_ / "cancelled"})), "(no error)");
        QVERIFY(!fs::exists(lab_->home() / "queued") && !fs::exists(*scratch_ / "cancelled"));

        QCOMPARE(errorOf(submit("run", "--time=5")), "(no error)");
        QVERIFY(!RunFolder(*scratch_ / "run").exists());
        writeAtomically(lab_->home() / "go", "");
        QCOMPARE(errorOf(cli({"follow", *scratch_ / "run"})), "(no error)");
        QCOMPARE(lossesOf(*scratch_ / "run").size(), 9);
    }

    void aCopyGoesOnWhereItWasCutAndIsMadeOnce() {
        const fs::path large = scratch_->writeAudio("audio/23.wav", tone(3000, 1'000'000, 16000, 1));
        tones_.data.maxClipSeconds = 1;
        tones_.train.maxSteps = 1;
        Server server = LoopbackServer::server();
        server.data = DataPlace::Copy;
        std::vector<std::int64_t> reported;
        int cuts = 0;
        const Monitor cutting{[&](const Progress& progress) {
            if (progress.activity == "Copying the data to lab") {
                reported.push_back(progress.done);
                if (cuts < 3 && progress.done > (cuts + 1) * 500'000L) {
                    ++cuts;
                    lab_->cut();
                    lab_->restore();
                }
            }
        }};
        std::vector<std::string> notices;
        const EventSink sink = [&](const Event& event) { notices.push_back(std::get<Notice>(event).message); };
        startOnServer(server, tones_, *scratch_ / "first", sink, cutting);
        awaitEndOnServer(*scratch_ / "first", {});
        QVERIFY(cuts == 3 && std::ranges::is_sorted(reported) && notices.size() == 2);
        QVERIFY(bytesOf(openMirror(*scratch_ / "first").copyRoot + large.string()) == bytesOf(large));
        startOnServer(server, tones_, *scratch_ / "second", sink, {});
        awaitEndOnServer(*scratch_ / "second", {});
        QCOMPARE(notices.size(), 2);
    }

    void piecesThatRepeatMakeTheFile() {
        std::mt19937 random(5);
        for (int round = 0; round < 30; ++round) {
            std::string bytes(random() % 3000, '\0');
            std::ranges::generate(bytes, [&] { return static_cast<char>(random()); });
            const FileVersion file{fmt::format("a/{}", round), std::ssize(bytes), 1'700'000'000'000'000'000};
            const Inbox inbox(*scratch_ / "inbox");
            for (bool isWhole = false; !isWhole;) {
                QVERIFY(!fs::exists(*scratch_ / "inbox" / file.name));
                const std::int64_t held = inbox.heldBytes(file);
                const FilePiece piece{file, held, bytes.substr(static_cast<std::size_t>(held), 1 + random() % 700)};
                isWhole = inbox.store(piece);
                QVERIFY(isWhole || random() % 2 == 0 || !inbox.store(piece));
            }
            QVERIFY(bytesOf(*scratch_ / "inbox" / file.name) == bytes && holdsVersion(*scratch_ / "inbox", file));
        }
        for (const char* name : {"../x", "/x", "a/../../x"}) {
            QVERIFY(refusalOf([&] { pathWithin(*scratch_ / "inbox", name); }).find(name) != std::string::npos);
        }
    }

    void aWatchedCommandKeepsItsWordsAndItsStatus() {
        const Result watched =
            cli({"watch", "--json", "--host", "lab", "--remote-program", LoopbackServer::server().program, "--out",
                 *scratch_ / "watch", "--", "sh", "-c", "printf %s \"$0\"; exit 7", oddName});
        QCOMPARE(watched.status, 7);
        VERIFY_CONTAINS(bytesOf(*scratch_ / "watch/output.log"), oddName);
        const auto watch = [&](const std::string& name, const char* program) {
            QProcess process;
            process.start(QCoreApplication::applicationDirPath() + "/headroom-cli",
                          {"watch", "--host", "lab", "--remote-program", LoopbackServer::server().program.c_str(),
                           "--out", (*scratch_ / name).c_str(), "--", program});
            process.waitForFinished(-1);
            return process.readAllStandardError().toStdString();
        };
        VERIFY_CONTAINS(watch("told", "true"), ": true\n"); // The report's first line ends with the command.
        for (int round = 0; round < 5; ++round) {
            VERIFY_CONTAINS(watch("absent", "no-such-program"), "lab: no-such-program: cannot be started");
        }
    }

    void eachWayNotToConnectHasItsMessage() {
        VERIFY_CONTAINS(errorOf(cli({"server", "lab"})), "lab: has no Headroom");
        const fs::path old = lab_->writeArchive(*scratch_ / "old.tar.xz", "0.0.9");
        VERIFY_CONTAINS(errorOf(cli({"server", "lab", "--install", "--archive", old})), "holds Headroom 0.0.9");
        QCOMPARE(
            errorOf(cli({"server", "lab", "--install", "--archive", lab_->writeArchive(*scratch_ / "new.tar.xz")})),
            "(no error)");
        // A job may have the program open.
        const fs::path program = lab_->home() / ".local/share/headroom/programs/" HEADROOM_VERSION "/bin/headroom-cli";
        fs::create_hard_link(program, lab_->home() / ".in-use");
        const std::vector<std::string> again{"server", "lab", "--install", "--archive", *scratch_ / "new.tar.xz"};
        QVERIFY(cli(again).status == 0 && fs::equivalent(program, lab_->home() / ".in-use"));
        OutputFile(program, OutputFile::Mode::Append).write("# Another build.\n");
        QVERIFY(cli(again).status == 0 && !fs::equivalent(program, lab_->home() / ".in-use"));
        QCOMPARE(fs::hard_link_count(lab_->home() / ".in-use"), 2);
        fs::create_directory(lab_->home() / oddName);
        QVERIFY(cli({"server", "lab", "--list", "~"}).json["folders"] == Json::array({oddName}));
        VERIFY_CONTAINS(errorOf(cli({"server", "lab", "--list", "absent"})), "absent");
        for (const char* host : {"-oProxyCommand=touch pwned", "lab$(touch pwned)", "a b"}) {
            VERIFY_CONTAINS(refusalOf([&] { examineServer({host}, {}); }), "is not a host");
        }
        lab_->changeHostKey();
        VERIFY_CONTAINS(errorOf(cli({"server", "lab"})), "its host key has changed");
        lab_->cut();
        VERIFY_CONTAINS(errorOf(cli({"server", "lab"})), "lab: cannot be reached");
    }

    void hostsAreReadAsSshReadsThem() {
        scratch_->write("ssh/more/a.conf", "HOST=gpu2\r\nInclude config\r\n");
        const fs::path file =
            scratch_->write("ssh/config", "# Host old\nHost gpu1 \"big\" *.org !not # why\n  HostName x\n"
                                          "include more/*.conf\n\tHost = gpu1\n");
        QCOMPARE(sshHostsIn(file), (std::vector<std::string>{"gpu1", "big", "gpu2"}));
    }
};

HEADROOM_TEST(ServersTest)
#include "servers_test.moc"
#include "tasks/clip_scores.h"
