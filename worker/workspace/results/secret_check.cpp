#include "worker/workspace/results/secret_check.h"

namespace trimus::worker {

SecretCheck::SecretCheck(ContentSource& files, const Work* work, const Collection& collection)
    : files_(files),
      work_(work),
      scanner_(collection.scanner),
      originals_(work != nullptr ? work->layers : std::vector<const layer::Layer*>(), collection.scratch,
                 collection.checkpoint) {}

layer::Version SecretCheck::given(std::string_view path) const {
  return work_ != nullptr ? layer::find(work_->start, path) : layer::Version();
}

std::optional<std::string> SecretCheck::new_secret_in_name(const std::string& path,
                                                           const std::string& original) const {
  const SecretScanner::Findings now = scanner_.scan(path);
  if (now.empty()) return std::nullopt;
  SecretScanner::Findings before;
  if (given(original).kind != layer::Kind::absent) before = scanner_.scan(original);
  for (std::size_t end = path.find('/'); end != path.npos; end = path.find('/', end + 1)) {
    if (given(path.substr(0, end)).kind == layer::Kind::directory)
      before.merge(scanner_.scan(path.substr(0, end + 1)));
  }
  return scanner_.new_secret(now, before);
}

bool SecretCheck::is_unchanged(const layer::Entry& file, const layer::Version& original) {
  if (!original.has_content() || original.size != file.version.size) return false;
  return original.id == (file.version.id.empty() ? files_.compute_id(file, work_->hash) : file.version.id);
}

std::optional<LeftOut> SecretCheck::judge(const layer::Entry& file, const std::string& original) {
  if (!scanner_.has_secrets()) return std::nullopt;
  if (auto secret = new_secret_in_name(file.path, original))
    return LeftOut{file.path, Omission::kSecret, "its name holds a secret", std::move(secret)};
  // The original is not expanded, so this is what lets out an archive that the run was given.
  const layer::Entry earlier{original, given(original)};
  if (!file.version.has_content() || is_unchanged(file, earlier.version)) return std::nullopt;

  bool is_searched = false;
  const SecretScanner::Findings now = scanner_.scan_stream(
      [&](const SecretScanner::Sink& take) { is_searched = files_.read_expanded(file, take); });
  SecretScanner::Findings before;
  if (!now.empty() && earlier.version.has_content()) {
    before = scanner_.scan_stream([&](const SecretScanner::Sink& take) {
      originals_.read(earlier, [&](std::string_view bytes) { take(0, bytes); });
    });
  }
  if (auto secret = scanner_.new_secret(now, before))
    return LeftOut{file.path, Omission::kSecret, "it holds a secret", std::move(secret)};
  if (is_searched) return std::nullopt;
  return LeftOut{file.path, Omission::kSecret,
                 "it cannot be searched for secrets, as an archive that is damaged, encrypted, too large or "
                 "of a kind such as 7z"};
}

}  // namespace trimus::worker
