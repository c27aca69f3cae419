#include "base/random.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class ExperimentTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void resolvesPathsFromTheFile() {
        const Scratch scratch;
        const Experiment read = loadExperiment(scratch.write(
            "a/e.toml", "[data]\nsource = '../clips.tsv'\nvalidation_groups = ['03', 14]\ntest = 0.1\n"
                        "[model]\nsource = 'facebook/wav2vec2-base-960h'\nfreeze = ['cnn', 3, '5-6']\ntaps = 'all'\n"
                        "[memory]\nbudget = '16 GB'\n"));
        QCOMPARE(read.data.sources.at(0), (scratch / "clips.tsv").string());
        QCOMPARE(read.data.validation.groups, (std::vector<std::string>{"03", "14"}));
        QCOMPARE(read.data.test.share, 0.1);
        QCOMPARE(read.model.source, "facebook/wav2vec2-base-960h");
        QCOMPARE(read.model.freeze, (std::vector<std::string>{"cnn", "3", "5-6"}));
        QCOMPARE(read.memory.budget, 16000000000);
    }

    void refusesByLineWithTheFix() {
        const Scratch scratch;
        for (const auto& [text, expected] : std::map<std::string, std::string>{
                 {"[train]\nlearnig_rate = 1",
                  "e.toml:2: train.learnig_rate is not a known key. Did you mean train.learning_rate?"},
                 {"[train]\nbatch_size = 1", "Did you mean train.batch?"},
                 {"[train]\ngradient_accumulation_steps = 4",
                  "gradient accumulation and gradient checkpointing by itself"},
                 {"[model]\nepochs = 1", "Did you mean train.epochs?"},
                 {"[train]\n\nbatch = 0", "e.toml:3: train.batch must be a whole number from 1"},
                 {"[train]\nlearning_rate = nan", "must be a number"},
                 {"[model]\nfreeze = ['cnm']", "cnn, projection"},
                 {"[device]\nparallel = 'tensor'", "Choose from: data, pipeline"},
                 {"[device]\nuse = ['cpu', 'cuda:0']", "List the GPUs alone"},
                 {"[device]\nuse = ['auto', 'auto']", "a list of GPUs"},
                 {"[device]\nuse = []", "from 1 to 64 devices"},
                 {"[data]\nvalidation = 0.1\nvalidation_groups = ['a']", "Keep one"},
                 {"[data]\nlabel = emotion", "e.toml:2:"},
                 {"format_version = 2", "newer Headroom"}}) {
            const fs::path file = scratch.write("e.toml", text);
            VERIFY_CONTAINS(refusalOf([&] { loadExperiment(file); }), expected);
        }
    }

    void aLetterOfAnyScriptIsNoWhiteSpace() {
        const Scratch scratch;
        for (const std::string word : {"émotion", "ñ", "метка", "ετικέτα", "あ", "ﻻ"}) {
            const fs::path file = scratch.write("e.toml", "[data]\nlabel = \"\"\"\\\n " + word + std::string(3, '"'));
            QCOMPARE(loadExperiment(file).data.label, word);
            Experiment experiment;
            applyAssignment(experiment, "data.label=" + word, ".");
            QCOMPARE(experiment.data.label, word);
        }
    }

    void takesAssignmentsAsTomlOrBare() {
        Experiment experiment{.data = {.validation = {{"13"}}}};
        for (const char* assignment :
             {"train.precision=bf16", "model.taps=4,10", "model.freeze=[cnn,1-6]", "data.validation=0.3",
              "data.test_groups=03", "memory.budget=2GiB", "train.class_weights={a=2}"}) {
            applyAssignment(experiment, assignment, ".");
        }
        QCOMPARE(experiment.train.precision, Precision::Bf16);
        QCOMPARE(experiment.model.taps, (std::vector<std::string>{"4", "10"}));
        QCOMPARE(experiment.model.freeze, (std::vector<std::string>{"cnn", "1-6"}));
        QVERIFY(experiment.data.validation == HoldOut{.share = 0.3});
        QCOMPARE(experiment.data.test.groups.at(0), "03");
        QCOMPARE(experiment.train.classWeights.byLabel.at("a"), 2.0);
    }

    void commentsSurviveInEveryFormOfTable() {
        const Scratch scratch;
        for (const std::string data :
             {"[data]\nsource = 'a.csv' # one\n[data.exclude]\nsilent = [\n'1.wav', # two\n'2#.wav']\n",
              "data.source = 'a.csv' # one\ndata.exclude.silent = ['1.wav'] # two\n",
              "[data]\n# one\nsource = 'a.csv'\nexclude = { silent = ['1.wav'] } # two\n"}) {
            const fs::path file = scratch.write("e.toml", data + "[model]\nsource = 'a/b' # three\n");
            Experiment experiment = loadExperiment(file);
            experiment.data.fixes.exclude["chosen"] = {"3.wav"};
            experiment.data.fixes.mergeLabels["a"] = "b";
            saveExperiment(file, experiment);
            QVERIFY(loadExperiment(file) == experiment);
            for (const char* comment : {"# one", "# two", "# three"}) {
                VERIFY_CONTAINS(bytesOf(file), comment);
            }
        }
    }

    void anyEditsSaveAndKeepTheComments() {
        const Scratch scratch;
        const fs::path file =
            scratch.write("e.toml", "# mine\n[data]\nsource = '\xC3\xA9.tsv' # and this\n[model]\nsource = 'a/b'");
        const std::vector<std::string> edits{"train.batch=3",
                                             "train.batch=",
                                             "train.max_steps=7",
                                             "train.max_steps=",
                                             "data.source=x/y.csv",
                                             "data.source=['a.csv','b.csv']",
                                             "data.validation=0.25",
                                             "data.validation_groups=a,b",
                                             "data.group=''",
                                             "model.freeze=[]",
                                             "model.taps=all",
                                             "memory.budget=123456",
                                             "memory.budget=auto",
                                             "memory.budget=1.1GiB",
                                             "train.learning_rate=3e-5",
                                             "train.class_weights={'a b'=0.5}",
                                             "model.source=./m",
                                             "about.notes=two\nlines"};
        Experiment experiment = loadExperiment(file);
        for (int round = 0; round < 150; ++round) {
            applyAssignment(experiment, edits[RandomKey(round).bits() % edits.size()], scratch / "");
            saveExperiment(file, experiment);
            QVERIFY2(loadExperiment(file) == experiment, bytesOf(file).c_str());
            VERIFY_CONTAINS(bytesOf(file), "# and this");
            QVERIFY(loadExperiment(scratch.write("b/c.toml", experimentText(experiment, scratch / "b"))) == experiment);
        }
    }

    void theManualListsEveryKey() {
        const std::string manual = bytesOf(HEADROOM_SOURCE_DIR "/docs/experiments.md");
        for (const Key& key : experimentKeys()) {
            QVERIFY2(manual.find("`" + key.name + "`") != std::string::npos, key.name.c_str());
        }
    }
};

HEADROOM_TEST(ExperimentTest)
#include "experiment_test.moc"
