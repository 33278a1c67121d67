#include <fmt/core.h>

#include "shared/os/io.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "worker/workspace/git/git.h"
#include "worker/workspace/git/mirror.h"
#include "worker/workspace/git/scratch_repository.h"

namespace trimus::worker {
namespace {

// Git names each object by its content as it takes the pack in, and checks it. So these are the commits that
// were inspected, whatever the run's repository claims.
constexpr const char* kTakeScript = R"(git index-pack --stdin --strict <"$GIT_DIR/run.pack" >/dev/null
git rev-list "$LAST" --not $FIRST --
)";

constexpr const char* kPushScript =
    R"(exec git push --quiet --no-verify --no-follow-tags -- "$URL" "$LAST:refs/heads/$BRANCH")";

// The server may have taken a push that is broken off, so one that has begun gets this long after a cancel.
constexpr std::chrono::seconds kTimeToFinishPush(20);

void check_branch(const RemoteRefs& refs, const std::string& branch) {
  const std::string name = "refs/heads/" + branch;
  if (!is_ref_name(name)) throw std::runtime_error("git takes no such name for a branch");
  const std::string default_branch = refs.default_branch();
  if (default_branch.empty())
    throw std::runtime_error("the server names no default branch, so this could be it or become it");
  // Some servers keep their refs in files whose names ignore case.
  if (to_lower(branch) == to_lower(default_branch))
    throw std::runtime_error("it is the repository's default branch; name another");
  if (refs.targets.contains(name)) throw std::runtime_error("it is only another name for a branch");
}

// This sandbox sees the run's files, and so gets no credential.
void pack_commits(const GitContext& context, const RunRepository& run, const RunCommits& commits, int out) {
  const ScratchRepository repository(context, run, "");
  std::string range = commits.commits.back().id.hex() + '\n';
  if (!commits.first_commit.empty()) range += '^' + commits.first_commit.hex() + '\n';
  std::uint64_t size = 0;
  GitProcess(context, repository.place(), "exec git pack-objects --quiet --revs --stdout", range)
      .finish([&](std::string_view bytes) {
        size += bytes.size();
        if (size > context.config.max_size) {
          throw std::runtime_error(
              fmt::format("the commits hold more than {} (workspaces.max_size in worker.toml)",
                          format_size(context.config.max_size)));
        }
        write_all(out, bytes);
      });
}

void take_commits(const GitContext& context, const GitPlace& place, const RunCommits& commits) {
  std::set<std::string> expected;
  for (const layer::Commit& commit : commits.commits) expected.insert(commit.id.hex());
  GitProcess git(context, place, kTakeScript);
  bool is_same = true;
  while (const auto id = git.next('\n')) is_same = is_same && expected.erase(*id) > 0;
  if (!is_same || !expected.empty())
    throw std::runtime_error("the run's repository holds other commits than those that it showed");
}

void send_commits(const GitContext& context, const Remote& remote, const GitPlace& place) {
  context.checkpoint();
  Deadline give_up_at = context.deadline;
  GitContext patient = context;
  patient.deadline = Deadline::max();
  patient.checkpoint = [&] {
    if (context.run.stop_cause() && give_up_at > Clock::now() + kTimeToFinishPush) {
      give_up_at = Clock::now() + kTimeToFinishPush;
      context.notice("waiting for the push that has begun");
    }
    if (Clock::now() >= give_up_at)
      throw std::runtime_error("the server has not answered, and may still take the commits");
  };
  remote.start(patient, place, kPushScript).finish();
}

}  // namespace

layer::ObjectId push_commits(const GitContext& context, const RunRepository& repository, const Source& source,
                             const GitSource& git, const Environment& secrets, const RunCommits& commits) {
  const std::string& branch = git.push.value();
  if (commits.commits.empty()) {
    context.notice("the run made no commit, so nothing is pushed");
    return {};
  }
  const layer::ObjectId last = commits.commits.back().id;
  try {
    const Remote remote = Remote(git, secrets, context.config).without_redirects();
    check_branch(remote.list_refs(context), branch);

    const History& history = source.histories.at(0);
    const ScratchRepository ours(context, repository.hash, history.objects);
    if (const std::string shallow = shallow_commits_of(*history.objects.at(0)); !shallow.empty())
      ours.write("shallow", shallow);
    pack_commits(context, repository, commits, ours.create("run.pack").get());
    const GitPlace place =
        ours.place().with({{"FIRST", commits.first_commit.hex()}, {"LAST", last.hex()}, {"BRANCH", branch}});
    take_commits(context, place, commits);
    send_commits(context, remote, place);
  } catch (const std::exception& error) {
    throw std::runtime_error(
        fmt::format("cannot push to {} of {}: {}", quote(branch), git.url, error.what()));
  }
  context.notice(fmt::format("pushed {} to {}", last.hex(), quote(branch)));
  return last;
}

}  // namespace trimus::worker
