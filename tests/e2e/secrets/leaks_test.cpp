// What a run does with a secret by accident, and what its patch and artifacts then lack.
#include <set>

#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/tar_upload.h"

namespace trimus::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kToken = "tk_4f9a1c2d3e5b";

class Leaks : public testing::Test {
 protected:
  Leaks() {
    replace_file(project_.path() / "a.txt", "one\n");
    instance_.must({"secret", "set", "APP_TOKEN"}, kToken);
  }

  Arguments upload() const { return {"--workspace", project_.path()}; }
  Json run(const std::string& script, const Arguments& flags = {}) const {
    return instance_.await_end(instance_.submit_script(script, Arguments{"--secret", "APP_TOKEN"} + flags));
  }
  std::string submit_reply(const Json& earlier, Json request = Json::object()) const {
    request["prompt"] = "again";
    const std::string path = "/v1/companies/default/tasks/" + earlier["id"].get<std::string>() + "/reply";
    return http::Client(instance_.api_options()).post(path, request).at("id");
  }
  Json reply(const Json& earlier) const { return instance_.await_end(submit_reply(earlier)); }
  CommandResult logs_of(const Json& task) const { return instance_.trimus({"logs", task["id"]}); }
  std::string patch_of(const Json& task) const { return instance_.trimus({"patch", task["id"]}).out; }
  std::string artifacts_of(const Json& task) const {
    const TemporaryDirectory out;
    instance_.trimus({"artifacts", task["id"], "--out", out.path()});
    return must_run({"sh", "-c", "cd \"$0\"; grep -r . | sort; find . -type l", out.path()});
  }
  static std::multiset<std::string> missing_from(const Json& task) {
    std::multiset<std::string> entries;
    for (const Json& entry : task.at("result").at("incomplete"))
      entries.insert(join({entry["part"], entry["reason"], entry.value("path", "-")}, " "));
    return entries;
  }

  const TemporaryDirectory project_;
  Instance instance_;
};

TEST_F(Leaks, CompressedFilesAreSearchedOnTheWayInAndOut) {
  instance_.add_worker();
  const std::string pack = "tar czf $1.tgz $1 && python3 -m zipfile -c $1.zip $1 && rm $1";
  replace_file(project_.path() / "profile", instance_.api_options().bearer_token);
  replace_file(project_.path() / "plain", "nothing private");
  for (const char* name : {"profile", "plain"})
    must_run({"sh", "-c", "cd \"$0\" && " + pack, project_.path(), name});
  const Json task =
      run("ls; pack() { " + pack + "; }; echo $APP_TOKEN >npmrc; pack npmrc; echo clean >clean; pack clean",
          upload());
  EXPECT_EQ(logs_of(task).out, "a.txt\nplain.tgz\nplain.zip\n");
  EXPECT_THAT(missing_from(task), ElementsAre("patch secret npmrc.tgz", "patch secret npmrc.zip"));
  EXPECT_THAT(patch_of(task), AllOf(HasSubstr("clean.tgz"), HasSubstr("clean.zip")));
}

TEST_F(Leaks, EachCommonPackingIsSearchedAlsoWithinAnother) {
  instance_.add_worker();
  replace_file(project_.path() / "pack.py", R"py(
import bz2, gzip, io, lzma, os, tarfile, zipfile
def as_zip(data):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("first", os.urandom(200_000))
        archive.writestr("second", data)
    return out.getvalue()
def as_tar(data):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        (member := tarfile.TarInfo("member")).size = len(data)
        archive.addfile(member, io.BytesIO(data))
    return out.getvalue()
def as_ar(data):
    return b"!<arch>\n" + b"member".ljust(48) + str(len(data)).encode().ljust(10) + b"`\n" + data
pack = {"xz": lzma.compress, "bz2": bz2.compress, "gz": gzip.compress, "zip": as_zip, "tar": as_tar, "ar": as_ar}
pack["lzma"] = lambda data: lzma.compress(data, lzma.FORMAT_ALONE)
for name, text in [("secret", os.environ["APP_TOKEN"]), ("clean", "nothing private")]:
    for layers in ["xz", "lzma", "bz2", "zip.zip", "gz.tar", "zip.tar.xz.ar", "gz.zip.tar.gz"]:
        data = (os.urandom(40_000).hex() + f"\n{text}\n" + "padding\n" * 100).encode()
        for layer in layers.split("."):
            data = pack[layer](data)
        open(f"{name}.{layers}", "wb").write(data)
data = b"nothing private"
for _ in range(10):
    data = as_zip(data)
open("too.deep", "wb").write(data)
open("unread.7z", "wb").write(b"7z\xbc\xaf\x27\x1c" + bytes(100))
open("lookalike", "w").write("BZh is how bzip2 starts")
open("damaged.gz", "wb").write(gzip.compress(os.urandom(1000))[:500])
)py");
  const Json task = run("python3 pack.py", upload());
  EXPECT_THAT(missing_from(task),
              ElementsAre("patch secret damaged.gz", "patch secret secret.bz2", "patch secret secret.gz.tar",
                          "patch secret secret.gz.zip.tar.gz", "patch secret secret.lzma",
                          "patch secret secret.xz", "patch secret secret.zip.tar.xz.ar",
                          "patch secret secret.zip.zip", "patch secret too.deep", "patch secret unread.7z"));
  EXPECT_THAT(patch_of(task),
              AllOf(HasSubstr("clean.zip.tar.xz.ar"), HasSubstr("clean.lzma"), HasSubstr("lookalike")));
}

TEST_F(Leaks, AnArchiveThatTheRunOnlyMovedOrLeftAloneIsNotWithheld) {
  instance_.add_worker();
  Arguments flags = upload() + Arguments{"--artifact", "*.*z"};
  for (const char* name : {"left.7z", "moved.7z", "grown.7z", "altered.7z"}) {
    replace_file(project_.path() / name, std::string("7z\xBC\xAF\x27\x1C") + name);
    flags.insert(flags.end(), {"--include", name});  // The client cannot search it either.
  }
  replace_file(project_.path() / "given", std::string(100, 'a') + " " + kToken);
  must_run({"gzip", project_.path() / "given"});
  const Json task = run("mv moved.7z new.7z; echo >>grown.7z; LC_ALL=C sed -i s/alt/ALT/ altered.7z", flags);
  EXPECT_THAT(missing_from(task),
              ElementsAre("artifacts secret altered.7z", "artifacts secret grown.7z",
                          "artifacts secret new.7z", "patch secret altered.7z", "patch secret grown.7z"));
  EXPECT_THAT(patch_of(task), HasSubstr("rename to new.7z"));
}

TEST_F(Leaks, TheTellingPartOfAValueWithholdsAFileAndItsBoilerplateDoesNot) {
  instance_.add_worker();
  const std::string boilerplate =
      R"("type": "service_account", "token_uri": "https://oauth2.example.test/token", "region": "eu-west")";
  const std::string header =
      "eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJpc3MiOiJzdXBhYmFzZSIsInJlZiI6ImFiY2RlZmdo";
  instance_.must(
      {"secret", "set", "ACCOUNT"},
      "{" + boilerplate + R"(, "webhook_url": "https://hooks.test/T/qWeRtYuIoP", "key": "it's \"quoted\""})");
  instance_.must({"secret", "set", "JWT"}, header + ".c2lnbmF0dXJlLW9mLXRoZS1zZWNyZXQ");
  const Json task =
      run("echo '{" + boilerplate + "}' >example.json; echo " + header + R"sh(.cHVibGljLXNpZ25hdHVyZQ >public
    echo $JWT >jwt; echo "$ACCOUNT" >account
    python3 -c 'if 1:
      import base64, json, os, shlex
      account = json.loads(os.environ["ACCOUNT"])
      open("hook", "w").write(account["webhook_url"])
      open("twice", "w").write(shlex.quote(shlex.quote(account["key"])))
      open("packed", "wb").write(base64.b64encode(json.dumps({"k": account["key"]}).encode()))')sh",
          upload() + Arguments{"--secret", "ACCOUNT", "--secret", "JWT"});
  EXPECT_THAT(missing_from(task), ElementsAre("patch secret account", "patch secret hook", "patch secret jwt",
                                              "patch secret packed", "patch secret twice"));
}

TEST_F(Leaks, WhatTheOutboxCannotCarryIsListed) {
  instance_.add_worker();
  const Json task = run(
      "cd $TRIMUS_OUTBOX; mkdir -p files/r/.git; touch report.txt files/r/.git/HEAD files/r/kept", upload());
  EXPECT_THAT(missing_from(task),
              ElementsAre("artifacts unsupported r/.git", "artifacts unsupported report.txt"));
}

TEST_F(Leaks, AFileWithASecretIsWithheldAndNamed) {
  instance_.add_worker();
  replace_file(project_.path() / "given.out", kToken + "\n");
  const Json task = run(R"(echo two >a.txt; echo more >>given.out; echo clean >b.out; echo $APP_TOKEN >c.out
    cd $TRIMUS_OUTBOX; mkdir files; cd files; echo clean >d; echo x >$APP_TOKEN; ln -s $APP_TOKEN link
    echo "me:$APP_TOKEN" | base64 >auth)",
                        upload() + Arguments{"--artifact", "*.out"});
  EXPECT_EQ(task["state"], "succeeded");
  EXPECT_THAT(patch_of(task), AllOf(HasSubstr("+two"), HasSubstr("+more"), Not(HasSubstr("c.out"))));
  EXPECT_EQ(artifacts_of(task), "b.out:clean\nd:clean\ngiven.out:more\ngiven.out:" + kToken + "\n");
  EXPECT_THAT(missing_from(task),
              ElementsAre("artifacts secret [redacted]", "artifacts secret auth", "artifacts secret c.out",
                          "artifacts secret link", "patch secret c.out"));
  EXPECT_THAT(to_text(task["result"]), AllOf(Not(HasSubstr("APP_TOKEN")), Not(HasSubstr(kToken))));
  EXPECT_THAT(logs_of(task).err, AllOf(HasSubstr("the patch leaves out \"c.out\""),
                                       HasSubstr("trimus secret set APP_TOKEN --allow-in-files")));
}

TEST_F(Leaks, TheConversationKeepsAWithheldFileUntilItsOwnerLetsItOut) {
  instance_.add_worker();
  const Json first = run("[ -f .npmrc ] || echo $APP_TOKEN >.npmrc; git add .npmrc; rev .npmrc",
                         upload() + Arguments{"--set", "interactive=true", "--artifact", ".npmrc"});
  instance_.must({"secret", "set", "APP_TOKEN"}, "the-next-value");
  const Json second = reply(first);
  EXPECT_EQ(logs_of(second).out, "b5e3d2c1a9f4_kt\n");
  EXPECT_THAT(patch_of(second) + artifacts_of(second), IsEmpty());
  EXPECT_THAT(missing_from(second), ElementsAre("artifacts secret .npmrc", "patch secret .npmrc"));

  instance_.must({"secret", "set", "APP_TOKEN", "--allow-in-files"}, "the-next-value");
  const Json third = reply(second);
  EXPECT_THAT(patch_of(third), HasSubstr("+" + kToken));
  EXPECT_EQ(artifacts_of(third), ".npmrc:" + kToken + "\n");
  EXPECT_THAT(missing_from(third), IsEmpty());
}

TEST_F(Leaks, EveryValueOfAConversationStaysRedactedAndOffTheDisk) {
  WorkerHost& worker = instance_.add_worker();
  instance_.must(
      {"agent", "create", "keeper", "--secret", "APP_TOKEN", "--", "sh", "-c",
       R"(echo "$APP_TOKEN" | rev >>~/seen; rev ~/seen; [ "$APP_TOKEN" != cut-off-value ] || sleep 600)"});
  const Json first = instance_.await_end(
      std::string(trim(instance_.must({"submit", "--agent", "keeper", "--set", "interactive=true"}))));
  const std::string mark = "[redacted APP_TOKEN]\n";

  instance_.must({"secret", "set", "APP_TOKEN"}, "cut-off-value");
  const std::string interrupted = submit_reply(first);
  ASSERT_TRUE(instance_.await_output(interrupted, mark + mark));
  worker.process().kill_and_wait();
  for (const auto& entry : fs::recursive_directory_iterator(worker.home())) {
    if (!entry.is_regular_file()) continue;
    const std::string content = read_file(entry.path(), kGiB);
    EXPECT_TRUE(content.find(kToken) == content.npos && content.find("cut-off-value") == content.npos)
        << entry;
  }
  worker.start();
  instance_.await_end(interrupted);

  instance_.must({"agent", "update", "keeper", "--unset", "secrets.APP_TOKEN"});
  instance_.must({"secret", "remove", "APP_TOKEN"});
  const Json last = reply(first);
  EXPECT_EQ(logs_of(last).out, mark + mark + "\n") << last;
}

TEST_F(Leaks, OneConversationsKeyOpensNoOthersValues) {
  const WorkerHost& worker = instance_.add_worker();
  const Json one = run("true", {"--set", "interactive=true"});
  const Json other = run("true", {"--set", "interactive=true"});
  std::vector<fs::path> sealed;
  for (const auto& entry : fs::directory_iterator(worker.home() / "worker/workspaces/default"))
    sealed.push_back(entry.path() / "private/secrets.sealed");
  ASSERT_EQ(sealed.size(), 2);
  const std::string first = read_file(sealed[0]);
  replace_file(sealed[0], read_file(sealed[1]));
  replace_file(sealed[1], first);
  for (const Json* task : {&one, &other}) {
    const Json failure = reply(*task)["failure"];
    EXPECT_EQ(failure["reason"], "conversation_unavailable");
    EXPECT_THAT(to_text(failure), HasSubstr("could not redact"));
  }
}

TEST_F(Leaks, OrdinaryToolsCannotRespellOne) {
  instance_.add_worker();
  const std::string script = R"sh(
    sh -c 'export -p' | grep APP_TOKEN
    for locale in C C.UTF-8; do
      LC_ALL=$locale bash -c 'declare -p APP_TOKEN; printf "%q\n" "$APP_TOKEN"; echo "${APP_TOKEN@Q}"
                              env printf "%q\n" "$APP_TOKEN"; set -x; : "$APP_TOKEN"' 2>&1
    done
    python3 -c 'if True:
      import html, json, os, shlex, urllib.parse, xml.sax.saxutils as xml
      for spell in (repr, ascii, str.encode, shlex.quote, html.escape, xml.escape, xml.quoteattr,
                    urllib.parse.quote_plus, lambda v: json.dumps(shlex.quote(v)),
                    lambda v: v.encode("ascii", "xmlcharrefreplace")):
        print(spell(os.environ["APP_TOKEN"]))'
    for width in 5 60 76; do echo "user:$APP_TOKEN" | base64 -w $width | sed 's/$/\r/'; done)sh";
  for (const char* value : {R"(Qx1'Qx2"Qx3$Qx4\Qx5 &<>`!#,Qx6)", "Qx1''Qx2\tQx3éQx4😀Qx5'", "'Qx1$Qx2;Qx3"}) {
    instance_.must({"secret", "set", "APP_TOKEN"}, value);
    const CommandResult logs = logs_of(run(script));
    EXPECT_THAT(logs.out, Not(HasSubstr("Qx"))) << value;
    std::size_t marks = 0;
    for (const std::string& line : split(logs.out, '\n'))
      marks += line.find("[redacted") != line.npos ? 1U : 0U;
    EXPECT_EQ(marks, 24) << logs.out << logs.err;
  }
}

TEST_F(Leaks, WhatIsLostIsListedAndWhatHasNoContentIsNot) {
  instance_.add_worker({.config = "workspaces.max_result_size = '1m'"});
  replace_file(project_.path() / "input", std::string(2 * kMiB, 'x'));
  const Json partial = run("truncate -s 2M big; touch .GIT; mkfifo pipe; echo two >a.txt",
                           upload() + Arguments{"--artifact", "none"});
  EXPECT_THAT(missing_from(partial), ElementsAre("patch size_limit big", "patch unsupported .GIT"));
  EXPECT_THAT(patch_of(partial), HasSubstr("+two"));

  const Json failed = run("seq 100000 | tee x >y; truncate -s 1T z; echo { >$TRIMUS_OUTBOX/data.json; exit 3",
                          upload() + Arguments{"--artifact", "z"});
  EXPECT_EQ(failed["failure"]["reason"], "exit_code");
  EXPECT_THAT(missing_from(failed), ElementsAre("artifacts size_limit z", "patch size_limit y",
                                                "patch size_limit z", "result unsupported -"));
}

TEST_F(Leaks, AConversationsFirstFilesAreItsBaseThoughAReplyBringsThem) {
  instance_.add_worker();
  const Json first =
      run("echo $TRIMUS_TURN >>turns; [ ! -f a.txt ] || echo edited >>a.txt", {"--set", "interactive=true"});
  const Json files = {{"workspace", upload_as_tar(instance_, project_.path())}};
  const Json second = instance_.await_end(submit_reply(first, files));
  EXPECT_THAT(patch_of(second), HasSubstr("\n one\n+edited\n"));
  EXPECT_EQ(must_run({"sh", "-c", "cd \"$0\"; git apply; cat *", project_.path()}, patch_of(reply(second))),
            "one\nedited\nedited\n1\n2\n3\n");
}

}  // namespace
}  // namespace trimus::test
