#include "worker/isolation/kernel_file.h"

#include <fcntl.h>

#include <array>

#include "shared/os/files.h"
#include "shared/os/system_error.h"
#include "shared/text/strings.h"

namespace trimus::worker {

std::string read_kernel_file(const fs::path& file) {
  const UniqueFd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; fd && (size = ::read(fd.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), static_cast<std::size_t>(size));
  }
  return text;
}

std::optional<std::string> line_after(std::string_view text, std::string_view start) {
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(start)) return std::string(trim(line.substr(start.size())));
  }
  return std::nullopt;
}

void write_kernel_file(const fs::path& file, std::string_view value) {
  const UniqueFd fd = open_file(file, O_WRONLY);
  checked(::write(fd.get(), value.data(), value.size()), "write", file.native());
}

}  // namespace trimus::worker
