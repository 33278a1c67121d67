"""Lends Playwright to browser.cpp: a JSON request on each line of stdin, and its reply on descriptor 3.

A request names a tab, and gives a chain of [name, arguments, keywords] to apply to it.
"""

import json
import os
import re
import sys
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Error, expect, sync_playwright

# Playwright turns background networking off. With these, nothing but loopback can be named either.
LOOPBACK_ONLY = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Tab:
    """A page, and all that went wrong on it."""

    def __init__(self, page):
        self.page = page
        self.problems = []
        page.on("console", self.note_message)
        page.on("pageerror", lambda error: self.problems.append(f"uncaught: {error.stack or error}"))
        page.on("dialog", self.note_dialog)
        page.on("request", self.note_request)

    def note_message(self, message):
        if message.type == "error":
            self.problems.append(f"{message.text} ({message.location['url']})")

    def note_dialog(self, dialog):
        self.problems.append(f"a script opened a dialog: {dialog.message}")
        dialog.dismiss()

    def note_request(self, request):
        url = urlsplit(request.url)
        if url.scheme not in ("blob", "data") and url.hostname != "127.0.0.1":
            self.problems.append(f"a request for {request.url}")

    def take_problems(self):
        self.page.evaluate("0")  # Events are delivered only during a call.
        taken, self.problems = self.problems, []
        return taken


def download(locator):
    with locator.page.expect_download() as started:
        locator.click()
    content = Path(started.value.path()).read_bytes()
    return {"name": started.value.suggested_filename, "content": content.decode(errors="replace")}


# Steps that are not methods.
FUNCTIONS = {"expect": expect, "download": download}


def decode(value):
    return re.compile(value["pattern"]) if value.keys() == {"pattern"} else value


def apply(target, steps):
    for name, arguments, keywords in steps:
        if name in FUNCTIONS:
            target = FUNCTIONS[name](target)
        else:
            member = getattr(target, name)
            target = member(*arguments, **keywords) if callable(member) else member
    return target


def serve(browser, patience_ms, replies):
    tabs = []
    for line in sys.stdin:
        request = json.loads(line, object_hook=decode)
        if "open" in request:
            beside = request["beside"]
            context = browser.new_context(**request["open"]) if beside is None else tabs[beside].page.context
            context.set_default_timeout(patience_ms)
            tabs.append(Tab(context.new_page()))
            reply = {"value": len(tabs) - 1}
        else:
            tab = tabs[request["tab"]]
            try:
                reply = {"value": apply(tab, request["steps"])}
            except (AssertionError, Error) as error:
                seen = tab.page.locator("body").aria_snapshot()[:6000]
                reply = {"error": f"{str(error)[:1500]}\n{tab.page.url} has:\n{seen}\n{tab.problems}"}
        print(json.dumps(reply, default=lambda _: None), file=replies, flush=True)


def main():
    program, patience_ms = sys.argv[1], int(sys.argv[2]) * 1000
    os.set_inheritable(3, False)
    expect.set_options(timeout=patience_ms)
    with sync_playwright() as playwright, open(3, "w") as replies:
        browser = playwright.chromium.launch(executable_path=program, args=[*LOOPBACK_ONLY, "--disable-gpu"])
        serve(browser, patience_ms, replies)
        browser.close()


if __name__ == "__main__":
    main()
