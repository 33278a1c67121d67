#pragma once

namespace trimus {

// A shared library that is loaded on first use, so that the programs which never need it do not pay for it.
class LoadedLibrary {
 public:
  // Both throw std::runtime_error, which names the Debian package to install.
  LoadedLibrary(const char* soname, const char* package);
  void* address_of(const char* symbol) const;

 private:
  void* require(void* found) const;

  const char* package_;
  void* handle_;
};

}  // namespace trimus
