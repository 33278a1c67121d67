#include "coordinator/client/send/credential_search.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "shared/archive/expand.h"
#include "shared/text/units.h"

namespace trimus::cli {
namespace {

// A larger file is searched only for Trimus's own credentials, since programs and libraries carry private
// keys for their self-tests.
constexpr std::uint64_t kLargestKeyFile = 128 * kKiB;

std::string_view without_byte_order_mark(std::string_view text) {
  for (const std::string_view mark : {"\xFF\xFE", "\xFE\xFF", "\xEF\xBB\xBF"}) {
    if (text.starts_with(mark)) text.remove_prefix(mark.size());
  }
  return text;
}

// Keeps enough of what came before for a match that spans two pieces.
std::string_view slide(std::string& window, std::string_view piece) {
  window.erase(0, window.size() - std::min(window.size(), OwnCredentials::kLongestMatch));
  return window.append(piece);
}

}  // namespace

CredentialSearch::CredentialSearch(const OwnCredentials& own, std::string_view path, std::uint64_t size,
                                   mode_t mode)
    : own_(own), path_(path), size_(size), mode_(mode) {
  if (size > 0 && is_named_like_credentials(path)) suspect();
}

void CredentialSearch::suspect() { verdict_ = std::max(verdict_, Verdict::likely); }

void CredentialSearch::search(std::string_view bytes) {
  const bool is_joining_key = path_.substr(path_.rfind('/') + 1) == "joining.key";
  if (own_.occur_in(bytes) || (is_joining_key && holds_credentials(path_, bytes))) verdict_ = Verdict::own;
}

void CredentialSearch::add(std::string_view piece) {
  if (verdict_ == Verdict::own) return;
  const bool is_whole = piece.size() == size_;
  if (!std::exchange(has_begun_, true)) {
    is_packed_ = archive::is_packed(piece);
    is_utf16_ = piece.starts_with("\xFF\xFE") || piece.starts_with("\xFE\xFF");
    piece = without_byte_order_mark(piece);
  }
  // Enough decoding to find ASCII in a file that a Windows program saved.
  std::string narrowed;
  if (is_utf16_) {
    std::erase(narrowed = piece, '\0');
    piece = narrowed;
  }
  search(is_whole ? piece : slide(window_, piece));
  if (!is_whole || size_ > kLargestKeyFile) return;
  const bool is_private = (mode_ & (S_IRWXG | S_IRWXO)) == 0;
  if (holds_credentials(path_, piece) || (is_private && looks_like_encryption_key(piece))) suspect();
}

void CredentialSearch::search_archive(int file) {
  if (verdict_ == Verdict::own) return;
  std::array<std::string, archive::kDepths> windows;
  const bool saw_all = archive::read_expanded(file, [&](std::size_t depth, std::string_view bytes) {
    if (depth > 0 && verdict_ != Verdict::own) search(slide(windows.at(depth), bytes));
  });
  if (!saw_all) suspect();
}

}  // namespace trimus::cli
