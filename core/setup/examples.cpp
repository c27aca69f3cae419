#include "setup/examples.h"

#include "base/files.h"
#include "base/format.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "experiment/experiment_file.h"

#include <algorithm>

namespace headroom {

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

} // namespace headroom
