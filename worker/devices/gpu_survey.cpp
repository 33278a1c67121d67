#include "worker/devices/gpu_survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "shared/model/task_spec.h"
#include "shared/text/strings.h"
#include "worker/devices/inquiry.h"

namespace trimus::worker {
namespace {

constexpr std::size_t kLongestText = 200;

std::optional<int> whole_number(std::string_view text) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() && number >= 0 ? std::optional(number) : std::nullopt;
}

std::vector<Gpu> ask_driver(const std::filesystem::path& program, const GpuConfig& config,
                            const Environment& worker) {
  Command command{.argv = {program, "-q"}};
  for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) {
    if (const auto value = variable(worker, name)) command.environment[name] = *value;
  }
  const CommandResult result = inquire(std::move(command), config.detect_timeout);
  const std::string_view said = trim(result.err.empty() ? result.out : result.err);
  if (said.starts_with("No devices were found")) return {};
  std::vector<Gpu> gpus = parse_gpu_report(result.out);
  if (result.status == 0 && !gpus.empty()) return gpus;
  throw std::runtime_error(fmt::format(
      "`{} -q` {}: {}", printable(program.native()),
      result.status == 0 ? "lists no GPU in a known form" : fmt::format("exited with {}", result.status),
      printable(said.substr(0, std::min(said.find('\n'), kLongestText)))));
}

// A word is a place in the list, the start of a UUID, or `*`.
bool names(const std::string& word, const Gpu& gpu, int place) {
  return word == "*" || whole_number(word) == place ||
         (word.size() > 4 && to_lower(gpu.uuid).starts_with(to_lower(word)));
}

// A misspelt exclusion would hand out the very GPU that its owner keeps back.
std::optional<std::string> idle_exclusion(const std::vector<Gpu>& gpus, const GpuConfig& config) {
  for (const std::string& word : config.exclude) {
    int place = 0;
    if (std::ranges::none_of(gpus, [&](const Gpu& gpu) { return names(word, gpu, place++); })) return word;
  }
  return std::nullopt;
}

std::optional<std::string> cause_to_leave_out(const Gpu& gpu, int place, const GpuConfig& config,
                                              const Environment& worker) {
  const auto names_it = [&](const std::string& word) { return names(word, gpu, place); };
  if (std::ranges::any_of(config.exclude, names_it)) return "gpus.exclude";
  const auto visible = worker.find("CUDA_VISIBLE_DEVICES");
  if (visible != worker.end() && std::ranges::none_of(split_list(visible->second), names_it))
    return "the worker's CUDA_VISIBLE_DEVICES";
  if (gpu.uuid.empty()) return "nvidia-smi gives it no UUID";
  if (gpu.is_partitioned) return "MIG is on; list its instances in gpus.devices";
  return std::nullopt;
}

GpuSurvey select(const std::vector<Gpu>& gpus, const GpuConfig& config, const Environment& worker) {
  GpuSurvey survey{.is_gpu_host = !gpus.empty()};
  if (const auto word = gpus.empty() ? std::nullopt : idle_exclusion(gpus, config)) {
    survey.fault = fmt::format("gpus.exclude has {}, which is no GPU of this host", quote(*word));
    survey.remedy = "give a UUID or an index from `nvidia-smi -L`";
    return survey;
  }
  int place = 0;
  for (const Gpu& gpu : gpus) {
    if (const auto cause = cause_to_leave_out(gpu, place, config, worker)) {
      survey.left_out.push_back(
          fmt::format("{} ({})", gpu.uuid.empty() ? fmt::format("GPU {}", place) : gpu.uuid, *cause));
    } else if (std::ssize(survey.offered) < kMaxGpus) {
      survey.offered.push_back(gpu);
    }
    ++place;
  }
  return survey;
}

}  // namespace

std::vector<Gpu> parse_gpu_report(std::string_view report) {
  std::vector<Gpu> gpus;
  // Keys recur at deeper levels: a vGPU's licence has a "Product Name" too.
  std::size_t own_indent = 0;  // Of the GPU's own keys and headings.
  std::string heading;         // The latest line at that level.
  for (const std::string& line : split(report, '\n')) {
    if (line.starts_with("GPU ")) {
      gpus.emplace_back();
      own_indent = 0;
    }
    const std::size_t indent = line.find_first_not_of(" \t\r");
    if (gpus.empty() || indent == 0 || indent == std::string::npos) continue;
    if (own_indent == 0) own_indent = indent;
    if (indent == own_indent) heading = trim(line);
    const std::size_t colon = line.find(" : ");
    if (colon == std::string::npos) continue;
    const std::string_view key = trim(std::string_view(line).substr(0, colon));
    const std::string_view value = trim(std::string_view(line).substr(colon + 3));
    Gpu& gpu = gpus.back();
    if (key == "Current" && heading == "MIG Mode") gpu.is_partitioned = value == "Enabled";
    if (indent != own_indent) continue;
    if (key == "Product Name") gpu.model = printable(value.substr(0, kLongestText));
    if (key == "GPU UUID" && is_gpu_uuid(value)) gpu.uuid = value;
    if (key == "Minor Number") gpu.minor = whole_number(value);
  }
  return gpus;
}

GpuSurvey survey_gpus(const GpuConfig& config, const Environment& worker) {
  if (std::ranges::count(config.exclude, "*") > 0 || (config.devices && config.devices->empty()))
    return {.is_gpu_host = true};
  if (config.devices) return select(*config.devices, config, worker);
  const auto program = find_program(config.command.value_or("nvidia-smi"), worker);
  if (!program && !config.command) return {};
  try {
    if (!program) throw std::runtime_error("gpus.command: there is no program " + quote(*config.command));
    return select(ask_driver(*program, config, worker), config, worker);
  } catch (const std::runtime_error& error) {
    return {.fault = error.what(),
            .remedy =
                "make `nvidia-smi -q` work for the worker's user within gpus.detect_timeout_seconds, or list "
                "the GPUs in gpus.devices; gpus.exclude = [\"*\"] does without them",
            .is_gpu_host = true};
  }
}

}  // namespace trimus::worker
