#pragma once

#include <string_view>

namespace trimus::worker {

// Whether a file of settings shows a private key, a URL with a password, or a value for a setting that is
// named like a secret. Examples in comments do not count. It cannot know every form, so it is never the only
// guard.
bool shows_credential(std::string_view content);

}  // namespace trimus::worker
