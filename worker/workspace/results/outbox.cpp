#include "worker/workspace/results/outbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "shared/base/invalid_input.h"
#include "shared/json/json.h"
#include "shared/json/outline.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::worker {
namespace {

constexpr const char* kQuestion = "question";
constexpr const char* kText = "text";
constexpr const char* kData = "data.json";

[[noreturn]] void refuse(std::string_view name, std::string_view why) {
  throw BadResult(fmt::format("$TRIMUS_OUTBOX/{} {}", name, why));
}

[[noreturn]] void refuse_size(std::string_view name, std::size_t limit) {
  refuse(name, fmt::format("is over the limit of {}; put what is large in $TRIMUS_OUTBOX/{}/",
                           format_size(limit), Outbox::kFiles));
}

std::size_t size_in_json(const std::optional<std::string>& text) {
  return text ? to_text(Json(*text)).size() - 2 : 0;
}

// The parser's own message would quote the file, and could cut a secret past recognition.
[[noreturn]] void refuse_data(const std::string& text) {
  const std::optional<std::size_t> fault = place_of_fault(text);
  if (fault == 0U) refuse(kData, "holds a number that is too large; write it as a string");
  if (fault) refuse(kData, fmt::format("is not one JSON value: it goes wrong at byte {}", *fault));
  if (text.find('\0') != text.npos) refuse(kData, "is not one JSON value: a NUL byte follows it");
  refuse(kData, "has the same key twice in one object; keep one");
}

std::string compact_json(const std::string& text) {
  if (Outline::of_json(text).depth > Outbox::kMaxDataDepth)
    refuse(kData, fmt::format("is nested more than {} deep; flatten it", Outbox::kMaxDataDepth));
  try {
    return to_text(parse_json(text));
  } catch (const InvalidInput&) {
    refuse_data(text);
  }
}

}  // namespace

std::optional<std::string> Outbox::read(const char* name, std::size_t limit) const {
  const std::optional<Directory::Entry> entry = directory_.find(name);
  if (!entry) return std::nullopt;
  if (!entry->is_file()) refuse(name, "is not a regular file; write its content there, and not a link to it");
  if (std::cmp_greater(entry->status.st_size, limit)) refuse_size(name, limit);
  std::string content = read_all(directory_.open_file(name).get(), limit, name);
  // The text is returned exactly, and may be a file whose reader wants the mark.
  if (name != std::string_view(kText)) content = std::string(without_bom(content));
  if (!is_utf8(content))
    refuse(name, fmt::format("is not UTF-8; convert it, or put it in $TRIMUS_OUTBOX/{}/", kFiles));
  return content;
}

Outbox::Messages Outbox::messages() const {
  Messages left{.text = read(kText, kMaxTextAndData)};
  if (const auto question = read(kQuestion, kMaxQuestion)) {
    left.question = trim(*question);
    if (left.question->empty()) refuse(kQuestion, "is empty; write what you need to know, or remove it");
    if (size_in_json(left.question) > kMaxQuestion) refuse_size(kQuestion, kMaxQuestion);
  }
  if (const auto data = read(kData, kMaxTextAndData)) left.data = compact_json(*data);
  if (size_in_json(left.text) + (left.data ? left.data->size() : 0) > kMaxTextAndData) {
    refuse_size(fmt::format("{}, {}written as JSON,", left.text ? kText : kData,
                            left.text && left.data ? "with data.json and " : ""),
                kMaxTextAndData);
  }
  return left;
}

Artifacts Outbox::files(const Checkpoint& checkpoint) const {
  if (!directory_.find(kFiles)) return {};
  const std::optional<Directory> files = directory_.enter(kFiles, Directory::Access::take);
  if (!files) refuse(kFiles, "is not a directory; make it one, and copy the files into it");
  return find_artifacts(*files, {"**"}, checkpoint);
}

std::vector<std::string> Outbox::stray_entries() const {
  const std::vector<std::string> known{kQuestion, kText, kData, kFiles};
  std::vector<std::string> strays;
  directory_.for_each([&](const Directory::Entry& entry) {
    if (std::ranges::count(known, entry.name) == 0) strays.push_back(entry.name);
  });
  return strays;
}

}  // namespace trimus::worker
