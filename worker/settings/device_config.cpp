#include "worker/settings/device_config.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "shared/model/task_spec.h"
#include "shared/text/strings.h"
#include "worker/settings/sandbox_config.h"

namespace trimus::worker {
namespace {

constexpr int kHighestMinor = 253;  // The two above it are nvidia-modeset and nvidiactl.
constexpr std::size_t kLongestUuid = 80;

// CUDA knows a UUID only as nvidia-smi spells it.
std::string parse_uuid(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  std::string uuid = to_upper(lower.substr(0, 4)) + lower.substr(std::min<std::size_t>(4, lower.size()));
  if (!is_gpu_uuid(uuid)) {
    throw InvalidInput(quote(text) +
                       " is not a UUID that starts with GPU- or MIG-; `nvidia-smi -L` has them");
  }
  return uuid;
}

std::vector<Gpu> read_devices(const Field& list) {
  std::vector<Gpu> gpus;
  for (const Field& item : list.items()) {
    item.allow_only({"uuid", "model", "minor"});
    Gpu gpu{.uuid = item.at("uuid").parsed(parse_uuid)};
    if (const auto model = item.find("model")) gpu.model = printable(trim(model->scalar_text()));
    if (const auto minor = item.find("minor")) {
      if (gpu.uuid.starts_with("MIG-"))
        minor->fail("a MIG instance has no device node of its own; remove it");
      gpu.minor = static_cast<int>(minor->integer(0, kHighestMinor));
    }
    const auto is_same = [&](const Gpu& other) {
      return other.uuid == gpu.uuid || (gpu.minor && other.minor == gpu.minor);
    };
    if (std::ranges::any_of(gpus, is_same)) item.fail("repeats the uuid or minor of an earlier device");
    if (std::ssize(gpus) == kMaxGpus) list.fail(fmt::format("more than the limit of {} GPUs", kMaxGpus));
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

std::vector<std::string> read_exclusions(const Field& field) {
  if (!field.json().is_array()) return split_list(field.scalar_text());
  std::vector<std::string> words;
  for (const Field& item : field.items()) words.emplace_back(trim(item.scalar_text()));
  return words;
}

std::chrono::seconds read_wait(const Field& field) {
  const std::chrono::seconds time = field.duration();
  if (time.count() < 1 || time > std::chrono::hours(1)) field.fail("must be from 1 s to 1 h");
  return time;
}

VolumeConfig read_volume(const Field& table) {
  if (table.json().is_string()) table.fail(R"(must be a table, as in { path = "/data/sets" })");
  table.allow_only({"path", "writable", "companies"});
  VolumeConfig volume{.path = table.at("path").parsed(absolute_path)};
  if (const auto why = path_objection(volume.path)) table.at("path").fail(*why);
  if (const auto writable = table.find("writable")) volume.writable = writable->boolean();
  const auto companies = table.find("companies");
  if (!companies) return volume;
  if (companies->words().empty()) companies->fail(R"(must name a company, or "*" for all of this worker's)");
  for (const std::string& word : companies->words()) {
    if (word == "*") {
      volume.for_all_companies = true;
    } else {
      volume.companies.insert(companies->blamed([&] { return CompanyId::parse(word); }));
    }
  }
  return volume;
}

}  // namespace

bool is_gpu_uuid(std::string_view text) {
  return (text.starts_with("GPU-") || text.starts_with("MIG-")) && text.size() > 4 &&
         text.size() <= kLongestUuid && text.find_first_not_of("0123456789abcdef-", 4) == text.npos;
}

SettingsTable<GpuConfig> GpuConfig::table() {
  return {
      {"command", "nvidia-smi", "The program that lists the [GPUs](gpus.md)",
       [](auto& f, auto& c) { c.command = trim(f.c_string()); }},
      {"devices", "what `command` lists", "The GPUs, each a table with `uuid`, `model` and `minor`",
       [](auto& f, auto& c) { c.devices = read_devices(f); }},
      {"exclude", "", "GPUs to keep back: each a UUID, the start of one, an index, or `*` for all",
       [](auto& f, auto& c) { c.exclude = read_exclusions(f); }},
      {"device_directory", "/dev", "Where the device nodes are",
       [](auto& f, auto& c) { c.device_directory = f.parsed(absolute_path); }},
      {"library_paths", "", "Directories with the driver's libraries, if they are not under /usr",
       [](auto& f, auto& c) { c.library_paths = read_search_path(f); }},
      {"detect_timeout_seconds", "30", "How long `command` may take",
       [](auto& f, auto& c) { c.detect_timeout = read_wait(f); }},
      {"wait_seconds", "60", "How long a run waits for a GPU that is not yet free",
       [](auto& f, auto& c) { c.wait = read_wait(f); }},
  };
}

GpuConfig GpuConfig::read(const Field& section) {
  if (!section.json().is_object()) {
    section.fail(
        R"(must be a table; GPUs are found with nvidia-smi, and `gpus.exclude = ["*"]` offers none)");
  }
  return read_keys(table(), section);
}

VolumesConfig read_volumes(const Field& table) {
  VolumesConfig volumes;
  std::set<std::string> variables;
  for (const auto& entry : table.entries()) {
    const Field& field = entry.second;
    const std::string name = field.blamed([&] { return parse_volume_name(entry.first); });
    if (!variables.insert(volume_variable(name)).second) {
      field.fail(
          fmt::format("would share the variable {} with another volume; rename one", volume_variable(name)));
    }
    volumes.emplace(name, read_volume(field));
  }
  return volumes;
}

std::string volume_variable(std::string_view name) {
  return "TRIMUS_VOLUME_" + join(split(to_upper(name), '-'), "_");
}

}  // namespace trimus::worker
