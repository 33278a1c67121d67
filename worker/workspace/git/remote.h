#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "shared/model/workspace_spec.h"
#include "worker/workspace/git/process.h"

namespace trimus::worker {

// What a server says that it has.
struct RemoteRefs {
  std::map<std::string, layer::ObjectId> ids;     // By full name, and "HEAD".
  std::map<std::string, layer::ObjectId> peeled;  // What each annotated tag leads to.
  std::map<std::string, std::string> targets;     // Of the symbolic ones.

  // Empty if the server names none.
  std::string default_branch() const;
};

// A repository on a server, and the task's credential for it.
class Remote {
 public:
  // Throws RunRefused if the secret has no value, or would travel in the clear.
  Remote(const GitSource& source, const Environment& secrets, const WorkspaceConfig& config);

  // The one that this repository's .gitmodules names so. It has the credential only if its scheme, host and
  // port are those of the task's URL. Throws InvalidInput unless it is HTTP or HTTPS.
  Remote submodule(std::string_view url) const;
  // The same repository, but a redirect is an error.
  Remote without_redirects() const;

  const std::string& url() const { return url_; }
  // HEAD, the branches, the tags, and any ref that `name` could mean. This is also what proves that the task
  // may read the repository.
  RemoteRefs list_refs(const GitContext& context, const std::string& name = "HEAD") const;
  // Starts a script that can reach the repository as $URL. The credential comes on stdin ahead of `input`,
  // and stays in that sandbox's own /tmp.
  GitProcess start(const GitContext& context, const GitPlace& place, std::string_view script,
                   std::string_view input = {}) const;

 private:
  std::string credential() const;

  std::string url_;
  std::string login_url_;  // The task's.
  std::optional<std::string> secret_;
  bool follows_redirects_ = true;
};

// The line that git's credential store wants for `secret`, which is a token or USER:PASSWORD. It holds for
// the URL's own host alone.
std::string credential_line(std::string_view url, std::string_view secret);

// As git resolves a submodule's URL: "../lib.git" lies beside `base`. Throws InvalidInput unless the result
// is HTTP or HTTPS.
std::string resolve_submodule_url(std::string_view base, std::string_view url);

}  // namespace trimus::worker
