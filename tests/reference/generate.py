"""Writes docs/reference from the built programs' commands and settings, and from docs/openapi.yaml.

build/schemathesis/bin/python tests/reference/generate.py [--check]
"""

import argparse
import json
import pathlib
import re
import subprocess
import sys

import yaml

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ["trimus", "trimus-coordinator", "trimus-worker"]
SETTINGS_FILES = {"trimus-coordinator": "coordinator.toml", "trimus-worker": "worker.toml"}
NOTICE = "Made by tests/reference/generate.py. Change its sources, and run it again."
SETTINGS_RULES = (
    "A flag wins over a variable, and a variable over the file. An unknown key is an error. "
    'A time is seconds or text such as "10m", and a size is bytes or text such as "512m". '
    "A key `a.b` is `b` in the section `[a]`. A setting with no default is unset or empty."
)


def code(text):
    return f"`{text}`" if text else ""


def table(head, rows):
    def line(cells):
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join(map(line, [head, ["---"] * len(head), *rows])) if rows else ""


def page(title, *blocks):
    return (
        "\n\n".join(block.strip() for block in [f"<!-- {NOTICE} -->", f"# {title}", *blocks] if block) + "\n"
    )


def walk(command, parents=()):
    """Each command that does something, with its full name."""
    words = (*parents, command["name"])
    if not command["commands"]:
        yield " ".join(words), command
    for child in command["commands"]:
        yield from walk(child, words)


def spelling(option):
    is_flag = option["names"].startswith("-")
    text = option["names"].replace(",", ", ") + (f" {option['value']}" if is_flag else "")
    return text.strip() + ("..." if option["repeats"] else "")


def usage(name, command):
    optional_flags = [o for o in command["options"] if o["names"].startswith("-") and not o["required"]]
    others = [o for o in command["options"] if o not in optional_flags]
    words = [spelling(o) if o["required"] else f"[{spelling(o)}]" for o in others]
    return " ".join([name, *(["[OPTIONS]"] if optional_flags else []), *words])


def commands_page(program):
    blocks = [program["help"], "Every command takes `--help`. An option that ends in `...` may be repeated."]
    for name, command in walk(program):
        remarks, _, example = command["footer"].partition("Example:\n")
        blocks += [
            f"## {name}",
            command["help"],
            f"```\n{usage(name, command)}\n```",
            table(["Argument", "Meaning"], [[code(spelling(o)), o["help"]] for o in command["options"]]),
            remarks,
            example and "Example:\n\n```sh\n" + re.sub(r"(?m)^  ", "", example) + "\n```",
        ]
    return page(program["name"], *blocks)


def relink(text):
    """A setting's help names a page by its file name alone. All but one of those pages are in topics/."""
    return text.replace("](", "](topics/").replace("topics/adapter-isolation.md", "../adapter-isolation.md")


def settings_page(program):
    rows = [
        [code(key), " ".join(filter(None, map(code, (flag, variable)))), default, relink(text)]
        for key, flag, variable, default, text in program["settings"]
    ]
    return page(
        f"Settings of {program['name']}",
        f"The file is `{SETTINGS_FILES[program['name']]}`. {SETTINGS_RULES}",
        table(["Key", "Flag, variable", "Default", "Meaning"], rows),
    )


def roff(text):
    """Text with Markdown's links, as lines that roff takes for text."""
    text = re.sub(r"\[([^]]*)\]\(([^#)]*)[^)]*\)", r"\1 (\2)", text.strip("\n"))
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("`", r"\(ga")
    text = re.sub(r"[^\0-\x7f]", lambda match: rf"\[u{ord(match[0]):04X}]", text)
    return re.sub(r"(?m)^\.", r"\\&.", text)


def man_page(program):
    def entry(term, text):
        return [".TP", rf"\fB{roff(term)}\fR", roff(text)]

    title = program["name"]
    lines = [rf".\" {NOTICE}", f'.TH {title.upper()} 1 "" Trimus', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{roff(title)} \- {roff(program['help'])}"]
    lines += [".SH SYNOPSIS", rf"\fB{roff(title)}\fR COMMAND [OPTIONS]", ".SH COMMANDS"]
    for name, command in walk(program):
        remarks, _, example = command["footer"].partition("Example:\n")
        lines += [f'.SS "{roff(usage(name, command))}"', roff(command["help"])]
        for option in command["options"]:
            lines += entry(spelling(option), option["help"])
        lines += [".PP", roff(remarks)] if remarks else []
        lines += [".PP", "Example:", ".EX", roff(example), ".EE"] if example else []
    if title in SETTINGS_FILES:
        lines += [".SH SETTINGS", roff(f"The file is {SETTINGS_FILES[title]}. {SETTINGS_RULES}")]
        for *names, default, text in program["settings"]:
            lines += entry(", ".join(filter(None, names)), text + (default and f". Default: {default}"))
    others = ", ".join(f"{other}(1)" for other in PROGRAMS if other != title)
    lines += [".SH SEE ALSO", roff(f"{others}, and the manual in share/doc/{title}/docs")]
    return "\n".join(lines) + "\n"


def type_of(schema):
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(type_of, choices))
    if "enum" in schema:
        return ", ".join(code("null" if value is None else str(value)) for value in schema["enum"])
    kinds = schema.get("type", "any")
    kinds = [kinds] if isinstance(kinds, str) else kinds
    return " or ".join(f"array of {type_of(schema.get('items', {}))}" if k == "array" else k for k in kinds)


def field_row(name, schema, required, description):
    facts = [f"{key} {json.dumps(schema[key])}" for key in ("minimum", "maximum", "default") if key in schema]
    return [
        code(name),
        ", ".join([type_of(schema), *facts, *(["required"] if required else [])]),
        description,
    ]


def body_of(message):
    content = message.get("content", {}).items()
    return " or ".join(type_of(body["schema"]) if "json" in kind else "bytes" for kind, body in content)


def route_blocks(document, path, method):
    def resolve(node):
        return (
            document["components"]["parameters"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        )

    item = document["paths"][path]
    route = item[method]
    query = [
        p
        for p in map(resolve, item.get("parameters", []) + route.get("parameters", []))
        if p["in"] == "query"
    ]
    facts = [f"- Access: `{route['x-access']}`"]
    facts += [f"- Body: {body_of(route['requestBody'])}"] if "requestBody" in route else []
    for status, reply in route["responses"].items():
        if "$ref" not in reply:
            facts.append(f"- {status}: {body_of(reply)}. {' '.join(reply['description'].split())}")
    rows = [field_row(p["name"], p["schema"], p.get("required"), p.get("description", "")) for p in query]
    return [
        f"### `{method.upper()} {path}`",
        f"{route['summary']}. {route.get('description', '')}",
        "\n".join(facts),
        table(["Query", "Type", "Meaning"], rows),
    ]


def schema_blocks(name, schema):
    parts = schema.get("allOf", [schema])
    rows = [
        field_row(key, field, key in part.get("required", []), field.get("description", ""))
        for part in parts
        for key, field in part.get("properties", {}).items()
    ]
    bases = " and ".join(type_of(part) for part in parts if "$ref" in part)
    kind = f"It has the fields of {bases}." if bases else "" if rows else f"Type: {type_of(schema)}."
    return [
        f"### {name}",
        f"{schema.get('description', '')} {kind}".strip(),
        table(["Field", "Type", "Meaning"], rows),
    ]


def api_page(document):
    blocks = [
        "Every route under `/v1`, from [openapi.yaml](../openapi.yaml). [HTTP API](topics/api.md) explains\n"
        "the conventions and the roles. *Access* is a token's least role, or another kind of credential.",
        "## Errors",
        document["components"]["responses"]["Refusal"]["description"],
    ]
    for tag in document["tags"]:
        blocks += [f"## {tag['name']} routes", tag["description"]]
        for path, item in document["paths"].items():
            for method in item:
                if method != "parameters" and tag["name"] in item[method]["tags"]:
                    blocks += route_blocks(document, path, method)
    blocks.append("## Objects")
    for name, schema in document["components"]["schemas"].items():
        blocks += schema_blocks(name, schema)
    return page("API routes", *blocks)


def index_page(generated):
    def entry(path):
        return f"- [{path.read_text().splitlines()[0].removeprefix('# ')}](topics/{path.name})"

    topics = sorted(map(entry, (ROOT / "docs/reference/topics").glob("*.md")))
    return page(
        "Reference",
        "## Generated from the source",
        "\n".join(generated),
        "## Topics",
        "\n".join(["- [Adapters and their isolation](../adapter-isolation.md)", *topics]),
    )


def pages(programs):
    """The text of each page, by its path in the reference."""
    found = {"api.md": api_page(yaml.safe_load((ROOT / "docs/openapi.yaml").read_bytes()))}
    index = []
    for name in PROGRAMS:
        program = json.loads(subprocess.check_output([programs / name, "__describe"]))
        found[f"{name}.md"] = commands_page(program)
        found[f"man/{name}.1"] = man_page(program)
        index.append(f"- [The commands of `{name}`]({name}.md), also as `man {name}`")
        if name in SETTINGS_FILES:
            file = name.removeprefix("trimus-") + "-settings.md"
            found[file] = settings_page(program)
            index.append(f"- [Its settings, and `{SETTINGS_FILES[name]}`]({file})")
    return found | {"README.md": index_page([*index, "- [API routes](api.md)"])}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--check", action="store_true", help="write nothing, and list the stale pages")
    parser.add_argument("--programs", type=pathlib.Path, default=ROOT / "build/release/bin")
    parser.add_argument("--output", type=pathlib.Path, default=ROOT / "docs/reference")
    arguments = parser.parse_args()
    stale = False
    for name, text in pages(arguments.programs).items():
        file = arguments.output / name
        if file.exists() and file.read_bytes() == text.encode():
            continue
        stale = True
        print(name)
        if not arguments.check:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
    return int(stale and arguments.check)


if __name__ == "__main__":
    sys.exit(main())
