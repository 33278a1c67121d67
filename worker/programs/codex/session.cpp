#include <array>
#include <fstream>
#include <set>

#include "shared/os/files.h"
#include "shared/text/units.h"
#include "worker/programs/codex/codex.h"

namespace trimus::worker {
namespace {

// It lies in a folder for the day on which the session began.
fs::path find_session_file(const fs::path& sessions, const std::string& session) {
  const std::string ending = "-" + session + ".jsonl";
  std::error_code error;
  for (fs::recursive_directory_iterator entry(sessions, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().native().ends_with(std::string_view(ending)) && entry->is_regular_file(error))
      return entry->path();
  }
  return {};
}

// A quotation mark within a string is escaped, so no text in a record can pass for one of these types.
void read_session_record(std::string_view record, std::set<std::string>& blocked) {
  const auto has = [&](std::string_view text) { return record.find(text) != record.npos; };
  if (has(R"("type":"task_started")")) blocked.clear();
  if (!has(R"("type":"function_call_output")") && !has(R"("type":"custom_tool_call_output")")) return;
  if (has("patch rejected: writing is blocked")) blocked.insert("apply_patch");
  // As most programs, Python and Node put EROFS. The last is a sandbox that could not start at all.
  if (has(": Read-only file system") || has("] Read-only file system") ||
      has("EROFS: read-only file system") || has(R"(\nbwrap: )") || has(R"("bwrap: )"))
    blocked.insert("shell");
}

}  // namespace

std::vector<std::string> tools_blocked_in_last_turn(const fs::path& sessions, const std::string& session) {
  std::set<std::string> blocked;
  const LineBuffer::Take take = [&](std::string_view record, bool /*whole*/) {
    read_session_record(record, blocked);
  };
  LineBuffer records(4 * kMiB);
  std::ifstream file(find_session_file(sessions, session), std::ios::binary);
  std::array<char, 16384> buffer{};
  while (file.read(buffer.data(), buffer.size()).gcount() > 0)
    records.feed({buffer.data(), static_cast<std::size_t>(file.gcount())}, take);
  records.finish(take);
  return {blocked.begin(), blocked.end()};
}

}  // namespace trimus::worker
