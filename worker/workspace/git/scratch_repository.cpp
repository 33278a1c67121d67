#include "worker/workspace/git/scratch_repository.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "shared/log/log.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/tree/scan.h"
#include "shared/tree/tree_reader.h"
#include "worker/workspace/cache/pack.h"

namespace trimus::worker {
namespace {

constexpr const char* kRepositoryPath = "/repository";
constexpr const char* kStorePath = "/store";
constexpr const char* kRunFilesPath = "/workspace";
constexpr std::size_t kLongestHead = 4096;
constexpr std::size_t kMostSharedIndexes = 1000;

fs::path new_path_in(const fs::path& scratch) { return scratch / ("git-" + to_hex(random_bytes(8))); }

// Git would wait for ever to open a named pipe, and a link may lead to one.
void refuse_pipes(const GitContext& context, const Directory& git, const std::vector<std::string>& lent) {
  const ScanOptions options{.must_enter = [](const std::string&) { return true; },
                            .access = Directory::Access::take,
                            .checkpoint = context.checkpoint};
  for (const Scanned& entry : scan_tree(git, options)) {
    if (!S_ISFIFO(entry.stamp.mode) && !S_ISLNK(entry.stamp.mode)) continue;
    if (std::ranges::count(lent, entry.path.substr(0, entry.path.find('/'))) > 0)
      throw std::runtime_error("its .git has a named pipe or a link among its objects, refs or index");
  }
}

}  // namespace

ScratchRepository::Remover::~Remover() {
  try {
    remove_tree(path);
  } catch (const std::exception& error) {
    log::warn("cannot remove {}: {}", path.native(), error.what());
  }
}

ScratchRepository::ScratchRepository(const GitContext& context, layer::Hash hash,
                                     const std::vector<Cache::Hold>& objects)
    : directory_{new_path_in(context.scratch)}, owner_(context.owner) {
  begin(hash, true);
  for (const char* name : {"refs", "objects", "objects/info"}) make_directory(directory_.path / name);
  write("HEAD", "ref: refs/heads/main\n");
  std::string alternates;
  for (const Cache::Hold& item : objects) {
    const std::string target = fmt::format("/objects/{}", place_.mounts.size());
    place_.mounts.push_back({item->path / "objects", target});
    alternates += target + '\n';
  }
  write("objects/info/alternates", alternates);
}

ScratchRepository::ScratchRepository(const GitContext& context, const RunRepository& run,
                                     const std::string& directory)
    : directory_{new_path_in(context.scratch)}, owner_(run.is_confined ? context.owner : std::nullopt) {
  const Directory files(run.files);
  TreeReader tree(files);
  const Directory* theirs = tree.try_to_open(directory + ".git/");
  if (theirs == nullptr) throw std::runtime_error("the run removed or replaced its .git");
  begin(run.hash, false);
  if (run.is_confined) {
    place_.mounts.push_back({run.files, kRunFilesPath});
    place_.mounts.insert(place_.mounts.end(), run.objects.begin(), run.objects.end());
  } else {
    place_ = {.host = &run.isolation, .environment = {{"GIT_DIR", directory_.path}}};
  }
  // Git takes no link for it.
  write("HEAD", read_all(theirs->open_file("HEAD").get(), kLongestHead, "HEAD"));
  std::vector<std::string> lent{"objects", "refs", "packed-refs", "shallow", "index"};
  theirs->for_each([&](const Directory::Entry& entry) {
    context.checkpoint();
    if (entry.name.starts_with("sharedindex.") && lent.size() < kMostSharedIndexes)
      lent.push_back(entry.name);
  });
  refuse_pipes(context, *theirs, lent);
  const fs::path seen = (run.is_confined ? kRunFilesPath : run.files) / (directory + ".git");
  for (const std::string& name : lent) fs::create_symlink(seen / name, directory_.path / name);
}

void ScratchRepository::begin(layer::Hash hash, bool is_writable) {
  make_directory(directory_.path);
  write("config", fmt::format("[core]\nrepositoryformatversion = 1\nbare = true\n"
                              "[extensions]\nobjectformat = {}\n",
                              hash == layer::Hash::sha256 ? "sha256" : "sha1"));
  place_.mounts.push_back({directory_.path, kRepositoryPath, is_writable});
  place_.environment["GIT_DIR"] = kRepositoryPath;
}

UniqueFd ScratchRepository::create(const std::string& name) const {
  return create_readable_file(directory_.path / name);
}

void ScratchRepository::write(const std::string& name, std::string_view content) const {
  write_all(create(name).get(), content);
}

// Only objects/ is mounted, so that no script can put a link in its place.
void ScratchRepository::store_in(const Cache::Item& item) {
  make_directory(item.path / "objects");
  place_.mounts.push_back({item.path / "objects", kStorePath, true});
  place_.environment["GIT_OBJECT_DIRECTORY"] = kStorePath;
}

void ScratchRepository::make_directory(const fs::path& path) const {
  make_readable_directory(path);
  if (owner_) checked(::lchown(path.c_str(), owner_->user, owner_->group), "give away", path.native());
}

bool is_ref_name(std::string_view name) {
  const auto is_forbidden = [](char c) {
    return static_cast<unsigned char>(c) <= ' ' ||
           std::string_view("\x7F~^:?*[\\").find(c) != std::string::npos;
  };
  const auto is_bad_part = [](const std::string& part) {
    return part.empty() || part.starts_with('.') || part.ends_with(".lock");
  };
  return std::ranges::none_of(name, is_forbidden) && std::ranges::none_of(split(name, '/'), is_bad_part) &&
         !name.ends_with('.') && name.find("..") == name.npos && name.find("@{") == name.npos;
}

}  // namespace trimus::worker
