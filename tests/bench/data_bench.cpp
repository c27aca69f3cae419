#include "audio/picture.h"
#include "base/system.h"
#include "support/datasets.h"
#include "support/test_main.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

using namespace headroom;
using namespace headroom::test;

/// Each piece of work runs in a process of its own, whose peak memory is then the work's.
class DataBench : public QObject {
    Q_OBJECT

    struct Cost {
        double seconds;
        double mebibytes;
    };

    static Cost costOf(const std::function<bool()>& work) {
        const Stopwatch watch;
        const pid_t child = ::fork();
        if (child == 0) {
            std::_Exit(work() ? 0 : 1);
        }
        int status = 1;
        rusage usage{};
        if (::wait4(child, &status, 0, &usage) != child || status != 0) {
            throw std::runtime_error("The work gave a wrong result.");
        }
        return {watch.seconds(), static_cast<double>(usage.ru_maxrss) / 1024};
    }

private Q_SLOTS:
    void growthWithTheNumberOfFiles() {
        const Scratch scratch;
        const Cost idle = costOf([] { return true; });
        std::vector<std::array<Cost, 2>> costs;
        std::vector<float> samples = tone(300, 4000);
        for (const int files : {10'000, 100'000}) {
            const std::string folder = std::to_string(files);
            for (int file = 0; file < files; ++file) {
                samples[0] = static_cast<float>(file) * 1e-6F;
                scratch.writeAudio(folder + "/class_" + std::to_string(file % 10) + "/" + std::to_string(file) + ".wav",
                                   samples);
            }
            ::sync();
            letFilesSettle();
            const auto medianOf = [&](bool cached) {
                std::array<Cost, 5> tries{};
                for (Cost& cost : tries) {
                    if (!cached) {
                        fs::remove_all(userCacheFolder() / "headroom/soundings");
                    }
                    Experiment experiment;
                    experiment.data.sources = {scratch / folder};
                    cost = costOf([&] { return surveyOf(experiment).summary.usable == files; });
                }
                std::ranges::sort(tries, {}, &Cost::seconds);
                return tries[2];
            };
            const auto& [first, second] = costs.emplace_back(std::array{medianOf(false), medianOf(true)});
            qInfo("%d files: %.2f s and %.1f MiB to list, decode and audit; %.2f s the second time", files,
                  first.seconds, first.mebibytes - idle.mebibytes, second.seconds);
        }
        qInfo("Ten times the files: %.1f times the time, %.1f times the memory, %.1f times the time with the cache",
              costs[1][0].seconds / costs[0][0].seconds,
              (costs[1][0].mebibytes - idle.mebibytes) / (costs[0][0].mebibytes - idle.mebibytes),
              costs[1][1].seconds / costs[0][1].seconds);
        constexpr double noise = 1.2;
        VERIFY_AT_MOST(costs[1][0].seconds, 10 * noise * costs[0][0].seconds);
        VERIFY_AT_MOST(costs[1][0].mebibytes - idle.mebibytes, 10 * (costs[0][0].mebibytes - idle.mebibytes));
    }

    void anHourLongClip() {
        const Scratch scratch;
        const fs::path file = scratch / "hour.wav";
        costOf([&] {
            const std::vector<float> second = tone(300, 48000, 48000, 1);
            std::vector<float> hour;
            for (int i = 0; i < 3600; ++i) {
                hour.insert(hour.end(), second.begin(), second.end());
            }
            return scratch.writeAudio("hour.wav", hour, 48000) == file;
        });
        const Cost idle = costOf([] { return true; });
        const Cost drawn = costOf([&] { return drawClip(file, {}).toSeconds == 3600; });
        const Cost held = costOf([&] { return !readMono(file, 48000).empty(); });
        qInfo("An hour at 48 kHz: drawn in %.2f s and %.1f MiB; read whole in %.2f s and %.0f MiB", drawn.seconds,
              drawn.mebibytes - idle.mebibytes, held.seconds, held.mebibytes - idle.mebibytes);
        VERIFY_AT_MOST(drawn.mebibytes - idle.mebibytes, (held.mebibytes - idle.mebibytes) / 20);
    }

    void refusalsAtTheLimits() {
        const Scratch scratch;
        for (const auto& [name, piece, times] : {std::tuple{"rows", "a.wav\n", 10'000'002},
                                                 {"line", "aaaa", 25'000'000},
                                                 {"columns", "a,", 1'000'000},
                                                 {"nesting", "[", 10'000'000}}) {
            std::ofstream text(scratch / name);
            std::fill_n(std::ostream_iterator<const char*>(text), times, piece);
            text.close();
            const fs::path file = scratch / name;
            const Cost cost = costOf([&] { return refusalOf([&] { listedFrom(file); }).starts_with(file.string()); });
            qInfo("Beyond the limit on %s: refused in %.2f s", name, cost.seconds);
        }
    }
};

HEADROOM_TEST(DataBench)
#include "data_bench.moc"
