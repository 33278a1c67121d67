"""Names each relative link of Markdown pages that leads to no file, or to no heading: links.py PAGE..."""

import functools
import re
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

FENCED = re.compile(r"^ *```.*?^ *```$", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"`[^`]*`")
TARGET = re.compile(r"\]\(([^)\s]+)\)")


def prose(page):
    return FENCED.sub("", page.read_text())


@functools.cache
def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ +(.*)", prose(page), re.MULTILINE)
    names = Counter(
        re.sub(r"[^\w -]", "", TARGET.sub("", text).lower()).replace(" ", "-") for text in headings
    )
    return {*names, *(f"{name}-{repeat}" for name, count in names.items() for repeat in range(1, count))}


def broken_links(page):
    for link in TARGET.findall(CODE.sub("", prose(page))):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists():
            yield f"{page}: {link}: no such file"
        elif url.fragment and (target.suffix != ".md" or unquote(url.fragment) not in anchors(target)):
            yield f"{page}: {link}: no such heading"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in broken_links(Path(name))) or None)
