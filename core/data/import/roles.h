#pragma once

#include "data/clips/sheet.h"

namespace headroom {

/// Gives each sheet's columns their roles: by the settings, else by its format, else by a guess. The first sheet
/// settles the label and the group, and later tables must have those columns.
void assignRoles(std::vector<Sheet>& sheets, const DataSettings& settings, const Monitor& monitor = {});

/// Whether a column's name is one that corpora give to their speakers.
bool namesSpeakers(std::string_view column);

// Its parts:
/// Sets the column of paths. It may make one of other columns, or complete one of bare names.
void choosePaths(Sheet& sheet, const DataSettings& settings, const Monitor& monitor);
/// Finds the dataset's own split: in a column, in the names of its tables or folders, or in lists beside its audio.
void chooseOwnSplits(std::vector<Sheet>& sheets, const DataSettings& settings);

/// The words that every name has.
std::vector<std::string> sharedWords(const std::vector<std::string>& names);
/// Those of these that there are, in this order.
std::vector<std::size_t> columnsNamed(const Table& table, std::initializer_list<std::string_view> names);
/// `key` is the setting that names it.
std::size_t requireColumn(const Sheet& sheet, const std::string& name, std::string_view key);
/// An unset setting leaves the column as it is, and an empty one clears it.
void takeSetting(Roles::Column& column, const Sheet& sheet, const std::optional<std::string>& name,
                 std::string_view key);

} // namespace headroom
