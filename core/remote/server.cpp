#include "remote/server.h"

#include "base/digest.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"

#include <glob.h>

#include <fstream>
#include <iomanip>
#include <set>
#include <sstream>

namespace headroom {
namespace {

bool isHostName(const std::string& host) {
    return !host.empty() && !host.starts_with('-') &&
           std::ranges::all_of(host, [](char letter) { return isAlphanumeric(letter, "._-@:%[]/+"); });
}

/// "Keyword=value" and "Keyword value" both give the keyword, in lower case, and then its arguments.
std::vector<std::string> wordsOfSetting(std::string line) {
    if (const std::size_t equals = line.find('='); equals != std::string::npos) {
        line[equals] = ' ';
    }
    std::istringstream stream(line);
    std::vector<std::string> words;
    for (std::string word; stream >> std::quoted(word) && !word.starts_with('#');) {
        words.push_back(words.empty() ? lowerCase(word) : word);
    }
    return words;
}

void addHostsIn(std::vector<std::string>& hosts, const fs::path& file, const fs::path& base, std::set<fs::path>& read) {
    if (std::error_code ignored; !read.insert(fs::weakly_canonical(file, ignored)).second) {
        return;
    }
    std::ifstream stream(file);
    for (std::string line; std::getline(stream, line);) {
        const std::vector<std::string> words = wordsOfSetting(line);
        for (std::size_t i = 1; i < words.size(); ++i) {
            if (words[0] == "host" && isHostName(words[i]) && std::ranges::count(hosts, words[i]) == 0) {
                hosts.push_back(words[i]);
            } else if (words[0] == "include") {
                glob_t matches{};
                ::glob(resolvePath(words[i], base).c_str(), 0, nullptr, &matches);
                const std::vector<fs::path> included(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
                ::globfree(&matches);
                for (const fs::path& inner : included) {
                    addHostsIn(hosts, inner, base, read);
                }
            }
        }
    }
}

fs::path trustFileOf(const Server& server) {
    return ownDataFolder() / "servers" / Digest().with(commandOptionsOf(server)).text();
}

} // namespace

fs::path ownDataFolder() {
    return resolvePath(environment("XDG_DATA_HOME").value_or("~/.local/share")) / "headroom";
}

void trustServer(const Server& server) {
    for (const Server& trusted : {server, Server{server.host, server.program}}) {
        fs::create_directories(trustFileOf(trusted).parent_path());
        writeAtomically(trustFileOf(trusted), commandOptionsOf(trusted) + "\n");
    }
}

bool isTrusted(const Server& server) {
    return isOwnChoice({server.host, server.program});
}

bool isOwnChoice(const Server& server) {
    return fs::exists(trustFileOf(server));
}

std::vector<std::string> dataPlaceNames() {
    return {"auto", "copy", "there"};
}

DataPlace dataPlaceNamed(const std::string& name) {
    const std::vector<std::string> names = dataPlaceNames();
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? DataPlace::Auto : static_cast<DataPlace>(found - names.begin());
}

Json toJson(const Server& server) {
    return {{"host", server.host},        {"program", server.program},
            {"folder", server.folder},    {"data", dataPlaceNames()[static_cast<std::size_t>(server.data)]},
            {"sbatch", server.usesSlurm}, {"sbatch_options", server.sbatchOptions}};
}

Server serverFromJson(const Json& json) {
    return {.host = json.at("host"),
            .program = json.at("program"),
            .folder = json.at("folder"),
            .data = dataPlaceNamed(json.at("data")),
            .usesSlurm = json.at("sbatch"),
            .sbatchOptions = json.at("sbatch_options")};
}

std::string commandOptionsOf(const Server& server) {
    std::string options;
    const auto add = [&](std::string_view name, const std::string& value) {
        options += value.empty() ? "" : fmt::format(" {}={}", name, shellQuoted(value));
    };
    add("--host", server.host);
    add("--remote-program", server.program);
    add("--remote-folder", server.folder);
    add("--remote-data", server.data == DataPlace::Auto ? "" : dataPlaceNames()[static_cast<std::size_t>(server.data)]);
    options += server.usesSlurm ? " --sbatch" : "";
    for (const std::string& option : server.sbatchOptions) {
        add("--sbatch-option", server.usesSlurm ? option : "");
    }
    return options;
}

void requireHostName(const std::string& host) {
    if (!isHostName(host)) {
        refuse(R"("{}" is not a host. Give a name from ~/.ssh/config, or an address such as me@gpu1.example.org.)",
               printable(host));
    }
}

std::vector<std::string> sshHostsIn(const fs::path& configuration) {
    std::vector<std::string> hosts;
    std::set<fs::path> read;
    addHostsIn(hosts, configuration, configuration.parent_path(), read);
    return hosts;
}

std::vector<std::string> sshHosts() {
    return sshHostsIn(resolvePath("~/.ssh/config"));
}

} // namespace headroom
