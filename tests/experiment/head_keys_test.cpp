#include "experiment/experiment_file.h"
#include "experiment/heads.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class HeadKeysTest : public QObject {
    Q_OBJECT

    static constexpr const char* twoHeads = "[heads.gender] # mine\ntaps = [4]\nweight = 0.3 # for now\n\n"
                                            "[heads.arousal]\nkind = \"regress\"\n";

private Q_SLOTS:
    void tablesAndAssignmentsSetTheSameHeads() {
        const Scratch scratch;
        const Experiment read = loadExperiment(scratch.write("e.toml", twoHeads));
        Experiment assigned;
        for (const char* assignment : {"heads.gender.weight=0.3", "heads.age.kind=regress", "heads.gender.taps=4",
                                       R"(heads.arousal={ kind = "regress" })", "heads.age=", "heads.other.weight="}) {
            applyAssignment(assigned, assignment, {});
        }
        QVERIFY(read == assigned && read.heads.size() == 2);
        QVERIFY(read.heads[1].task.weight == 0.3 && read.heads[1].taps.at(0) == "4" && read.task.weight == 1);
        QCOMPARE(read.heads[0].taskWithTargets().targets.at(0), "arousal");
        QVERIFY(loadExperiment(scratch.write("again.toml", experimentText(read))) == read);
        Experiment copied;
        setKey(copied, "heads", keyNamed("heads").read(read, {}));
        QVERIFY(copied == read);
    }

    void aSavedFileKeepsItsComments() {
        const Scratch scratch;
        const fs::path file = scratch.write("e.toml", twoHeads);
        Experiment experiment = loadExperiment(file);
        for (const char* assignment :
             {"heads.gender.weight=2", "heads.arousal=", "heads.age={}", "heads.text.kind=ctc"}) {
            applyAssignment(experiment, assignment, {});
        }
        saveExperiment(file, experiment);
        QCOMPARE(bytesOf(file), "[heads.gender] # mine\ntaps = [4]\nweight = 2 # for now\n\n\n[heads.age]\n\n"
                                "[heads.text]\nkind = \"ctc\"\n");
    }

    void aFaultHasItsLineAndItsFix() {
        const Scratch scratch;
        const auto refusalFor = [&](const char* text) {
            return refusalOf([&] { loadExperiment(scratch.write("e.toml", text)); });
        };
        VERIFY_CONTAINS(refusalFor("[heads.a]\ntaps = 1\nweight = -1"), "e.toml:3: heads.a.weight must be a number");
        VERIFY_CONTAINS(refusalFor("[heads.a]\nweigth = 1"), "Did you mean \"weight\"");
        VERIFY_CONTAINS(refusalFor("[heads.\"a/b\"]"), "a head's name must be");
        VERIFY_CONTAINS(refusalFor("[heads]\nweight = 1"), "must be a head's table");
        VERIFY_CONTAINS(refusalFor("[[heads]]\nweight = 1"), "such as [heads.gender]");
        VERIFY_CONTAINS(refusalFor("[train]\nbest = \"a.acuracy\""), "Choose from");
    }
};

HEADROOM_TEST(HeadKeysTest)
#include "head_keys_test.moc"
