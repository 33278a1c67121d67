#include "coordinator/http/file_transfer.h"

#include <fmt/core.h>

namespace trimus::coordinator {

http::Response stream_file(Store& store, const StoredFile& file, std::uint64_t offset) {
  if (offset > file.identity.size)
    throw InvalidInput(fmt::format("offset: the file has only {} bytes", file.identity.size));
  return {.content_type = "application/octet-stream",
          .stream = [&store, file, offset]() mutable { return next_piece(store, file, offset); },
          .stream_size = file.identity.size - offset};
}

}  // namespace trimus::coordinator
