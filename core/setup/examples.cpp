#include "setup/examples.h"

#include "base/cell_text.h"
#include "base/files.h"
#include "base/format.h"
#include "base/process.h"
#include "base/random.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/experiment_file.h"
#include "setup/built_in.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

constexpr std::array demoWords{"yes", "no", "stop", "seven", "memory", "layer"};
constexpr std::array demoVoices{"m1", "m2", "m3", "m4", "m5", "m6", "m7", "f1", "f2", "f3", "f4", "f5"};
constexpr int demoTakes = 5;

void speak(const fs::path& file, const char* word, const char* voice, int take) {
    const RandomKey key = RandomKey(0).with(word).with(voice).with(take);
    const auto between = [&](const char* name, std::uint64_t least, std::uint64_t most) {
        return std::to_string(least + key.with(name).bits() % (most - least + 1));
    };
    const fs::path aside = file.string() + ".partial";
    // The archives bring the clips along, since their users may not be able to install anything.
    if (const fs::path made = sharedFolder() / "demo" / file.filename(); fs::exists(made)) {
        fs::copy_file(made, aside, fs::copy_options::overwrite_existing);
    } else if (!runProgram({"espeak-ng", "-z", "-v", fmt::format("en-us+{}", voice), "-s", between("speed", 110, 190),
                            "-p", between("pitch", 25, 75), "-w", aside, word})) {
        refuse("The demo's speech is made by espeak-ng, which did not run. Install it: sudo apt install espeak-ng");
    }
    fs::rename(aside, file);
}

void writeIfAbsent(const fs::path& file, std::string_view text) {
    if (!fs::exists(file)) {
        writeAtomically(file, text);
    }
}

} // namespace

std::vector<Example> listExamples() {
    std::vector<Example> examples;
    std::error_code ignored;
    for (const fs::path& file : fs::directory_iterator(sharedFolder() / "examples", ignored)) {
        if (file.extension() == ".toml") {
            examples.push_back({file.stem(), loadExperiment(file).notes, file});
        }
    }
    std::ranges::sort(examples, {}, &Example::name);
    return examples;
}

Example exampleNamed(const std::string& name) {
    std::vector<std::string> names;
    for (const Example& example : listExamples()) {
        if (example.name == name) {
            return example;
        }
        names.push_back(example.name);
    }
    refuse(R"("{}" is not an example.{} The examples are: {}.)", name, suggestion(name, names), listed(names));
}

fs::path copyExample(const std::string& name, const fs::path& folder) {
    std::vector<fs::path> files{exampleNamed(name).file};
    if (const fs::path config = loadExperiment(files.front()).model.source; config.is_absolute()) {
        files.push_back(config);
    }
    for (const fs::path& file : files) {
        if (fs::exists(folder / file.filename())) {
            refuse("{}: exists already. Move it, or name another folder.", folder / file.filename());
        }
    }
    fs::create_directories(folder);
    for (const fs::path& file : files) {
        writeAtomically(folder / file.filename(), readText(file, mebibyte));
    }
    return folder / files.front().filename();
}

fs::path demoFolder() {
    return ownCacheFolder() / "demo";
}

bool belongsToDemo(const fs::path& path) {
    return path.is_absolute() && resolvePath(path).native().starts_with((resolvePath(demoFolder()) / "").native());
}

fs::path makeDemo(const fs::path& folder, const Monitor& monitor) {
    fs::create_directories(folder / "audio");
    std::string table = tableLine({"path", "word", "speaker"});
    Progress progress{"Making synthetic speech", 0, std::ssize(demoWords) * std::ssize(demoVoices) * demoTakes};
    for (const char* voice : demoVoices) {
        for (const char* word : demoWords) {
            for (int take = 1; take <= demoTakes; ++take, ++progress.done) {
                const std::string name = fmt::format("audio/{}_{}_{}.wav", word, voice, take);
                if (!fs::exists(folder / name)) {
                    monitor.report(progress);
                    speak(folder / name, word, voice, take);
                }
                table += tableLine({name, word, voice});
            }
        }
    }
    writeIfAbsent(folder / "clips.tsv", table);
    writeIfAbsent(folder / "config.json", built_in::demoConfig);
    writeIfAbsent(folder / "demo.toml", built_in::demoExperiment);
    return folder / "demo.toml";
}

} // namespace headroom
