#pragma once

// How the first release read data, where that differs from today. Its runs' fingerprints and splits rest on these
// rules, so they never change. The importers follow them under DataSettings::firstFormat, and also leave out their
// later guesses.

#include "audio/audio.h"
#include "data/clips/sheet.h"

namespace headroom {

bool hadMediaExtension(std::string_view path);
/// Keeps those of a folder's files that it listed. Returns whether it passed over any video.
bool keepFirstFormatFiles(std::vector<std::string>& paths);
/// The split of a table in a folder, as in "asr_dev.tsv".
std::optional<Part> firstFormatPartOf(const std::filesystem::path& list);

/// The encoding of all text that was not Unicode.
inline constexpr const char* firstFormatEncoding = "cp1252";
/// One bad byte made a whole file of UTF-8 count as that.
std::string readFirstFormatText(const std::filesystem::path& file);
/// Gives each column of numbers with decimal commas points instead, even one of labels. No other comma is decimal.
void respellDecimalCommas(Table& table);

/// A clip as libsndfile alone measures it: by its header, or `decoded`. Nothing if it could not be used.
std::optional<AudioInfo> infoByLibsndfile(const AudioSource& source, bool decoded);

} // namespace headroom
