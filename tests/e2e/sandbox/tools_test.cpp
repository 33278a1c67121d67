// Real tools give the same result on the host and in the sandbox of a worker that has just joined.
#include <unistd.h>

#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

struct Tool {
  const char* name;
  const char* script;  // For bash, in an empty directory.
  const char* says;    // A part of its output, so that two equal failures do not pass.
};

std::ostream& operator<<(std::ostream& stream, const Tool& tool) { return stream << tool.name; }

constexpr Tool kTools[] = {
    {"pip",
     R"sh(python3 -m venv env; env/bin/pip install -q --no-index --target site /usr/share/python-wheels/setuptools-*.whl
       PYTHONPATH=site env/bin/python -c 'import setuptools; print(setuptools.__file__.split("/")[-3])')sh",
     "site"},
    {"pytest_xdist",
     R"sh(for i in 1 2 3 4; do echo "def test_$i(tmp_path): (tmp_path / 'a').write_text('a')"; done >test_a.py
       python3 -m pytest -q -n auto | tail -1 | cut -d' ' -f1-2)sh",
     "4 passed"},
    {"multiprocessing", "python3 -c 'import multiprocessing as m; print(m.Pool().map(abs, [-1, -2]))'",
     "[1, 2]"},
    {"make", R"sh(printf 'all: a b\n\tcat a b\na b:\n\techo made $@ >$@\n' >Makefile; make -s -j8)sh",
     "made b"},
    {"cmake", R"sh(echo 'int main(void) { return 0; }' >a.c
       printf '%s\n' 'cmake_minimum_required(VERSION 3.20)' 'project(a C)' 'add_executable(a a.c)' 'enable_testing()' 'add_test(a a)' >CMakeLists.txt
       cmake -B out -G Ninja . >/dev/null; cmake --build out >/dev/null; ctest --test-dir out | grep passed)sh",
     "100% tests passed"},
    {"gcc",
     R"sh(echo 'int puts(const char*); int main(void) { puts("built"); }' | gcc -x c -fsanitize=address,undefined -; ./a.out)sh",
     "built"},
    {"gxx",
     R"sh(printf '#include <cstdio>\n#include <thread>\nint main() { std::jthread([] { std::puts("ran"); }); }' | g++ -std=c++20 -x c++ -; ./a.out)sh",
     "ran"},
    {"git",
     R"sh(git init -q -b main; echo a >a; git add a; git -c user.name=A -c user.email=a@example.com commit -qm first
       git gc -q; git clone -q . copy; git -C copy log --format='%s %T')sh",
     "first"},
    {"java",
     R"sh(echo 'class A { public static void main(String[] a) throws Exception { javax.net.ssl.SSLContext.getDefault();
         System.out.println(java.net.InetAddress.getByName("localhost") + " " + Runtime.getRuntime().availableProcessors()); } }' >A.java
       javac A.java; jar cfe a.jar A A.class; java -jar a.jar)sh",
     "localhost/127.0.0.1"},
    {"maven",
     R"sh(echo '<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>a</artifactId><version>1</version></project>' >pom.xml
       mvn -B -o -Dmaven.repo.local=repository validate | grep BUILD)sh",
     "BUILD SUCCESS"},
    {"node",
     R"sh(node -e 'const s = require("http").createServer((q, r) => r.end("served " + require("os").cpus().length))
       s.listen(0, "127.0.0.1", () => fetch("http://127.0.0.1:" + s.address().port).then(r => r.text()).then(t => { console.log(t); process.exit() }))')sh",
     "served"},
    {"chromium", R"sh(echo '<script>document.write(6 * 7)</script>' >a.html
       chromium --headless --no-sandbox --user-data-dir=profile --dump-dom "file://$PWD/a.html")sh",
     "<body>42"},
    {"man", R"sh(printf '.TH A 1\n.SH NAME\na \\- one page\n' >a.1; MANWIDTH=80 man -l a.1)sh", "one page"},
    {"tmux",
     R"sh(tmux -S socket new-session -d 'echo inside; tmux wait-for -S shown; cat'; tmux -S socket wait-for shown
       until tmux -S socket capture-pane -p | grep inside; do sleep 0.05; done; tmux -S socket kill-server)sh",
     "inside"},
    {"postgresql",
     R"sh(PATH=$(echo /usr/lib/postgresql/*/bin | cut -d' ' -f1):$PATH; initdb -N -U a data >/dev/null
       pg_ctl -D data -l log -o "-h 127.0.0.1 -k $PWD" -w start >/dev/null; psql -h localhost -U a postgres -Atc 'select 6 * 7'
       pg_ctl -D data -m immediate stop >/dev/null)sh",
     "42"},
    {"sqlite",
     "sqlite3 a.db 'pragma journal_mode = wal; create table a (b); insert into a values (42); select * from "
     "a'",
     "42"},
    {"openssl",
     R"sh(openssl req -x509 -newkey ed25519 -nodes -keyout key -out cert -subj /CN=a; openssl verify -CAfile cert cert)sh",
     "cert: OK"},
    {"perl",
     R"sh(perl -MFile::Temp=tempfile -e 'tempfile(UNLINK => 1); print scalar getservbyname("https", "tcp")')sh",
     "443"},
    {"jq", R"sh(echo '{"a": [1, 2]}' | jq '.a | add')sh", "3"},
    {"tar", "mkdir a; echo kept >a/b; tar caf a.tar.xz a; rm -r a; tar xaf a.tar.xz; cat a/b", "kept"},
    {"fontconfig", "fc-match sans", ".ttf"},
    {"lscpu", R"sh(lscpu | grep -E '^(Architecture|CPU\(s\)):' | xargs; nproc)sh", "CPU(s)"},
    {"zsh", "zsh -c 'autoload -U colors; colors; print -l {1..3}'", "3"},
    {"fish", "fish -c 'math 6 x 7'", "42"},
    {"file", "file -bL --mime-type /bin/sh", "application/x-"},
};

class RealTool : public testing::TestWithParam<Tool> {};

TEST_P(RealTool, WorksAsOnTheHost) {
  SKIP_UNLESS_ROOT();
  const std::string script = std::string("set -eo pipefail; mkdir work; cd work\n") + GetParam().script;
  const TemporaryDirectory home;
  fs::permissions(home.path(), fs::perms::all);
  const NetworkNamespace offline;
  const CommandResult on_host =
      run_command({.argv = offline.enter({"setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups",
                                          "bash", "-c", script}),
                   .environment = {{"PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
                                   {"HOME", home.path()},
                                   {"LANG", "C.UTF-8"},
                                   {"SHELL", "/bin/bash"}},
                   .directory = home.path()},
                  Clock::now() + 2 * kPatience);
  ASSERT_EQ(on_host.status, 0) << on_host.out << on_host.err;
  ASSERT_THAT(on_host.out, testing::HasSubstr(GetParam().says));

  Instance instance;
  instance.add_worker({.has_config_file = false});
  const CommandResult inside = instance.trimus({"run", "--", "bash", "-c", script});
  EXPECT_EQ(inside.status, 0) << inside.err;
  EXPECT_EQ(inside.out, on_host.out) << inside.err;
}

INSTANTIATE_TEST_SUITE_P(, RealTool, testing::ValuesIn(kTools), testing::PrintToStringParamName());

}  // namespace
}  // namespace trimus::test
