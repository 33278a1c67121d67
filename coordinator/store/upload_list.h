#pragma once

#include "coordinator/store/sql.h"
#include "shared/model/ids.h"

// A company's uploads, for whoever wants to free room.
namespace trimus::coordinator {

struct ListedUpload {
  std::string id;
  std::string sha256;
  std::optional<std::string> sender;
  std::uint64_t size = 0;
  bool complete = false;
  Timestamp used_at;
  std::uint64_t tasks = 0;  // How many name it.
};

struct UploadFilter {
  std::optional<TokenId> sender;
  std::optional<std::string> sha256;
  bool only_unused = false;
  std::optional<std::string> after;  // A SHA-256, followed by a sender.
  std::size_t limit = 100;
};

// In the order of `after`.
std::vector<ListedUpload> list_uploads(Snapshot& db, const CompanyId& company, const UploadFilter& filter);

}  // namespace trimus::coordinator
