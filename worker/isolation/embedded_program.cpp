#include "worker/isolation/embedded_program.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>

#include "shared/os/io.h"
#include "shared/os/system_error.h"

TRIMUS_EMBED_PROGRAM(trimus_init)

namespace trimus::worker {

EmbeddedProgram::~EmbeddedProgram() {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  bytes.remove_prefix(std::min(page - reinterpret_cast<std::uintptr_t>(bytes.data()) % page, bytes.size()));
  ::madvise(const_cast<char*>(bytes.data()), bytes.size() / page * page, MADV_DONTNEED);
}

UniqueFd executable_in_memory(const char* name, std::string_view bytes) {
  constexpr unsigned kExecutable = 0x10;  // MFD_EXEC, which kernels before 6.3 neither know nor need.
  constexpr unsigned kFlags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
  int fd = ::memfd_create(name, kFlags | kExecutable);
  if (fd < 0 && errno == EINVAL) fd = ::memfd_create(name, kFlags);
  UniqueFd program(checked(fd, "make an executable file in memory (vm.memfd_noexec must be below 2)"));
  write_all(program.get(), bytes);
  // Every run executes this one copy.
  checked(::fcntl(program.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL),
          "seal", name);
  return program;
}

EmbeddedProgram embedded_init() { return trimus_init(); }

}  // namespace trimus::worker
