#include "coordinator/client/apply/transaction.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include <csignal>
#include <cstdio>
#include <ranges>
#include <system_error>

#include "shared/layer/encoding.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "shared/text/utf8.h"
#include "shared/tree/scan.h"

namespace trimus::cli::apply {
namespace {

class HeldSignals {
 public:
  HeldSignals() {
    ::sigemptyset(&held_);
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGALRM, SIGXCPU, SIGXFSZ}) {
      struct sigaction action{};
      ::sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN) ::sigaddset(&held_, number);
    }
    ::pthread_sigmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  void throw_if_any() const {
    sigset_t pending;
    ::sigpending(&pending);
    ::sigandset(&pending, &pending, &held_);
    if (::sigisemptyset(&pending) == 0) throw std::runtime_error("interrupted");
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

// The setuid bits stay behind, since the content is new.
void pass_on_permissions(int from, const struct stat& status, int to, Kind kind) {
  // Only root may give a file away, but a member of its group may keep that.
  [[maybe_unused]] const bool has_group = ::fchown(to, status.st_uid, status.st_gid) == 0 ||
                                          ::fchown(to, static_cast<uid_t>(-1), status.st_gid) == 0;
  constexpr const char* kAcl = "system.posix_acl_access";
  if (::fgetxattr(from, kAcl, nullptr, 0) > 0) {
    std::string acl(XATTR_SIZE_MAX, '\0');
    const ssize_t size = checked(::fgetxattr(from, kAcl, acl.data(), acl.size()), "read an ACL");
    checked(::fsetxattr(to, kAcl, acl.data(), static_cast<std::size_t>(size), 0), "copy an ACL");
  } else {
    ::fremovexattr(to, kAcl);
  }
  mode_t mode = status.st_mode & ACCESSPERMS;
  if (layer::kind_of(status.st_mode) != kind)
    mode = kind == Kind::executable ? mode | S_IXUSR | ((mode & 0044U) >> 2U) : mode & ~0111U;
  // A file system without modes, such as FAT, refuses.
  if (::fchmod(to, mode) != 0 && errno != EPERM && errno != EOPNOTSUPP) throw_errno("set a mode");
}

class Transaction {
 public:
  Transaction(const Plan& plan, LocalFiles& local, Contents& contents)
      : plan_(plan), local_(local), contents_(contents) {}

  void run() {
    std::string path;  // The one at which it failed.
    const auto each = [&](auto&& steps, void (Transaction::*act)(const std::string&, const Step&)) {
      for (const auto& [name, step] : steps) {
        signals_.throw_if_any();
        path = name;
        (this->*act)(name, step);
      }
    };
    try {
      each(plan_.steps, &Transaction::stage);
      for (const auto& [device, file] : unsynced_) checked(::syncfs(file.get()), "sync the files");
      each(plan_.steps, &Transaction::put_in_early);
      each(plan_.steps | std::views::reverse, &Transaction::take_out);
      each(plan_.steps, &Transaction::put_in);
    } catch (const std::system_error& error) {
      fail(fmt::format("cannot write {}: {}", quote(path), error.code().message()));
    } catch (const std::exception& error) {
      fail(error.what());
    }
    remove_temporaries();
  }

 private:
  struct Move {
    std::string from;
    std::string to;
    unsigned flags = RENAME_NOREPLACE;
  };

  // Directories move, so none is kept open from one call to the next.
  TreeReader reader() const { return TreeReader(local_.root(), Directory::Access::leave); }

  // In the nearest directory that stays, which is on the same file system, and passes on the same group.
  // The user is told to delete the `.trimus-*` that SIGKILL leaves, so an only copy gets another name.
  std::string temporary_for(const std::string& path, bool is_only_copy = false) {
    std::string parent = parent_of(path);
    while (!parent.empty() && plan_.steps.contains(parent.substr(0, parent.size() - 1)))
      parent = parent_of(parent.substr(0, parent.size() - 1));
    const std::string ending =
        fmt::format(".{}-{}-{}", is_only_copy ? "yours" : "trimus", mark_, temporaries_.size());
    if (is_only_copy) parent += whole_characters(name_of(path), NAME_MAX - ending.size());
    return temporaries_.emplace_back(parent + ending);
  }

  void stage(const std::string& path, const Step& step) {
    if (step.version.kind == Kind::absent) return;
    const std::string& staged = staged_[path] = temporary_for(path);
    if (step.holds_local_edits) heirs_[step.successor_of] = path;
    const std::string name = name_of(staged);
    TreeReader tree = reader();
    const int parent = tree.open(parent_of(staged)).fd();
    if (step.version.kind == Kind::directory) {
      checked(::mkdirat(parent, name.c_str(), ACCESSPERMS), "make a directory");
    } else if (step.version.kind == Kind::link) {
      const std::string target = step.version.size < PATH_MAX ? contents_.read(step.version) : "";
      if (target.empty() || target.find('\0') != std::string::npos)
        layer::throw_damaged("no link can have the target of " + quote(path));
      checked(::symlinkat(target.c_str(), parent, name.c_str()), "make a link");
    } else {
      write_file(parent, name, step);
    }
  }

  void write_file(int parent, const std::string& name, const Step& step) {
    const bool is_new = step.successor_of.empty();
    const mode_t mode = !is_new ? 0600 : step.version.kind == Kind::executable ? 0777 : 0666;
    UniqueFd file(checked(::openat(parent, name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                          "make a file"));
    contents_.read(step.version, [&](std::string_view bytes) {
      signals_.throw_if_any();
      write_all(file.get(), bytes);
    });
    if (!is_new) {
      pass_on_permissions(reader().open_file(step.successor_of).get(), local_.at(step.successor_of).status,
                          file.get(), step.version.kind);
    }
    // Anything else can be had again after a power cut.
    if (step.holds_local_edits) sync(file.get());
    checked(::close(file.release()), "close a file");  // NFS reports a full disk only now.
  }

  // Past a few files, it is quicker to sync their file system once, after the last.
  void sync(int file) {
    constexpr std::size_t kMostSyncedAlone = 100;
    if (heirs_.size() <= kMostSyncedAlone) {
      checked(::fdatasync(file), "sync a file");
      return;
    }
    struct stat status{};
    checked(::fstat(file, &status), "examine a file");
    if (!unsynced_.contains(status.st_dev))
      unsynced_[status.st_dev] = UniqueFd(checked(::fcntl(file, F_DUPFD_CLOEXEC, 0), "keep a file open"));
  }

  // False if the file system cannot exchange two names.
  bool rename(const Move& move) const {
    TreeReader source = reader();
    TreeReader target = reader();
    const int from = source.open(parent_of(move.from)).fd();
    const Directory& to = target.open(parent_of(move.to));
    const std::string old_name = name_of(move.from);
    const std::string new_name = name_of(move.to);
    if (::renameat2(from, old_name.c_str(), to.fd(), new_name.c_str(), move.flags) == 0) return true;
    if (errno != EINVAL) throw_errno("rename a file");
    if (move.flags == RENAME_EXCHANGE) return false;
    if (to.find(new_name)) throw std::system_error(EEXIST, std::generic_category());
    checked(::renameat(from, old_name.c_str(), to.fd(), new_name.c_str()), "rename a file");
    return true;
  }

  bool move(Move move) {
    if (!rename(move)) return false;
    done_.push_back(std::move(move));
    return true;
  }

  // An editor may have saved it meanwhile. A directory must be empty by now.
  void require_unchanged(const std::string& path) {
    const LocalFiles::File& seen = local_.at(path);
    const std::optional<Directory::Entry> now = reader().find(path);
    bool is_same = now && now->status.st_ino == seen.status.st_ino;
    if (is_same && now->is_directory()) {
      reader().open(path + "/").for_each([&](const Directory::Entry&) { is_same = false; });
    } else if (is_same) {
      Stamp stamp = Stamp::of(now->status);
      // To move one name of a file changes the ctime of its others.
      if (seen.status.st_nlink > 1) stamp.ctime = Stamp::of(seen.status).ctime;
      is_same = stamp == Stamp::of(seen.status);
    }
    if (!is_same) throw std::runtime_error(quote(path) + " changed meanwhile");
  }

  // The user's edits reach their new path before they leave the old one, unless something is in the way.
  void put_in_early(const std::string& path, const Step& step) {
    if (!step.holds_local_edits) return;
    const std::string whole = path + "/";
    for (std::size_t end = whole.find('/'); end != std::string::npos; end = whole.find('/', end + 1)) {
      const std::string part = whole.substr(0, end);
      if (!staged_.contains(part)) continue;
      if (local_.at(part).version.kind != Kind::absent || reader().find(part)) return;
      put_in(part, step);
    }
  }

  void take_out(const std::string& path, const Step& step) {
    const Version& ours = local_.at(path).version;
    if (ours.kind == Kind::absent) return;
    require_unchanged(path);
    const auto heir = heirs_.find(path);
    const bool is_only_copy = heir != heirs_.end() && staged_.contains(heir->second);
    const bool may_exchange =
        ours.has_content() && step.version.has_content() && (!is_only_copy || heir->second == path);
    // In one step where that is possible, so that even SIGKILL leaves a whole file under the name.
    if (may_exchange && move({staged_.at(path), path, RENAME_EXCHANGE})) {
      staged_.erase(path);
    } else {
      move({path, temporary_for(path, is_only_copy)});
    }
  }

  void put_in(const std::string& path, const Step&) {
    if (const auto staged = staged_.extract(path)) move({staged.mapped(), path});
  }

  [[noreturn]] void fail(const std::string& why) {
    try {
      for (const Move& move : done_ | std::views::reverse) rename({move.to, move.from, move.flags});
    } catch (const std::runtime_error& error) {
      throw std::runtime_error(
          fmt::format("{}. Not all could be put back ({}); what is missing is in files named *-{}-*", why,
                      printable(error.what()), mark_));
    }
    remove_temporaries();
    throw std::runtime_error(why + "; nothing was changed");
  }

  void remove_temporaries() const {
    TreeReader tree = reader();
    for (const std::string& path : temporaries_) {
      const Directory* parent = tree.try_to_open(parent_of(path));
      const std::string name = name_of(path);
      if (parent != nullptr && ::unlinkat(parent->fd(), name.c_str(), 0) != 0)
        ::unlinkat(parent->fd(), name.c_str(), AT_REMOVEDIR);
    }
  }

  const HeldSignals signals_;
  const Plan& plan_;
  LocalFiles& local_;
  Contents& contents_;
  const std::string mark_ = to_hex(random_bytes(6));
  std::vector<std::string> temporaries_;
  std::map<std::string, std::string> staged_;  // By the path that it is for, until it is there.
  std::map<std::string, std::string> heirs_;   // Where each file's local edits go.
  std::map<dev_t, UniqueFd> unsynced_;         // A file on each file system that is yet to be synced.
  std::vector<Move> done_;
};

}  // namespace

void carry_out(const Plan& plan, LocalFiles& local, Contents& contents) {
  Transaction(plan, local, contents).run();
}

}  // namespace trimus::cli::apply
