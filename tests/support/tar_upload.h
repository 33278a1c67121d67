#pragma once

#include <fmt/core.h>

#include "shared/text/encoding.h"
#include "tests/support/background_process.h"
#include "tests/support/instance.h"

namespace trimus::test {

// Uploads a directory as a program of the user's own would, and returns the `workspace` that names it.
inline Json upload_as_tar(Instance& instance, const std::filesystem::path& directory) {
  const std::string archive = must_run({"tar", "-cz", "-C", directory, "."});
  const std::string digest = sha256_hex(archive);
  http::Client(instance.api_options())
      .send("POST", fmt::format("/v1/companies/default/uploads/{}?size={}", digest, archive.size()), archive);
  return {{"upload", digest}};
}

}  // namespace trimus::test
