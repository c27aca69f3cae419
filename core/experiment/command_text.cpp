#include "experiment/command_text.h"

#include "base/paths.h"
#include "experiment/keys.h"
#include "experiment/values.h"

namespace headroom {

std::string trainingCommand(const Experiment& experiment, const std::filesystem::path& file, const Experiment& stored,
                            const std::filesystem::path& out) {
    std::string command = "headroom-cli train" + (file.empty() ? "" : " " + shellQuoted(file.native()));
    for (const Key& key : experimentKeys()) {
        const Json value = key.read(experiment, {});
        if (value != (file.empty() ? key.defaultValue() : key.read(stored, {}))) {
            command += " --set " + shellQuoted(key.name + "=" + (value.is_null() ? "" : values::literal(value)));
        }
    }
    return command + " --out " + shellQuoted(out.native());
}

} // namespace headroom
