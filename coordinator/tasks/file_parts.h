#pragma once

#include "coordinator/store/files.h"
#include "coordinator/store/store.h"

// Files into and out of the store, a bounded piece at a time.
namespace trimus::coordinator {

struct Part {
  CompanyId company;
  FileOwner owner;
  protocol::FileIdentity identity;
  std::uint64_t offset = 0;
  std::string bytes;
};

// Keeps whatever of the part comes next in its file, and verifies the file once it is whole. What the reply
// counts is on disk. Throws InvalidInput, and keeps none of the file, if its hash is wrong; and http::Error
// if another is complete in its place.
protocol::PartReply receive_part(Store& store, const Part& part);

// How much of the sender's own upload is there. Asking counts as a use, and reserves nothing.
protocol::PartReply renew_upload(Store& store, const CompanyId& company, const TokenId& sender,
                                 std::string_view sha256);

// The piece at `offset`, which moves past it. Empty at the end.
std::string next_piece(Store& store, const StoredFile& file, std::uint64_t& offset);

// Throws a 413 that names the setting.
void require_size_within(std::uint64_t size, std::uint64_t limit, std::string_view setting);

}  // namespace trimus::coordinator
