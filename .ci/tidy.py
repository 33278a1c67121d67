"""Runs clang-tidy, except on files that have already passed with exactly the same input.

A unity build's sources are checked in the groups in which they are compiled.
The cache is outside the checkout and its keys leave out the checkout's path, so a fresh clone can use it.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trimus" / "clang-tidy"
KEPT_SECONDS = 30 * 24 * 3600
# The flags are GCC's, and so is the job of warning.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]


Entry = dict[str, str]  # Of compile_commands.json.


def sources_of(entry: Entry) -> list[Path]:
    """The project's files that one command compiles."""
    file = Path(entry["file"]).resolve()
    if file.parent.name != "Unity":
        return [file]
    return [Path(name).resolve() for name in re.findall(r'^#include "(.+)"$', file.read_text(), re.MULTILINE)]


def command_of(entry: Entry) -> list[str]:
    """Without its output, and without the precompiled headers and the tuning, which only GCC can use."""
    argv = shlex.split(entry["command"])
    for flag in {"-o", "-include"}.intersection(argv):
        del argv[argv.index(flag) : argv.index(flag) + 2]
    return [word for word in argv if not word.startswith(("-fpch", "--param=", "-fno-guess", "-fno-tree"))]


def cache_key(entry: Entry, version: bytes) -> str | None:
    """A digest of all that the verdict depends on, or None if the file does not preprocess."""
    argv = command_of(entry)
    preprocessed = subprocess.run([*argv, "-E"], cwd=entry["directory"], capture_output=True, check=False)
    if preprocessed.returncode != 0:
        return None

    parts = [version, shlex.join(TIDY + argv).encode(), preprocessed.stdout]
    # Preprocessing drops comments and macros, and the checks read both.
    included = {Path(os.fsdecode(name)) for name in re.findall(rb'\n# 1 "(/[^"]+)"', preprocessed.stdout)}
    sources = sources_of(entry)
    inputs = included | set(sources) | {directory / ".clang-tidy" for directory in sources[0].parents}
    parts += [path.read_bytes() for path in sorted(inputs) if path.is_relative_to(ROOT) and path.is_file()]

    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.replace(bytes(ROOT), b"")).digest())
    return digest.hexdigest()


def check(entry: Entry, version: bytes) -> tuple[str, str]:
    """Returns the verdict, and what to show."""
    key = cache_key(entry, version)
    if key and (CACHE / key).exists():
        (CACHE / key).touch()
        return "cached", ""
    flags = [word for word in command_of(entry)[1:] if word not in ("-c", entry["file"])]
    argv = [*TIDY, entry["file"], "--", *flags]
    result = subprocess.run(argv, cwd=entry["directory"], capture_output=True, check=False)
    if result.returncode != 0:
        return "failed", (result.stdout + result.stderr).decode(errors="replace")
    # An edit made while clang-tidy ran must not pass off the earlier text as checked.
    if key and key == cache_key(entry, version):
        (CACHE / key).touch()
    return "clean", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("build", type=Path, help="a directory with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    database = arguments.build / "compile_commands.json"
    if not database.exists():
        return f"{database} is missing. Run tests/run.sh first"
    entries = {source: entry for entry in json.loads(database.read_text()) for source in sources_of(entry)}
    version = subprocess.check_output([TIDY[0], "--version"])
    CACHE.mkdir(parents=True, exist_ok=True)

    counts = Counter()
    wanted = {}
    for source in arguments.sources:
        if entry := entries.get(source.resolve()):
            wanted[entry["file"]] = entry
        else:
            counts["failed"] += 1
            print(f"{source}: no target compiles it. List it in a CMakeLists.txt, or remove it")
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for verdict, text in pool.map(lambda entry: check(entry, version), wanted.values()):
            counts[verdict] += 1
            print(text, end="", flush=True)
    print(f"clang-tidy: {counts['clean']} clean, {counts['cached']} unchanged, {counts['failed']} failed")

    for stamp in CACHE.iterdir():
        if stamp.stat().st_mtime < time.time() - KEPT_SECONDS:
            stamp.unlink(missing_ok=True)
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
