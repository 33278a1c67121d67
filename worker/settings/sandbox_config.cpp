#include "worker/settings/sandbox_config.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/model/container_spec.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus::worker {
namespace {

ImageRule read_image_rule(const Field& table) {
  table.allow_only({"pattern", "companies", "source"});
  ImageRule rule{.pattern = table.at("pattern").parsed(parse_image_pattern)};
  if (const auto companies = table.find("companies")) {
    const std::vector<std::string> words = companies->words();
    if (words.empty()) companies->fail("must name a company; leave it out for all of this worker's");
    if (words != std::vector<std::string>{"*"}) {
      for (const std::string& word : words)
        rule.companies.insert(companies->blamed([&] { return CompanyId::parse(word); }));
    }
  }
  const auto source = table.find("source");
  if (!source) return rule;
  const std::string word = to_lower(trim(source->text()));
  if (word.starts_with('/')) {
    rule.source = ImageRule::Source::directory;
    rule.directory = source->parsed(absolute_path);
  } else if (word == "docker") {
    rule.source = ImageRule::Source::engine;
  } else if (word != "registry") {
    source->fail(R"(must be "registry", "docker", or the absolute path of an OCI directory)");
  }
  return rule;
}

std::vector<ImageRule> read_image_rules(const Field& list) {
  std::vector<ImageRule> rules;
  for (const Field& item : list.json().is_array() ? list.items() : std::vector{list}) {
    if (item.json().is_object()) {
      rules.push_back(read_image_rule(item));
      continue;
    }
    for (const std::string& word : item.words())
      rules.push_back({.pattern = item.blamed([&] { return parse_image_pattern(word); })});
  }
  return rules;
}

}  // namespace

std::optional<std::string> path_objection(const fs::path& path) {
  if (path == "/") return "is the host's whole file system; name the directories that tasks need";
  for (const char* kernel : {"/proc", "/sys", "/dev"}) {
    if (contains(kernel, path)) return fmt::format("would expose the host's {}", kernel);
  }
  for (const char* broad : {"/etc", "/tmp", "/run", "/var", "/var/run"}) {
    if (path == broad) return "holds the host's settings or sockets; name what tasks need inside it";
  }
  return std::nullopt;
}

fs::path absolute_path(const std::string& text) {
  const fs::path path = fs::path(trim(text)).lexically_normal();
  if (!path.is_absolute() || text.find('\0') != std::string::npos) {
    throw InvalidInput(quote(text) + " must be an absolute path");
  }
  return path.has_filename() ? path : path.parent_path();
}

std::vector<fs::path> read_search_path(const Field& field) {
  std::vector<fs::path> paths;
  for (const std::string& word : field.words()) {
    if (word.find(':') != std::string::npos) field.fail(quote(word) + " holds a colon; list each directory");
    paths.push_back(field.blamed([&] { return absolute_path(word); }));
  }
  return paths;
}

SettingsTable<SandboxConfig> SandboxConfig::table() {
  return {
      {"runtime", "native", "What [makes a sandbox](adapter-isolation.md): `native` or `docker`",
       [](auto& f, auto& c) {
         const std::string word = to_lower(trim(f.text()));
         if (word != "native" && word != "docker") f.fail(R"(must be "native" or "docker")");
         c.runtime = word == "native" ? SandboxRuntime::native : SandboxRuntime::docker;
       }},
      {"image", "trimus-sandbox", "The image for the `docker` runtime",
       [](auto& f, auto& c) { c.image = f.parsed(parse_image); }},
      {"images", "",
       "The [images](images.md) that a task's sandbox may run on: each a pattern, or a table with `pattern`, "
       "`companies` and `source`",
       [](auto& f, auto& c) { c.images = read_image_rules(f); }},
      {"image_refresh_seconds", "300",
       "How long a registry's answer about a tag is used before it is asked again",
       [](auto& f, auto& c) { c.image_refresh = f.duration(); }},
      {"max_image_size", "32 GiB", "The most that one image may take, downloaded or unpacked",
       [](auto& f, auto& c) { c.max_image_size = f.size(); }},
      {"image_cache_size", "64 GiB", "Above this total, the unpacked images that no run uses are evicted",
       [](auto& f, auto& c) { c.image_cache_size = f.size(); }},
      {"read_only_paths", "", "Paths of the host that every sandbox may read",
       [](auto& f, auto& c) {
         for (const std::string& word : f.words()) {
           c.read_only_paths.push_back(f.blamed([&] { return absolute_path(word); }));
           if (const auto why = path_objection(c.read_only_paths.back())) f.fail(quote(word) + " " + *why);
         }
       }},
      {"path", "", "Directories to put in front of a sandbox's `PATH`",
       [](auto& f, auto& c) { c.path = read_search_path(f); }},
      {"user", "ids that no account has", "The account of a root worker's runs",
       [](auto& f, auto& c) { c.user = trim(f.scalar_text()); }},
  };
}

}  // namespace trimus::worker
