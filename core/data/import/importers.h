#pragma once

#include "base/files.h"
#include "data/clips/sheet.h"

#include <functional>

namespace headroom {

/// Reads a list by data.encoding. The sheet is told of an encoding that is not Unicode.
std::string readTableText(const fs::path& file, const DataSettings& settings, Sheet& sheet);

/// Any table or manifest that is one file. `text` is its content.
Sheet importManifest(std::string_view text, const fs::path& file, const DataSettings& settings,
                     const Monitor& monitor = {});
bool isFairseqManifest(std::string_view text);
Sheet importFairseq(std::string_view text, const fs::path& file, const DataSettings& settings = {});
/// Rows of "id|text" with no header, for the files in the folder's "wavs".
bool isLjSpeechManifest(std::string_view text, const fs::path& folder);
Sheet importLjSpeech(std::string_view text, const fs::path& file);
/// Adds the paths, which its tables lack.
void locateVoxPopuli(Sheet& sheet, const DataSettings& settings, const Monitor& monitor);

/// The texts of a Kaldi folder's files, by name.
using KaldiFiles = std::map<std::string, std::string>;
Sheet importKaldiFolder(const fs::path& folder, const DataSettings& settings);
Sheet importKaldi(const KaldiFiles& files, const fs::path& folder);

/// Files that were found under a folder, by their paths from it.
struct FoundFiles {
    std::string folder;
    std::vector<std::string> paths;
};

/// Every file under a folder that `wanted` accepts by its name, in sorted order. Hidden ones are passed over, and links
/// are followed.
FoundFiles findFiles(const fs::path& folder, const std::function<bool(std::string_view)>& wanted,
                     const Monitor& monitor);

/// Columns path, folder and split. `areGathered` says that the files were named one by one, or by a glob: their class
/// is then the folder that they are in, and not the first one down.
Sheet listFoundFiles(const FoundFiles& files, bool areGathered, bool firstFormat);
/// Adds the columns of a known corpus, if the names are those of one or `format` says so.
void recogniseCorpus(Sheet& sheet, DataFormat format, const Monitor& monitor);
/// Adds the column "speaker", if most of the files have the names of known corpora, and "corpus" if of several.
void addSpeakersFromNames(Sheet& sheet, const Monitor& monitor);
void addIemocapRatings(Sheet& sheet, const Monitor& monitor);
/// Adds a column for each field of data.pattern.
void applyPattern(Sheet& sheet, const std::string& pattern);

/// Adds columns, or fills those that have these names. `fill` gets a row and its new cells, which start empty.
void addColumns(Table& table, const std::vector<std::string>& names,
                const std::function<void(std::size_t, std::vector<std::string>&)>& fill);

} // namespace headroom
