#pragma once

#include "coordinator/a2a/server/turn_views.h"
#include "coordinator/store/files.h"

namespace trimus::coordinator {

// What a caller lacks of a turn: its `result.incomplete`, and the stdout that is too long for an artifact.
std::vector<Omission> omissions_of(Snapshot& db, const TurnRecord& record, std::uint64_t inline_bytes);
// For a person or a model to read.
std::string describe_omissions(const std::vector<Omission>& missing);

// Gathers what turns left, as A2A's artifacts, in a bounded amount of memory. Of two with one id, the first
// stays. A turn that has not ended adds nothing.
class TurnArtifacts {
 public:
  TurnArtifacts(Snapshot& db, const http::Url& origin, std::uint64_t inline_bytes);

  // Its text, data, patch and files.
  void add_all(const TurnRecord& record);
  // An earlier turn's files. Those that it left out, and no later turn has brought, are added to `missing`.
  void add_earlier_files(const TurnRecord& record, std::vector<Omission>& missing);
  // Many clients read nothing but artifacts, so what is missing is one too.
  void add_omissions(const std::vector<Omission>& missing);
  std::vector<a2a::Artifact> take() { return std::move(artifacts_); }

 private:
  bool has(const std::string& id) const;
  void add(std::string id, std::string name, a2a::Part part, Json metadata = {});
  void add_files(const TurnRecord& record);
  void add_text(const TurnRecord& record);
  std::optional<StoredFile> find_file(const TurnRecord& record, FileKind kind);
  a2a::Part whole_file(const Turn& turn, const StoredFile& file);
  bool add_each_file(const StoredFile& archive);

  Snapshot& db_;
  const std::string origin_;
  const std::uint64_t inline_bytes_;
  std::uint64_t room_;  // For all the files that go inline.
  std::vector<a2a::Artifact> artifacts_;
};

}  // namespace trimus::coordinator
