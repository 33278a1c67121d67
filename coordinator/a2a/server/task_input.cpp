#include "coordinator/a2a/server/task_input.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "coordinator/a2a/wire/errors.h"
#include "coordinator/a2a/wire/extension.h"
#include "coordinator/http/file_transfer.h"
#include "coordinator/offhost/dispatchers.h"
#include "shared/archive/paths.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::coordinator {
namespace {

using Kind = a2a::Part::Kind;

constexpr std::size_t kMaxParts = 1000;
constexpr std::size_t kLongestId = 256;
constexpr std::size_t kLongestFilename = 1024;
constexpr std::size_t kDeepestFilename = 32;
constexpr std::size_t kHistoryBytes = 64 * kKiB;  // Of one message.

// Protobuf holds every number as a double, so 60 arrives as 60.0.
Json whole_if_possible(Json value) {
  if (value.is_object()) {
    for (Json& member : value) member = whole_if_possible(std::move(member));
  }
  if (!value.is_number_float()) return value;
  const auto number = value.get<double>();
  if (std::abs(number) < 1e15 && std::trunc(number) == number) return static_cast<std::int64_t>(number);
  return value;
}

void read_trimus_fields(const Field& ours, TaskInput& input) {
  ours.allow_only({"version", "skill", "via", "workspace", "artifacts", "timeout_seconds", "issue"});
  if (const auto version = ours.find("version")) {
    if (version->json() != kTrimusExtensionVersion && version->json() != kTrimusVersionWithLayers)
      version->fail(fmt::format("this instance speaks only up to {}; upgrade it", kTrimusVersionWithLayers));
    input.from_trimus = true;
  }
  if (const auto skill = ours.find("skill")) input.skill = skill->text();
  if (const auto via = ours.find("via")) {
    for (const Field& hop : via->items()) {
      input.via.push_back(hop.text());
      const std::string& id = input.via.back();
      if (id.empty() || id.size() > kLongestId || printable(id) != id) hop.fail("is not an instance's id");
    }
  }
  if (const auto workspace = ours.find("workspace"))
    workspace->allow_only({"upload", "layers", "history", "changes"});
  for (const char* key : {"workspace", "artifacts", "timeout_seconds", "issue"}) {
    if (const auto field = ours.find(key)) input.fields[key] = whole_if_possible(field->json());
  }
}

bool names_stored_files(const Json& fields) {
  return std::ranges::any_of(Field(fields).section("workspace").entries(),
                             [](const auto& entry) { return !entry.second.json().is_null(); });
}

void read_metadata(const Json& metadata, const char* path, TaskInput& input) {
  if (!metadata.is_object()) return;
  const Field field(metadata, path);
  if (const auto skill = field.find("skill")) input.skill = skill->text();
  if (const auto ours = field.find("trimus")) read_trimus_fields(*ours, input);
}

std::optional<std::string_view> objection_to_filename(const std::string& name) {
  if (name.size() > kLongestFilename) return "is too long a path";
  if (printable(name) != name) return "has a control character";
  const std::size_t depth = archive::components_of(name).size();
  if (depth == 0 || name.ends_with('/')) return "names no file";
  if (depth > kDeepestFilename) return "is too long a path";
  return archive::objection_to(name);
}

void add_file(const a2a::Part& part, const std::string& where, TaskInput& input) {
  const std::string name =
      part.filename.empty() ? fmt::format("attachment-{}", input.files.size() + 1) : part.filename;
  if (const auto objection = objection_to_filename(name))
    throw InvalidInput(fmt::format("{}.filename: {} {}", where, quote(name), *objection));
  if (!input.files.emplace(join(archive::components_of(name), "/"), &part).second)
    throw InvalidInput(fmt::format("{}.filename: another part is also named {}", where, quote(name)));
}

void refuse_file_within_file(const TaskInput& input) {
  for (const auto& [path, part] : input.files) {
    const auto next = input.files.lower_bound(path + "/");
    if (next != input.files.end() && next->first.starts_with(path + "/"))
      throw InvalidInput("message.parts: " + quote(path) + " cannot be both a file and a directory");
  }
}

void require_readable_text(const a2a::Part& part, const std::string& where) {
  const std::string type = to_lower(trim(part.media_type));
  if (type.empty() || type.starts_with("text/") || type.find("json") != std::string::npos) return;
  throw a2a::Error(a2a::Fault::content_type_not_supported,
                   fmt::format("{}: a prompt is text or JSON, not {}; send it as a file, in `raw`", where,
                               quote(part.media_type)));
}

void read_parts(const std::vector<a2a::Part>& parts, TaskInput& input) {
  if (parts.empty() || parts.size() > kMaxParts)
    throw InvalidInput(fmt::format("message.parts: must have from 1 to {} parts", kMaxParts));
  std::vector<std::string> paragraphs;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const a2a::Part& part = parts[i];
    const std::string where = fmt::format("message.parts[{}]", i);
    if (part.kind == Kind::url) {
      throw a2a::Error(a2a::Fault::content_type_not_supported,
                       where + ": Trimus fetches no URL for a caller; send the file's bytes, in `raw`");
    }
    if (part.kind == Kind::raw) {
      add_file(part, where, input);
    } else {
      require_readable_text(part, where);
      paragraphs.push_back(part.kind == Kind::text ? part.content : to_text(part.data));
    }
  }
  refuse_file_within_file(input);
  input.prompt = join(paragraphs, "\n\n");
}

void check_envelope(const a2a::Message& message) {
  if (message.message_id.empty() || message.message_id.size() > kLongestId)
    throw InvalidInput(fmt::format("message.messageId: must be 1 to {} bytes", kLongestId));
  if (message.context_id.size() > kLongestId || printable(message.context_id) != message.context_id)
    throw InvalidInput(fmt::format("message.contextId: must be one line of at most {} bytes", kLongestId));
}

UniqueFd pack_files(const TaskInput& input, const fs::path& scratch, std::uint64_t limit) {
  const TemporaryDirectory directory(scratch);
  std::vector<std::string> paths;
  for (const auto& [path, part] : input.files) {
    fs::create_directories((directory.path() / path).parent_path());
    write_all(open_file(directory.path() / path, O_WRONLY | O_CREAT | O_EXCL).get(), part->content);
    paths.push_back(path);
  }
  UniqueFd packed = memory_file("parts", {});
  try {
    archive::pack(directory.path(), std::move(paths), packed.get(), {.limits = {.bytes = limit}});
  } catch (const archive::TooLarge& error) {
    throw InvalidInput(
        fmt::format("message.parts: {} (the coordinator's limits.workspace_size)", error.what()));
  }
  return packed;
}

}  // namespace

TaskInput TaskInput::read(const a2a::SendRequest& request) {
  check_envelope(request.message);
  TaskInput input{.fields = Json::object()};
  read_metadata(request.metadata, "metadata", input);
  read_metadata(request.message.metadata, "message.metadata", input);
  read_parts(request.message.parts, input);
  if (!input.files.empty() && names_stored_files(input.fields))
    throw InvalidInput("metadata.trimus.workspace: send either file parts or an upload, not both");
  return input;
}

bool TaskInput::moves_files() const {
  return !files.empty() || names_stored_files(fields) || !fields.value("artifacts", Json()).empty();
}

std::string message_key(const a2a::Message& message, const TaskInput& input) {
  Json key{{"id", message.message_id}};
  // Other clients are known to use one id for several messages.
  if (!input.from_trimus) {
    key["content"] = {message.task_id, message.context_id, input.skill.value_or(""), input.fields,
                      sha256_hex(input.prompt)};
    for (const auto& [path, part] : input.files) key["files"][path] = sha256_hex(part->content);
  }
  return sha256_hex(to_text(key));
}

a2a::Message abridged(const a2a::Message& message) {
  std::size_t room = kHistoryBytes;
  const auto fits = [&](std::size_t size) {
    if (size > room) return false;
    room -= size;
    return true;
  };
  a2a::Message kept{.message_id = message.message_id};
  if (fits(to_text(message.metadata).size())) kept.metadata = message.metadata;
  if (fits(to_text(message.reference_task_ids).size())) kept.reference_task_ids = message.reference_task_ids;
  for (const a2a::Part& part : message.parts) {
    if (part.content.size() <= room && fits(to_text(a2a::encode(part)).size())) {
      kept.parts.push_back(part);
    } else {
      const std::string name = part.filename.empty() ? "a part" : quote(part.filename);
      kept.parts.push_back(a2a::text_part("[" + name + " is too large for the history]"));
    }
  }
  return kept;
}

std::string upload_files(const Services& services, const Caller& caller, const TaskInput& input) {
  const UniqueFd packed =
      pack_files(input, services.dispatchers.scratch_directory(), services.limits.workspace_size);
  Part part{
      .company = caller.company, .owner = caller.id, .identity = protocol::FileIdentity::of(packed.get())};
  for (; part.offset < part.identity.size; part.offset += part.bytes.size()) {
    part.bytes = protocol::read_part(packed.get(), part.offset);
    receive_part(services.store, part);
  }
  return part.identity.sha256;
}

}  // namespace trimus::coordinator
