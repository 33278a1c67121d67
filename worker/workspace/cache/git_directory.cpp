#include "worker/workspace/cache/git_directory.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <unordered_map>

#include "shared/base/invalid_input.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/tree/tree_reader.h"
#include "worker/workspace/cache/pack.h"

namespace trimus::worker {
namespace {

using Tracked = std::vector<const layer::Entry*>;

// It outranks every .gitattributes: a file is its bytes.
constexpr const char* kAttributes = "* -text -filter -ident !eol !diff !working-tree-encoding\n";
// The sender's git has converted its line ends, so they would differ from the commits for one that does not.
constexpr const char* kAttributesOfSentHistory = "* -filter -ident !diff !working-tree-encoding\n";
// The start of 2000, since some tools cannot store an earlier date.
constexpr const char* kSignature = "Trimus <trimus@localhost> 946684800 +0000";

Tracked files_of(const layer::Tree& tree) {
  Tracked files;
  files.reserve(tree.size());
  for (const layer::Entry& entry : tree) {
    if (entry.version.kind != layer::Kind::directory) files.push_back(&entry);
  }
  return files;
}

class TreeObjects {
 public:
  TreeObjects(layer::Hash hash, const Tracked& files) : hash_(hash), next_(files.begin()), end_(files.end()) {
    root = add("", "", summary);
  }

  layer::ObjectId root;
  std::unordered_map<layer::ObjectId, std::string> contents;
  std::string summary;  // For the index, so that git need not work the trees out again.

 private:
  layer::ObjectId add(std::string_view directory, std::string_view name, std::string& out) {
    const auto first = next_;
    std::string content;
    std::string below;
    int subtrees = 0;
    while (next_ != end_ && (*next_)->path.starts_with(directory)) {
      const std::string_view path = (*next_)->path;
      const std::size_t slash = path.find('/', directory.size());
      const std::string_view child = path.substr(directory.size(), slash - directory.size());
      const bool is_subtree = slash != std::string_view::npos;
      content.append(is_subtree ? "40000" : layer::git_mode_of((*next_)->version.kind))
          .append(1, ' ')
          .append(child)
          .append(1, '\0');
      content += (is_subtree ? add(path.substr(0, slash + 1), child, below) : (*next_++)->version.id).raw();
      subtrees += is_subtree ? 1 : 0;
    }
    const layer::ObjectId id = layer::id_of(hash_, content, "tree");
    contents.emplace(id, std::move(content));
    out.append(name)
        .append(1, '\0')
        .append(fmt::format("{} {}\n", next_ - first, subtrees))
        .append(id.raw())
        .append(below);
    return id;
  }

  const layer::Hash hash_;
  Tracked::const_iterator next_;
  const Tracked::const_iterator end_;
};

std::uint32_t index_mode_of(layer::Kind kind) {
  if (kind == layer::Kind::link) return 0120000;
  if (kind == layer::Kind::submodule) return 0160000;
  return kind == layer::Kind::executable ? 0100755 : 0100644;
}

// Version 2 of git's format. An entry that the checkout does not hold has no stamp, so git looks at the file.
std::string index_of(const GitDirectory& place, const std::string& directory, const Tracked& files,
                     const std::string& tree_summary) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const Account owner = place.owner.value_or(Account{::geteuid(), ::getegid()});
  std::string index = "DIRC";
  index.reserve(128 * files.size());
  append_number(index, 2);
  append_number(index, files.size());
  for (const layer::Entry* entry : files) {
    const Stamp* found = directory.empty()
                             ? place.checkout.stamp_of(*entry)
                             : place.checkout.stamp_of({directory + entry->path, entry->version});
    const Stamp stamp = found != nullptr ? *found : Stamp();
    const auto word = [](auto number) { return ::htonl(static_cast<std::uint32_t>(number)); };
    const std::uint32_t words[] = {word(stamp.ctime / kSecond),
                                   word(stamp.ctime % kSecond),
                                   word(stamp.mtime / kSecond),
                                   word(stamp.mtime % kSecond),
                                   0,
                                   word(stamp.inode),
                                   word(index_mode_of(entry->version.kind)),
                                   word(place.mapped_id.value_or(owner.user)),
                                   word(place.mapped_id.value_or(owner.group)),
                                   word(stamp.size)};
    const std::size_t start = index.size();
    index.append(reinterpret_cast<const char*>(words), sizeof words).append(entry->version.id.raw());
    append_number(index, std::min<std::size_t>(entry->path.size(), 0xFFF), 2);
    index += entry->path;
    index.append(8 - (index.size() - start) % 8, '\0');
  }
  if (!tree_summary.empty()) {
    index += "TREE";
    append_number(index, tree_summary.size());
    index += tree_summary;
  }
  layer::Digest digest(place.hash);
  digest.add(index);
  return index.append(digest.finish().raw());
}

void write_files(const GitDirectory& place, const History& history, std::string index) {
  std::map<std::string, std::string> files = history.files;
  const bool is_sha256 = place.hash == layer::Hash::sha256;
  files["config"].insert(
      0, fmt::format("[core]\n\trepositoryformatversion = {}\n\tfilemode = true\n\tbare = false\n"
                     "[user]\n\tname = Trimus\n\temail = trimus@localhost\n{}",
                     is_sha256 ? 1 : 0, is_sha256 ? "[extensions]\n\tobjectformat = sha256\n" : ""));
  const bool is_detached = history.branch.empty() && !history.head.empty();
  const std::string branch = "refs/heads/" + (history.branch.empty() ? "main" : history.branch);
  files["HEAD"] = is_detached ? history.head.hex() + '\n' : "ref: " + branch + '\n';
  if (!is_detached && !history.head.empty()) files[branch] = history.head.hex() + '\n';
  files["index"] = std::move(index);
  files["info/attributes"] = history.was_sent ? kAttributesOfSentHistory : kAttributes;
  files["info/exclude"] = history.directory.empty() ? place.ignore_rules : "";
  for (const fs::path& objects : place.alternates)
    files["objects/info/alternates"] += objects.native() + '\n';

  const fs::path git = place.files / history.directory / ".git";
  for (const char* part : {"objects/pack", "refs/heads", "refs/tags", "hooks"})
    fs::create_directories(git / part);
  for (const auto& [name, content] : files) {
    // A branch's name comes from the sender or the server.
    if (layer::objection_to(name))
      throw InvalidInput("the repository's branch has a name that git would refuse");
    fs::create_directories(git / parent_of(name));
    write_all(create_readable_file(git / name).get(), content);
  }
  if (place.owner) give_tree(git, *place.owner);
}

}  // namespace

layer::ObjectId write_git_directory(const GitDirectory& place, const layer::Tree& tree) {
  const Tracked files = files_of(tree);
  const TreeObjects trees(place.hash, files);
  const std::string commit = fmt::format("tree {0}\nauthor {1}\ncommitter {1}\n\nWorkspace as received\n",
                                         trees.root.hex(), kSignature);
  const layer::ObjectId head = layer::id_of(place.hash, commit, "commit");
  fs::create_directory(place.files / ".git");
  PackWriter pack(place.files / ".git/objects", place.hash, trees.contents.size() + 1);
  pack.add(PackWriter::Type::commit, head, commit);
  for (const auto& [id, content] : trees.contents) pack.add(PackWriter::Type::tree, id, content);
  pack.finish();
  write_files(place, {.head = head, .branch = "main"}, index_of(place, "", files, trees.summary));
  return head;
}

void write_git_directory(const GitDirectory& place, const History& history) {
  // A hostile repository can have a link where it says that a submodule is.
  const Directory top(place.files);
  if (TreeReader(top).try_to_open(history.directory) == nullptr) return;
  write_files(place, history, index_of(place, history.directory, files_of(history.index), ""));
}

}  // namespace trimus::worker
