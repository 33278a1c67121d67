#pragma once

#include <map>
#include <string>
#include <vector>

#include "shared/layer/tree.h"

namespace trimus::layer {

// One that a run made.
struct Commit {
  ObjectId id;
  std::vector<ObjectId> parents;
  std::string author;  // Both as git writes them: "NAME <EMAIL> SECONDS ZONE".
  std::string committer;
  std::string message;
  Tree changes;  // From its first parent, without directories.

  bool operator==(const Commit&) const = default;
};

// What a layer says. Of a workspace's layers, the last one's `ignore_rules` and `head` count.
struct Manifest {
  Hash hash = Hash::sha1;
  // A whole tree in a first layer, and else the difference from the layers beneath.
  Tree entries;
  // In the form of .gitignore: the rules from outside the tree, as they would read at its top.
  std::string ignore_rules;
  ObjectId head;  // The commit on which the sender's files stood, if any.

  // The rest of a run's result. `before` has an entry for each of `entries`, as the run was given it. The
  // layer holds that content too wherever a merge could use it.
  Tree before;
  ObjectId first_commit;        // HEAD as the run found it. It is `head` only if real history came along.
  std::vector<Commit> commits;  // Parents first. The last is the run's HEAD.
  Tree as_sent;                 // The files that those touch, and that the run left as it was given them.

  // Content that is no file of the workspace, such as a pack of real commits.
  std::map<std::string, Version> attachments;

  bool operator==(const Manifest&) const = default;
};

}  // namespace trimus::layer
