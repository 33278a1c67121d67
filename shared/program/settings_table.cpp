#include "shared/program/settings_table.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/text/strings.h"

namespace trimus {

std::optional<std::string> flag_text(const Flags& flags, const std::string& name) {
  std::optional<std::string> joined;
  for (const auto& [flag, text] : flags) {
    if (flag == name) joined = joined ? *joined + "," + text : text;
  }
  return joined;
}

SettingNames::SettingNames(const char* names) {
  for (const std::string& name : split(names, ' ')) {
    if (name.starts_with("--")) {
      repeats = name.ends_with("...");
      flag = name.substr(0, name.find('='));
      value_name = name.substr(flag.size() + 1, name.find("...") - flag.size() - 1);
    } else {
      (name == to_upper(name) ? variable : key) = name;
    }
  }
}

std::vector<std::optional<Field>> find_keys(const Field& file, const std::vector<std::string>& keys) {
  std::vector<std::string_view> outer;
  std::map<std::string_view, std::vector<std::string_view>> sections;
  std::vector<std::optional<Field>> fields;
  for (const std::string_view key : keys) {
    const std::string_view name = key.substr(0, key.find('.'));
    if (!name.empty() && std::ranges::count(outer, name) == 0) outer.push_back(name);
    if (name == key) {
      fields.push_back(file.find(key));
    } else {
      fields.push_back(file.section(name).find(sections[name].emplace_back(key.substr(name.size() + 1))));
    }
  }
  file.allow_only(outer);
  for (const auto& [name, inner] : sections) file.section(name).allow_only(inner);
  return fields;
}

void read_override(const SettingNames& names, const Flags& flags, const Environment& environment,
                   const std::function<void(const Field&)>& read) {
  if (const auto typed = flag_text(flags, names.flag)) {
    read(Field(Json(*typed), names.flag));
  } else if (const auto set = variable(environment, names.variable); set && !names.variable.empty()) {
    read(Field(Json(*set), names.variable));
  }
}

}  // namespace trimus
