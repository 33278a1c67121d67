"""A seeded schemathesis run: no request may get a 5xx, or a reply outside the strict description.

Sent as they are, generated requests would name no real object, and be refused at their first bad field. So
each is also taken apart, and its values are put one at a time into a request that would succeed.
"""

import collections
import random
import sys
from dataclasses import dataclass
from urllib.parse import quote, unquote

import hypothesis
import pytest
import schemathesis
from client import PATIENCE, Client
from description import JSON
from good_requests import good_requests
from scene import Scene
from schemathesis import checks
from schemathesis.errors import FailureGroup

SEED = 7
EXAMPLES = 2  # Raise it for a longer search.
SHARE_OF_GENERATED_PATHS = 0.3
VALUES_OF_EACH_EXAMPLE = 3
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
# No schema can generate this: it is not UTF-8.
NOT_TEXT = b"\xff\x00"


@dataclass
class Whole:
    """Replaces a part of the good request, where a plain object would be merged into it."""

    value: object


def generate(operation, examples):
    cases = []
    for mode in schemathesis.GenerationMode:

        @hypothesis.seed(SEED)
        @hypothesis.settings(
            max_examples=examples,
            phases=[hypothesis.Phase.generate],
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(operation.as_strategy(mode))
        def collect(case):
            cases.append(case)

        collect()
    return cases


def parts_of(case):
    parts = {"path_parameters": case.path_parameters or {}, "query": case.query or {}}
    return parts | ({"body": case.body} if case.media_type else {})


def single_values(generated, good):
    """Splits what was generated into trees of one value each, as deep as the good request goes."""
    for key, value in generated.items():
        if isinstance(value, dict) and isinstance(good.get(key), dict):
            yield from ({key: inner} for inner in single_values(value, good[key]))
        else:
            yield {key: value}


def overlay(good, change):
    if isinstance(change, Whole):
        return change.value
    if not isinstance(good, dict) or not isinstance(change, dict):
        return change
    return good | {key: overlay(good.get(key), value) for key, value in change.items()}


class Fuzzer:
    def __init__(self):
        self.api = Client()
        self.good_requests = good_requests(Scene(self.api))
        self.own_token = self.api("whoami")["token"]["id"]
        self.schema = schemathesis.openapi.from_dict(self.api.description.strict)
        self.random = random.Random(SEED)
        self.statuses = collections.defaultdict(collections.Counter)
        self.faults = {}

    def kept_at_home(self, value, key=None):
        """Makes every URL that could be dialled one of the coordinator's own."""
        if isinstance(value, dict):
            return {name: self.kept_at_home(inner, name) for name, inner in value.items()}
        if key in ("url", "endpoint_url", "git") and isinstance(value, str) and value != self.api.url:
            return f"{self.api.url}/{value}"
        return value

    def good_parts(self, name):
        request = self.good_requests[name]()
        path = {key: quote(value, "") for key, value in request.path.items()}
        parts = {"path_parameters": path, "query": request.query}
        return request.caller, parts | ({} if request.body is None else {"body": request.body})

    def send(self, name, caller, parts):
        """Returns whether it succeeded."""
        target = unquote(str(parts["path_parameters"].get("id", "")))
        if name == "revokeToken" and self.own_token.startswith(target.strip().lower()):
            return False  # It would lock the run out.
        operation = self.schema.find_operation_by_id(name)
        media_type = next(iter(self.api.description.operations[name].request)) if "body" in parts else None
        case = operation.Case(media_type=media_type, **self.kept_at_home(parts))
        response = case.call(self.api.url, caller, timeout=PATIENCE, verify=caller.verify, cert=caller.cert)
        self.statuses[name][response.status_code] += 1
        try:
            case.validate_response(response, checks=CHECKS)
        except FailureGroup as group:
            self.faults.setdefault(name, f"{parts}\n{group.message}")
        return response.status_code < 300

    def changes_for(self, name, good):
        operation = self.api.description.operations[name]
        in_path, in_query = operation.parameters["path"], operation.parameters["query"]
        yield {}
        yield from ({"query": {key: NOT_TEXT}} for key in in_query)
        yield from ({"path_parameters": {key: quote(NOT_TEXT)}} for key in in_path)
        # The effort goes where there is most to get wrong.
        examples = EXAMPLES * (2 if JSON in operation.request else 1 if in_query or in_path else 0)
        for case in generate(self.schema.find_operation_by_id(name), examples) if examples else []:
            generated = parts_of(case)
            if self.random.random() > SHARE_OF_GENERATED_PATHS:
                generated["path_parameters"] = {}
            if "body" in generated:
                yield generated | {"body": Whole(generated["body"])}
            values = list(single_values(generated, good))
            yield from self.random.sample(values, min(len(values), VALUES_OF_EACH_EXAMPLE))

    def fuzz(self, name):
        caller, good = self.good_parts(name)
        is_read = self.api.description.operations[name].method == "GET"
        for change in self.changes_for(name, good):
            if self.send(name, caller, overlay(good, change)) and not is_read:
                caller, good = self.good_parts(name)


def show_that_an_undescribed_field_is_a_fault(fuzzer):
    """The reply of revokePeer is that of getPeer, with one field more."""
    response = fuzzer.api.send(fuzzer.good_requests["revokePeer"]())
    case = fuzzer.schema.find_operation_by_id("getPeer").Case(path_parameters={"company": "a", "name": "b"})
    with pytest.raises(FailureGroup, match="'told' was unexpected"):
        case.validate_response(response, checks=CHECKS)


def main():
    fuzzer = Fuzzer()
    show_that_an_undescribed_field_is_a_fault(fuzzer)
    for name in fuzzer.good_requests:
        fuzzer.fuzz(name)
    # What the requests stored must still be fit to show.
    for name, operation in fuzzer.api.description.operations.items():
        if operation.method == "GET":
            caller, good = fuzzer.good_parts(name)
            most = {"query": {"limit": 1000}} if "limit" in operation.parameters["query"] else {}
            fuzzer.send(name, caller, overlay(good, most))

    print(sum(fuzzer.statuses.values(), collections.Counter()), file=sys.stderr)
    assert not fuzzer.faults, "\n\n".join(f"{name}: {fault}" for name, fault in fuzzer.faults.items())
    unreached = [name for name, statuses in fuzzer.statuses.items() if min(statuses) >= 300]
    assert not unreached, f"these never succeeded: {unreached}"
    print("no fault")


main()
