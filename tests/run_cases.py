"""Runs each GoogleTest case of a build in a process of its own. tests/run.sh builds, then calls this."""

import argparse
import contextlib
import fnmatch
import json
import os
import re
import select
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

SHOWN_OUTPUT_BYTES = 32 * 1024
# These test the store and what rests on it, so their cases run on SQLite and again on PostgreSQL.
STORE_PROGRAMS = (
    "(api|coordinator|monitoring|offhost|operations|property|scheduler|serving|"
    "sign-in|storage-e2e|task-files)-tests"
)
POSTGRES_VARIABLE = "TRIMUS_TEST_POSTGRES"


@dataclass(frozen=True)
class Case:
    program: Path
    name: str
    on_postgres: bool = False

    def __str__(self):
        return f"{self.program.name}{'@postgres' if self.on_postgres else ''}/{self.name}"

    def must_run_alone(self):
        return self.name.partition(".")[0].endswith("Serial")


@dataclass(frozen=True)
class Result:
    subject: str
    verdict: str
    reason: str = ""
    output: str = ""


class SanitizerLog:
    """Where the programs of a sanitized build copy their reports (support/sanitizer_hooks.cpp)."""

    def __init__(self, path):
        self.file = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW)
        # Some tests run their programs as another user.
        os.fchmod(self.file, 0o622)

    @classmethod
    def of(cls, build):
        """None, if the build has no sanitizer."""
        cache = dict(
            re.findall(r"^(TRIMUS_\w+):\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.MULTILINE)
        )
        return cls(cache["TRIMUS_SANITIZER_LOG"]) if cache.get("TRIMUS_SANITIZE") else None

    def end(self):
        return os.fstat(self.file).st_size

    def since(self, offset):
        return os.pread(self.file, SHOWN_OUTPUT_BYTES, offset).decode(errors="backslashreplace")


class Runner:
    """Runs test programs under a time limit. Any thread may call it."""

    def __init__(self, time_limit, sanitizer_log=None):
        self.time_limit = time_limit
        self.sanitizer_log = sanitizer_log
        self.stopped = os.eventfd(0)
        self.postgres_sockets = None

    def stop(self):
        os.eventfd_write(self.stopped, 1)

    def execute(self, argv, on_postgres=False):
        """Returns what went wrong, if anything, and the end of the output."""
        # GTEST_FILTER, sharding and the like would silently leave cases out.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GTEST_")}
        environment.pop(POSTGRES_VARIABLE, None)
        if on_postgres:
            environment[POSTGRES_VARIABLE] = self.postgres_sockets
        log_start = self.sanitizer_log.end() if self.sanitizer_log else 0
        # A file, because a process that the test left behind would hold a pipe open.
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
            ended = os.pidfd_open(process.pid)
            in_time = ended in select.select([ended, self.stopped], [], [], self.time_limit)[0]
            os.close(ended)
            # Before it is reaped, so that the number cannot belong to anything else.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            status = process.wait()
            output.seek(max(0, output.seek(0, os.SEEK_END) - SHOWN_OUTPUT_BYTES))
            text = output.read().decode(errors="backslashreplace")
        if self.sanitizer_log and (reports := self.sanitizer_log.since(log_start)):
            return "a sanitizer reported, in this case or one beside it", f"{text}--- sanitizers\n{reports}"
        if not in_time:
            return f"still running after {self.time_limit} s", text
        if status < 0:
            return f"crashed: {signal.strsignal(-status)}", text
        return (f"exit status {status}" if status else None), text

    def list_cases(self, program):
        """Returns the program's cases, and a failure if it cannot name any."""
        if not os.access(program, os.X_OK):
            return [], Result(program.name, "failed", "the program is missing")
        with tempfile.NamedTemporaryFile(suffix=".json") as report:
            fault, output = self.execute(
                [program, "--gtest_list_tests", f"--gtest_output=json:{report.name}"]
            )
            listing = "" if fault else Path(report.name).read_text(errors="replace")
        suites = json.loads(listing or "{}").get("testsuites", [])
        cases = [Case(program, f"{s['name']}.{test['name']}") for s in suites for test in s["testsuite"]]
        return cases, None if cases else Result(program.name, "failed", fault or "it has no cases", output)

    def run(self, case):
        with tempfile.NamedTemporaryFile(suffix=".xml") as report:
            argv = [case.program, f"--gtest_filter={case.name}", f"--gtest_output=xml:{report.name}"]
            fault, output = self.execute(argv, case.on_postgres)
            xml = Path(report.name).read_text(errors="replace")
        if fault:
            return Result(str(case), "failed", fault, output)
        record = ElementTree.fromstring(xml).find(".//testcase") if xml else None
        if record is None:
            return Result(str(case), "failed", "it exited without reporting a result", output)
        if record.get("result") == "completed":
            return Result(str(case), "passed")
        skip = record.find("skipped")
        # The first line of the message is the place in the source.
        reason = "disabled" if skip is None else skip.get("message", "").partition("\n")[2].strip()
        return Result(str(case), "skipped", reason or "no reason given")


def test_programs(build):
    """What the build defines now. The directory may also hold programs whose sources are gone."""
    targets = subprocess.check_output(["ninja", "-C", build, "-t", "targets", "all"], text=True)
    return [build / path for path in sorted(re.findall(r"^(tests/bin/[^/:]+):", targets, re.MULTILINE))]


@contextlib.contextmanager
def throw_away_postgres(build):
    """Gives the directory of its socket. It ends when its stdin does, so also if this process is killed."""
    with subprocess.Popen(
        [build / "tests/throw-away-postgres"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as server:
        yield server.stdout.readline().strip() or sys.exit("cannot start PostgreSQL")


def run_all(runner, cases, jobs):
    """Yields each result as it comes."""
    for alone in (False, True):
        pool = ThreadPoolExecutor(1 if alone else jobs)
        try:
            futures = [pool.submit(runner.run, case) for case in cases if case.must_run_alone() == alone]
            for future in as_completed(futures):
                yield future.result()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def summarise(results, no_skips):
    """Prints the closing lines, and returns the exit status."""
    counts = Counter()
    for result in sorted(results, key=lambda result: (result.verdict == "failed", result.subject)):
        verdict, reason = result.verdict, result.reason
        if verdict == "skipped" and no_skips:
            verdict, reason = "failed", f"skipped, under --no-skips: {reason}"
        if verdict != "passed":
            print(f"{verdict.upper()} {result.subject}: {reason}")
        counts[verdict] += 1
    if not results:
        print("no test matches")
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] or not results else 0


def main():
    sys.stdout.reconfigure(line_buffering=True)  # A failure shows at once, also in a file.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build directory, such as build/release")
    parser.add_argument("filter", nargs="?", default="", help="text in PROGRAM/Suite.Case; * is a wildcard")
    parser.add_argument("--no-skips", action="store_true", help="count a skipped case as failed")
    # Cases spend about a third of their time waiting.
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)) * 3 // 2, 8))
    parser.add_argument("--time-limit", type=int, default=300, help="seconds for each case")
    parser.add_argument("--postgres", default=STORE_PROGRAMS, help="a regex of the programs to repeat there")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    runner = Runner(arguments.time_limit, SanitizerLog.of(arguments.build))
    results = []

    def record(result):
        results.append(result)
        if result.verdict == "failed":
            print(f"\n---- {result.subject}: {result.reason}\n{result.output}")

    cases = []
    for program in test_programs(arguments.build.resolve()):
        listed, failure = runner.list_cases(program)
        if re.fullmatch(arguments.postgres, program.name):
            listed += [Case(program, case.name, True) for case in listed if "Sqlite" not in case.name]
        cases += [c for c in listed if fnmatch.fnmatchcase(str(c).lower(), f"*{arguments.filter.lower()}*")]
        if failure:
            record(failure)

    print(f"Running {len(cases)} cases, {arguments.jobs} at a time")
    with contextlib.ExitStack() as stack:
        if any(case.on_postgres for case in cases):
            runner.postgres_sockets = stack.enter_context(throw_away_postgres(arguments.build))
        stack.callback(runner.stop)
        try:
            for done, result in enumerate(run_all(runner, cases, arguments.jobs), 1):
                record(result)
                if done % 50 == 0:
                    print(f"  {done} of {len(cases)}")
        except KeyboardInterrupt:
            results.append(Result("the run", "failed", "interrupted"))
    return summarise(results, arguments.no_skips)


if __name__ == "__main__":
    sys.exit(main())
