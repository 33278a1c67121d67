#include "coordinator/a2a/server/turn_artifacts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "coordinator/a2a/wire/extension.h"
#include "coordinator/store/logs.h"
#include "shared/archive/reader.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::coordinator {
namespace {

constexpr std::uint64_t kRoomFactor = 4;
constexpr std::uint64_t kMostFilesInline = 200;

std::string media_type_of(const std::string& path, std::string_view content) {
  static constexpr std::array<std::pair<std::string_view, const char*>, 10> kByEnding{{
      {".csv", "text/csv"},
      {".html", "text/html"},
      {".jpeg", "image/jpeg"},
      {".jpg", "image/jpeg"},
      {".json", "application/json"},
      {".md", "text/markdown"},
      {".pdf", "application/pdf"},
      {".png", "image/png"},
      {".svg", "image/svg+xml"},
      {".zip", "application/zip"},
  }};
  const std::string name = to_lower(path);
  for (const auto& [ending, type] : kByEnding) {
    if (name.ends_with(ending)) return type;
  }
  const bool is_text = is_utf8(content) && content.find('\0') == std::string_view::npos;
  return is_text ? "text/plain" : "application/octet-stream";
}

std::string read_whole(Snapshot& db, const StoredFile& file) {
  std::string bytes;
  for (std::string piece; !(piece = read_file_piece(db, file, bytes.size())).empty();) bytes += piece;
  return bytes;
}

// Nothing if there is more than `room`, or anything that a file part cannot stand for.
std::optional<std::vector<a2a::Part>> unpack_parts(const std::string& archive_bytes, std::uint64_t room) {
  const UniqueFd in = memory_file("artifacts", archive_bytes);
  std::vector<a2a::Part> parts;
  try {
    archive::Reader reader(in.get(), {.bytes = room, .entries = kMostFilesInline});
    while (const auto header = reader.next()) {
      if (header->type == archive::Entry::Type::directory) continue;
      if (header->type == archive::Entry::Type::link || printable(header->path) != header->path)
        return std::nullopt;
      std::string content = reader.read_content(*header);
      std::string type = media_type_of(header->path, content);
      parts.push_back(a2a::file_part(header->path, std::move(type), std::move(content)));
    }
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
  return parts;
}

// A peer's skill may be a command, though its task counts as an agent's here. Only an agent reports usage.
bool has_transcript(const TurnRecord& record) {
  return record.task.runs_agent_cli &&
         (record.task.adapter != Adapter::remote || (record.result && record.result->usage));
}

// Another instance has the log already.
bool answers_with_stdout(const TurnRecord& record) {
  return record.run && !(record.result && record.result->text) && !has_transcript(record) &&
         !record.turn.for_trimus;
}

}  // namespace

std::vector<Omission> omissions_of(Snapshot& db, const TurnRecord& record, std::uint64_t inline_bytes) {
  if (!record.run || is_active(record.turn)) return {};
  std::vector<Omission> missing =
      with_unreported_end(record.task.result, record.task.status).value_or(RunResult()).incomplete;
  if (!answers_with_stdout(record) || record.run->log.size <= inline_bytes) return missing;
  if (const std::uint64_t size = stream_size(db, *record.run, Stream::out); size > inline_bytes) {
    missing.push_back(
        {Omission::Part::result, Omission::kSizeLimit,
         fmt::format(
             "the artifact `result` has only the first {} of the {} bytes of stdout; read the rest at "
             "{}{}/log",
             format_size(inline_bytes), size, kCallerTurnsPath, record.turn.task.str())});
  }
  return missing;
}

std::string describe_omissions(const std::vector<Omission>& missing) {
  std::string text = "The result is incomplete:";
  for (const Omission& omission : missing) text += "\n- " + omission.message;
  return text;
}

TurnArtifacts::TurnArtifacts(Snapshot& db, const http::Url& origin, std::uint64_t inline_bytes)
    : db_(db), origin_(origin.str()), inline_bytes_(inline_bytes), room_(kRoomFactor * inline_bytes) {}

void TurnArtifacts::add_all(const TurnRecord& record) {
  if (is_active(record.turn)) return;
  add_text(record);
  if (record.result && record.result->data) {
    a2a::Part part = a2a::data_part(parse_json(*record.result->data));
    part.media_type = "application/json";
    add("data", "data", std::move(part));
  }
  if (const auto patch = find_file(record, FileKind::patch); patch && patch->identity.size > 0)
    add("patch", "patch", whole_file(record.turn, *patch));
  add_files(record);
}

void TurnArtifacts::add_files(const TurnRecord& record) {
  const auto archive = find_file(record, FileKind::artifacts);
  // Another instance wants the archive itself, which keeps modes and links.
  if (!archive || (!record.turn.for_trimus && add_each_file(*archive))) return;
  const Turn& turn = record.turn;
  const bool needs_number = turn.number > 1 && !turn.for_trimus;
  add(needs_number ? fmt::format("artifacts-{}", turn.number) : "artifacts", "artifacts",
      whole_file(turn, *archive));
}

void TurnArtifacts::add_earlier_files(const TurnRecord& record, std::vector<Omission>& missing) {
  add_files(record);
  if (!record.task.result) return;
  for (const Omission& gap : record.task.result->incomplete) {
    if (gap.part != Omission::Part::artifacts || (gap.path && has("file:" + *gap.path))) continue;
    if (std::ranges::count(missing, gap) == 0) missing.push_back(gap);
  }
}

bool TurnArtifacts::has(const std::string& id) const {
  return std::ranges::count(artifacts_, id, &a2a::Artifact::artifact_id) > 0;
}

void TurnArtifacts::add_omissions(const std::vector<Omission>& missing) {
  if (!missing.empty()) add("incomplete", "incomplete", a2a::text_part(describe_omissions(missing)));
}

void TurnArtifacts::add(std::string id, std::string name, a2a::Part part, Json metadata) {
  if (has(id)) return;
  artifacts_.push_back(
      {.artifact_id = std::move(id), .name = std::move(name), .metadata = std::move(metadata)});
  artifacts_.back().parts.push_back(std::move(part));
}

void TurnArtifacts::add_text(const TurnRecord& record) {
  if (record.result && record.result->text)
    return add("result", "result", a2a::text_part(*record.result->text));
  if (!answers_with_stdout(record)) return;
  std::string bytes = read_stream_start(db_, record.run.value(), Stream::out, inline_bytes_ + 1);
  if (bytes.empty()) return;
  const bool is_cut = bytes.size() > inline_bytes_;
  if (is_cut) bytes.pop_back();
  const std::string_view text_bytes(bytes.data(), bytes.size() - (is_cut ? unfinished_tail(bytes) : 0));
  add("result", "result",
      is_utf8(text_bytes) ? a2a::text_part(std::string(text_bytes))
                          : a2a::file_part("stdout", "application/octet-stream", std::move(bytes)),
      is_cut ? Json{{"trimus", {{"cut", true}}}} : Json());
}

std::optional<StoredFile> TurnArtifacts::find_file(const TurnRecord& record, FileKind kind) {
  if (!record.run || is_active(record.turn)) return std::nullopt;
  auto file = find_run_file(db_, record.run->company, {record.run->id, kind});
  return file && file->complete ? file : std::nullopt;
}

a2a::Part TurnArtifacts::whole_file(const Turn& turn, const StoredFile& file) {
  const FileKind kind = file.kind.value();
  a2a::Part part = kind == FileKind::patch ? a2a::file_part("changes.patch", "text/x-diff", {})
                                           : a2a::file_part("artifacts.tar.gz", "application/gzip", {});
  if (file.identity.size <= std::min(inline_bytes_, room_)) {
    part.content = read_whole(db_, file);
    room_ -= file.identity.size;
  } else {
    part.kind = a2a::Part::Kind::url;
    part.content = fmt::format("{}{}{}/{}", origin_, kCallerTurnsPath, turn.task.str(), to_string(kind));
  }
  return part;
}

bool TurnArtifacts::add_each_file(const StoredFile& archive) {
  if (archive.identity.size > room_) return false;
  auto parts = unpack_parts(read_whole(db_, archive), room_);
  if (!parts) return false;
  for (a2a::Part& part : *parts) {
    room_ -= part.content.size();
    const std::string path = part.filename;
    add("file:" + path, path, std::move(part));
  }
  return true;
}

}  // namespace trimus::coordinator
