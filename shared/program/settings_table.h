#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/field.h"
#include "shared/os/environment.h"

// A setting is one row of a table. The table gives the keys that a file may have, the reading of file,
// variable and flag, the options in --help, and the page in docs/reference.
namespace trimus {

// Each flag that was typed, such as "--listen", and its text.
using Flags = std::multimap<std::string, std::string>;

// The text of a flag, with commas between its repeats.
std::optional<std::string> flag_text(const Flags& flags, const std::string& name);

// Written as "section.key --flag=VALUE VARIABLE", with any of the three. "VALUE..." lets a flag be repeated.
struct SettingNames {
  SettingNames(const char* names);  // NOLINT(google-explicit-constructor): keeps a row short.

  std::string key, flag, value_name, variable;
  bool repeats = false;
};

struct SettingInfo {
  SettingNames names;
  const char* default_text;
  const char* help;  // Markdown. --help shows the first sentence, which therefore has no link.
};

template <class Config>
struct SettingRow {
  SettingNames names;
  const char* default_text;
  const char* help;
  void (*read)(const Field&, Config&) = nullptr;  // Null if other code reads it.
  std::vector<SettingInfo> section;               // The rows of a section that has a table of its own.
};

// Rows are read in order, so one may depend on those above it.
template <class Config>
using SettingsTable = std::vector<SettingRow<Config>>;

// What the file has for each of these keys, of which an empty one finds nothing. Refuses any other key.
std::vector<std::optional<Field>> find_keys(const Field& file, const std::vector<std::string>& keys);

// Throws InvalidInput that names the key.
template <class Config>
Config read_keys(const SettingsTable<Config>& table, const Field& file, Config config = {}) {
  std::vector<std::string> keys;
  for (const auto& row : table) keys.push_back(row.names.key);
  const auto fields = find_keys(file, keys);
  for (std::size_t i = 0; i < table.size(); ++i) {
    if (const auto& field = fields[i]; field && table[i].read) table[i].read(*field, config);
  }
  return config;
}

// Gives `read` the flag's text, or else the variable's, as a Field, so that it is parsed as a file's value
// is.
void read_override(const SettingNames& names, const Flags& flags, const Environment& environment,
                   const std::function<void(const Field&)>& read);

// Throws InvalidInput that names the flag or the variable.
template <class Config>
void read_overrides(const SettingsTable<Config>& table, const Flags& flags, const Environment& environment,
                    Config& config) {
  for (const auto& row : table) {
    if (row.read) read_override(row.names, flags, environment, [&](const Field& f) { row.read(f, config); });
  }
}

template <class Config>
std::vector<SettingInfo> describe_rows(const SettingsTable<Config>& table) {
  std::vector<SettingInfo> rows;
  for (const auto& row : table) {
    if (row.section.empty()) rows.push_back({row.names, row.default_text, row.help});
    for (SettingInfo inner : row.section) {
      if (!inner.names.key.empty()) inner.names.key.insert(0, row.names.key + ".");
      rows.push_back(std::move(inner));
    }
  }
  return rows;
}

}  // namespace trimus
