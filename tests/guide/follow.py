"""Does what pages of the docs say, as a new reader would: follow.py PROGRAMS PAGE...

It prints all that was typed and seen on stdout, and each difference from the page on stderr.
"""

import itertools
import os
import sys
from pathlib import Path

from page import read_blocks
from world import NOBODY, PROGRAMS, ROOT, SOURCE, World, wait_until

FIRST_CHAPTER = SOURCE / "docs/guide/1-first-task.md"

# The blocks that cannot run here, by their first words. tests/install covers the packages and the units.
LEFT_OUT = {
    "README.md": ["./install/quickstart.sh"],
    "1-first-task.md": ["./install/quickstart.sh"],
    "3-fleet.md": ["cpack", "sudo apt install", "scp"],
}

# The one thing that a reader is asked to type.
API_KEY = "sk-ant-api03-dummy-key-of-the-guide"

# What the model answers to each prompt of the pages.
MODEL = {
    "Fix the failing test": [
        {"command": "sed -i 's/a - b/a + b/' calc.py && python3 -m unittest"},
        {"text": "add() subtracted its arguments. I fixed it, and the test passes."},
    ],
    "Now add a test for negative numbers": [
        {
            "command": "printf '\\n    def test_negative(self):\\n"
            "        self.assertEqual(add(-2, -3), -5)\\n' >> test_calc.py"
        },
        {"text": "I added test_negative."},
    ],
    "Add type hints": [{"command": "cat calc.py"}],
    "Add a docstring": [
        {"command": """sed -i '1a\\    "Return the sum of a and b."' calc.py"""},
        {"text": "I added the docstring."},
    ],
    "Write hello.py": [{"command": """echo 'print("hello")' > hello.py"""}, {"text": "I wrote hello.py."}],
}


class Reader:
    def __init__(self, world):
        self.world = world
        self.terminal = None
        self.numbers = itertools.count()
        (ROOT / "typed").write_text(API_KEY + "\n")

    def new_file(self, content=""):
        path = ROOT / f"terminal-{next(self.numbers)}"
        path.write_text(content)
        os.chown(path, NOBODY, NOBODY)
        return path

    def start(self, block):
        """Leaves the block running in a terminal of its own. Returns what it has printed."""
        screen = self.new_file()
        with screen.open("w") as out:
            terminal = self.world.open_terminal(stdout=out, stderr=out)
        terminal.stdin.write(block.commands)
        terminal.stdin.close()
        wait_until(lambda: not block.broken_promise(screen.read_text()) or terminal.poll() is not None)
        return screen.read_text()

    def type(self, block):
        """Returns what the block printed, and the exit code of each command that failed."""
        self.terminal = self.terminal or self.world.open_terminal()
        screen, codes = self.new_file(), self.new_file()
        script = self.new_file(f"trap 'echo $? >>{codes}' ERR\n{block.commands}trap - ERR\n")
        self.terminal.stdin.write(f"source {script} <{ROOT}/typed >{screen} 2>&1; : >{script}\n")
        if not wait_until(lambda: not script.read_text()):
            raise SystemExit(f"{block.place}: it has not ended, and has printed:\n{screen.read_text()}")
        return screen.read_text(), codes.read_text().split()

    def follow(self, block):
        """Yields each way in which the block does not do what its page says."""
        for prompt, replies in MODEL.items():
            if prompt in block.commands:
                self.world.script_model(replies)
        output, codes = (self.start(block), []) if block.keeps_running else self.type(block)
        print(f"--- {block.place}\n{block.commands}---\n{output}", flush=True)
        if codes != block.failing_codes:
            yield f"{block.place}: commands failed with {codes}, and the page says {block.failing_codes}"
        if line := block.broken_promise(output):
            yield f"{block.place}: it did not print: {line}"


def blocks_to_run(page):
    blocks = read_blocks(page)
    marked = [block.commands for block in blocks if block.is_left_out]
    listed = LEFT_OUT.get(page.name, [])
    if len(marked) != len(listed) or not all(map(str.startswith, marked, listed)):
        raise SystemExit(f"{page.name} marks {marked} as not run, but follow.py lists {listed}")
    if len(marked) == len(blocks):
        raise SystemExit(f"{page.name} has no commands to run")
    return [block for block in blocks if not block.is_left_out]


def main():
    programs, *pages = (Path(argument).resolve() for argument in sys.argv[1:])
    blocks = [block for page in pages for block in blocks_to_run(page)]
    world = World(programs)
    if pages[0].parent == FIRST_CHAPTER.parent and pages[0] != FIRST_CHAPTER:
        # All that a later chapter takes from the first is a running `trimus dev`, and the programs on PATH.
        blocks.insert(0, next(block for block in read_blocks(FIRST_CHAPTER) if block.keeps_running))
    if pages != [SOURCE / "README.md"] and pages != [FIRST_CHAPTER]:
        world.environment["PATH"] += f":{PROGRAMS}"
    reader = Reader(world)
    faults = [fault for block in blocks for fault in reader.follow(block)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
