// A client's TLS records. OpenSSL stands behind the gateway, and says which name it was asked for.
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <memory>

#include "tests/fuzz/targets/inspection.h"
#include "tests/fuzz/targets/targets.h"

namespace trimus::fuzz {
namespace {

struct Hello {
  bool is_tls = false;
  std::string server_names;  // The extension's content.
};

int note_hello(SSL* connection, int* /*alert*/, void* /*argument*/) {
  Hello& hello = *static_cast<Hello*>(::SSL_get_ex_data(connection, 0));
  hello.is_tls = ::SSL_client_hello_get0_legacy_version(connection) >> 8U == 3;
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if (::SSL_client_hello_get0_ext(connection, TLSEXT_TYPE_server_name, &bytes, &size) == 1)
    hello.server_names.assign(bytes, bytes + size);
  return SSL_CLIENT_HELLO_ERROR;
}

// Removes from `bytes` what a new server reads of them.
Hello take_hello(std::string_view& bytes) {
  static const std::unique_ptr<SSL_CTX, decltype(&::SSL_CTX_free)> context(
      ::SSL_CTX_new(::TLS_server_method()), ::SSL_CTX_free);
  ::SSL_CTX_set_client_hello_cb(context.get(), note_hello, nullptr);
  const std::unique_ptr<SSL, decltype(&::SSL_free)> server(::SSL_new(context.get()), ::SSL_free);
  Hello hello;
  ::SSL_set_ex_data(server.get(), 0, &hello);
  BIO* incoming = ::BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size()));
  ::SSL_set_bio(server.get(), incoming, ::BIO_new(::BIO_s_null()));
  ::SSL_accept(server.get());
  ::ERR_clear_error();
  bytes.remove_prefix(bytes.size() - ::BIO_ctrl_pending(incoming));
  return hello;
}

void check_hellos(std::string_view passed) {
  constexpr std::string_view kChangeCipherSpec{"\x14\x03\x03\x00\x01\x01", 6};
  constexpr std::size_t kBytesBeforeName = 5;
  // The second answers a HelloRetryRequest.
  for (int count = 0; count < 2 && !passed.empty(); ++count) {
    const Hello hello = take_hello(passed);
    if (!hello.is_tls) return;
    const std::string_view names = hello.server_names;
    if (names.size() > kBytesBeforeName) {
      require(is_dialled_host(names.substr(kBytesBeforeName, static_cast<unsigned char>(names[4]))),
              "the server is asked for no name but the one that was dialled");
    }
    if (passed.starts_with(kChangeCipherSpec)) passed.remove_prefix(kChangeCipherSpec.size());
  }
}

}  // namespace

void tls_hello(std::string_view input) {
  const std::string passed = passed_to_server(input, 443);
  if (input.starts_with('\x16')) require(input.starts_with(passed), "records pass unchanged");
  check_hellos(passed);
  // Other protocols may pass here.
  if (const std::string elsewhere = passed_to_server(input, 8443); elsewhere != passed)
    check_hellos(elsewhere);
}

}  // namespace trimus::fuzz
