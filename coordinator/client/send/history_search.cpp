#include "coordinator/client/send/history_search.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "coordinator/client/send/credential_search.h"
#include "coordinator/client/send/packer.h"
#include "shared/base/invalid_input.h"
#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/tree/nameless_file.h"

namespace trimus::cli {
namespace {

constexpr std::size_t kObjectPiece = 256 * kKiB;

// The output of `git cat-file --batch`. What a call gives is good until the next.
class ObjectStream {
 public:
  ObjectStream(const LocalGit& git, const std::string& objects)
      : git_(git), list_(memory_file("objects", objects)), process_(command()) {
    pipe_.write.reset();
  }

  std::string_view line() {
    while (buffer_.find('\n', start_) == std::string::npos) read_more();
    const std::string_view line = take(buffer_.find('\n', start_) + 1 - start_);
    return line.substr(0, line.size() - 1);
  }

  std::string_view take(std::size_t size) {
    while (buffer_.size() - start_ < size) read_more();
    return std::string_view(buffer_).substr(std::exchange(start_, start_ + size), size);
  }

 private:
  Command command() const {
    Command command =
        git_.command({"cat-file", "--buffer", "--batch=%(objectsize) %(objecttype) %(objectname) %(rest)"});
    command.descriptors = {{STDIN_FILENO, list_.get()}, {STDOUT_FILENO, pipe_.write.get()}};
    return command;
  }

  void read_more() {
    buffer_.erase(0, std::exchange(start_, 0));
    const std::size_t count = read_some(pipe_.read.get(), piece_).value_or(0);
    if (count == 0) git_.fail("an object of its history is damaged");
    buffer_.append(piece_.data(), count);
  }

  const LocalGit& git_;
  const UniqueFd list_;
  Pipe pipe_ = make_pipe();
  ChildProcess process_;
  std::vector<char> piece_ = std::vector<char>(64 * kKiB);
  std::string buffer_;
  std::size_t start_ = 0;
};

bool holds_own(ObjectStream& stream, std::uint64_t size, const std::string& path, const OwnCredentials& own) {
  if (!store_holding(path).empty()) return true;
  CredentialSearch search(own, path, size, ACCESSPERMS);
  UniqueFd archive;
  for (std::uint64_t left = size; left > 0;) {
    const std::string_view piece = stream.take(std::min<std::uint64_t>(left, kObjectPiece));
    // In a directory, a file of this name teaches the key that it holds.
    if (name_of(path) == "encryption.key" && looks_like_encryption_key(piece)) return true;
    search.add(piece);
    if (search.is_packed() && !archive) archive = nameless_file();
    if (archive) write_all(archive.get(), piece);
    left -= piece.size();
  }
  if (archive) search.search_archive(archive.get());
  return search.verdict() == Verdict::own;
}

}  // namespace

void require_no_own_credentials(const LocalGit& git, const std::string& objects, const OwnCredentials& own,
                                const std::function<void(double)>& progress) {
  ObjectStream stream(git, objects);
  const auto count = std::ranges::count(objects, '\n');
  for (std::ptrdiff_t done = 0; done < count; ++done) {
    const std::vector<std::string> words = split(stream.line(), ' ');
    if (words.size() < 4) git.fail("an object of its history is missing");
    const std::string& type = words[1];
    const std::string& id = words[2];
    const std::string path = type == "blob" ? join({words.begin() + 3, words.end()}, " ") : "";
    if (holds_own(stream, static_cast<std::uint64_t>(parse_integer(words[0], 0, INT64_MAX)), path, own)) {
      const std::string what =
          path.empty() ? fmt::format("the {} {}", type, id) : "a commit's " + quote(path);
      const std::string hint =
          path.empty() ? "" : fmt::format(" `git log --find-object={}` names the commit.", id);
      throw InvalidInput(fmt::format(
          "{} holds a Trimus token, key or store, and is never uploaded.{} Bring fewer commits, or none",
          what, hint));
    }
    stream.take(1);
    progress(static_cast<double>(done) / static_cast<double>(count));
  }
}

}  // namespace trimus::cli
