#include "coordinator/a2a/wire/extension.h"

#include <algorithm>

#include "shared/json/json_of.h"

namespace trimus::coordinator {

TurnLog TurnLog::read(const Field& object) {
  TurnLog log{.next_offset = object.at("next_offset").count(), .complete = object.at("complete").boolean()};
  for (const Field& chunk : object.at("chunks").items()) log.chunks.push_back(LogChunk::read(chunk));
  return log;
}

Json TurnLog::to_json() const {
  return {{"chunks", json_of(chunks)}, {"next_offset", next_offset}, {"complete", complete}};
}

std::string without_blanked_notices(std::string_view notices) {
  std::string kept;
  while (!notices.empty()) {
    const std::string_view line = notices.substr(0, std::min(notices.find('\n'), notices.size() - 1) + 1);
    if (line.find_first_not_of(" \n") != line.npos) kept += line;
    notices.remove_prefix(line.size());
  }
  return kept;
}

}  // namespace trimus::coordinator
