"""Reads the commands of a Markdown page, and what the page promises of them.

An `sh` block is typed into the reader's terminal. Each of its commands must succeed, unless its line ends in
`# exits with N`. A `text` block holds lines that the `sh` block before it prints, in that order. In those
lines `…` stands for any text, and an id, a time or an age for any other.

A comment on the line above an `sh` block changes that:

    <!-- own terminal -->    It keeps running, and the page goes on once it has printed its `text` block.
    <!-- not run: WHY -->    It is left out, and must be listed in follow.py.
"""

import re
from dataclasses import dataclass, field

FENCE = re.compile(r"(?:^<!-- ([^\n]*) -->\n)?^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
VARYING = re.compile(r"\b[0-9a-f]{8,}\b|\b\d{4}-\d\d-\d\dT[\d:.]+Z|\b\d+[sm] ago\b")


@dataclass
class Block:
    place: str
    commands: str
    marker: str
    promised: list[str] = field(default_factory=list)

    @property
    def keeps_running(self):
        return self.marker == "own terminal"

    @property
    def is_left_out(self):
        return self.marker.startswith("not run: ")

    @property
    def failing_codes(self):
        return re.findall(r"# exits with (\d+)$", self.commands, re.MULTILINE)

    def broken_promise(self, output):
        """The first promised line that the output lacks, or None."""
        printed = map(plain, output.splitlines())
        for line in self.promised:
            pattern = ".*".join(map(re.escape, plain(line).split("…")))
            if not any(re.fullmatch(pattern, candidate) for candidate in printed):
                return line
        return None


def plain(line):
    """A table's columns are as wide as what varies in them, so spacing does not count either."""
    return " ".join(VARYING.sub("*", line).split())


def read_blocks(path):
    text = path.read_text()
    blocks = []
    for fence in FENCE.finditer(text):
        marker, language, body = fence.groups(default="")
        place = "{}:{}".format(path.name, text.count("\n", 0, fence.start(2)) + 1)
        if language == "sh":
            block = Block(place, body, marker)
            if marker and not (block.keeps_running or block.is_left_out):
                raise SystemExit(f"{place}: unknown marker: {marker}")
            blocks.append(block)
        elif language == "text" and blocks and not blocks[-1].is_left_out:
            blocks[-1].promised += [line for line in body.splitlines() if line.strip()]
        else:
            raise SystemExit(f"{place}: nothing would check this block")
    return blocks
