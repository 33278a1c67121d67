#include "worker/isolation/init/calling_thread.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/syscall.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <optional>
#include <string_view>

namespace trimus::worker::init {
namespace {

// The C library changes a link's mode by way of the first.
constexpr std::string_view kOwnDescriptorPrefixes[] = {"/proc/self/fd/", "/proc/thread-self/fd/", "/dev/fd/"};

// If `path` leads through one of the caller's descriptors, gives that, and leaves the rest of the path.
std::optional<int> take_descriptor(std::string& path) {
  int stream = 0;
  for (const std::string_view name : {"/dev/stdin", "/dev/stdout", "/dev/stderr"}) {
    if (path == name) path = "/dev/fd/" + std::to_string(stream);
    ++stream;
  }
  for (const std::string_view prefix : kOwnDescriptorPrefixes) {
    if (!path.starts_with(prefix)) continue;
    int descriptor = -1;
    const char* end = std::from_chars(path.data() + prefix.size(), path.data() + path.size(), descriptor).ptr;
    if (descriptor < 0 || (*end != '\0' && *end != '/')) throw CallFailed{ENOENT};
    path.erase(0, path.find_first_not_of('/', static_cast<std::size_t>(end - path.data())));
    return descriptor;
  }
  return std::nullopt;
}

}  // namespace

CallingThread::CallingThread(std::uint32_t thread) : entry_("/proc/" + std::to_string(thread)) {}

std::string CallingThread::read_memory(std::uint64_t address, std::size_t size) {
  if (!memory_) memory_.reset(::open((entry_ + "/mem").c_str(), O_RDONLY | O_CLOEXEC));
  if (!memory_) throw ThreadHidden{};
  std::string bytes(size, '\0');
  const ssize_t count = ::pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address));
  if (count < 0) throw CallFailed{EFAULT};
  bytes.resize(static_cast<std::size_t>(count));
  return bytes;
}

std::string CallingThread::read_bytes(std::uint64_t address, std::size_t size) {
  std::string bytes = read_memory(address, size);
  if (bytes.size() < size) throw CallFailed{EFAULT};
  return bytes;
}

std::string CallingThread::read_string(std::uint64_t address) {
  std::string text = read_memory(address, PATH_MAX);
  const std::size_t end = text.find('\0');
  if (end == std::string::npos) throw CallFailed{text.size() == PATH_MAX ? ENAMETOOLONG : EFAULT};
  text.resize(end);
  return text;
}

UniqueFd CallingThread::open_descriptor(int descriptor) const {
  const std::string link = entry_ + (descriptor == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(descriptor));
  UniqueFd file(::open(link.c_str(), O_PATH | O_CLOEXEC));
  if (file) return file;
  if (errno == EACCES) throw ThreadHidden{};
  throw CallFailed{errno == ENOENT ? EBADF : errno};
}

UniqueFd CallingThread::open_path(int directory, std::string path, bool follows_link) const {
  if (const std::optional<int> descriptor = take_descriptor(path)) {
    if (path.empty()) return open_descriptor(*descriptor);
    directory = *descriptor;
  }
  const UniqueFd start = path.starts_with('/') ? UniqueFd() : open_descriptor(directory);
  // Any other way through /proc/self would lead to the init's own files, such as the program that every run
  // starts from.
  open_how how{.flags = static_cast<unsigned>(O_PATH | O_CLOEXEC | (follows_link ? 0 : O_NOFOLLOW)),
               .resolve = RESOLVE_NO_MAGICLINKS};
  UniqueFd file(static_cast<int>(::syscall(SYS_openat2, start.get(), path.c_str(), &how, sizeof how)));
  if (!file) throw CallFailed{errno};
  return file;
}

}  // namespace trimus::worker::init
