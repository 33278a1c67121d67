#include "coordinator/client/send/credentials.h"

#include "shared/text/encoding.h"
#include "tests/support/expectations.h"

namespace trimus::cli {
namespace {

TEST(Credentials, AreToldByName) {
  for (const char* path : {".env", "a/.ENV", ".env.production", "prod.env", ".envrc", "a/.netrc",
                           "id_ed25519", "tls/example.com.key", "home/.aws/credentials", "terraform.tfstate",
                           "examples/.env", "client_secret_1.json", ".env~", "a/#.env#", "prod.env.local",
                           ".netrc.bak", "credentials.json.old"}) {
    EXPECT_TRUE(is_named_like_credentials(path)) << path;
  }
  for (const char* path :
       {".env.example", ".env.local.sample", "example.env", ".env-template", ".env/bin/python", "env.py",
        ".environment", "id_ed25519.pub", "ca.pem", "src/credentials", "monkey", "my.aws/credentials",
        "example.tfvars", ".npmrc", "notes.bak", "#", ".env.example~"}) {
    EXPECT_FALSE(is_named_like_credentials(path)) << path;
  }
}

TEST(Credentials, AreToldByContent) {
  const std::string body(64, 'M');
  const std::string header = "-----BEGIN RSA PRIVATE KEY-----";
  EXPECT_TRUE(holds_credentials("a", header + "\r\n" + body));
  EXPECT_TRUE(holds_credentials("a", header + "\nProc-Type: 4,ENCRYPTED"));
  EXPECT_TRUE(holds_credentials("a.json", R"({"private_key": ")" + header + "\\n" + body));
  EXPECT_TRUE(holds_credentials("a.asc", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n" + body));
  EXPECT_TRUE(holds_credentials("a/.npmrc", "//registry.example/:_authToken=abc\n"));
  EXPECT_FALSE(holds_credentials("a/.npmrc", "//registry.example/:_authToken=${NPM_TOKEN}\n"));
  EXPECT_FALSE(holds_credentials("a.py", "if line == '" + header + "':"));
  EXPECT_FALSE(holds_credentials("a", "-----BEGIN CERTIFICATE-----\n" + body));
}

TEST(Credentials, TrimusOwnAreToldFromTextThatOnlyNamesThem) {
  const std::string key = to_hex(random_bytes(32));
  OwnCredentials own;
  own.add_encryption_key("");
  for (const std::string& text :
       {"Bearer trimus_token_" + key, "token: " + to_base64("trimus_token_" + key),
        to_base64("trimus_key_" + key), "--invitation trimus_peer_" + key + "\n",
        "TRIMUS_ENCRYPTION_KEY='" + key, "TRIMUS_ENCRYPTION_KEY\n  value: " + key}) {
    EXPECT_TRUE(own.occur_in(text)) << text;
  }
  for (const std::string& text :
       {"trimus_token_" + key.substr(1), "trimus_tasks_" + key, to_base64("trimus_tasks_" + key),
        "key: " + key, std::string("TRIMUS_ENCRYPTION_KEY=$(openssl rand -hex 32)")}) {
    EXPECT_FALSE(own.occur_in(text)) << text;
  }
  own.add_encryption_key(key + "\n");
  EXPECT_TRUE(own.occur_in("key: " + key));
}

}  // namespace
}  // namespace trimus::cli
