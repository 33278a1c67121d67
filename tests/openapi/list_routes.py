"""Reads an OpenAPI description on stdin, and prints each route as drift_test.cpp words it."""

import sys

from description import Description

description = Description(sys.stdin.read())
for operation in description.operations.values():
    keys = "&".join(sorted(operation.parameters["query"]))
    # To the route table, a session is its token.
    schemes = {scheme.replace("session", "token") for choice in operation.security for scheme in choice}
    access = " by ".join([operation.access, *sorted(schemes)])
    print(f"{operation.method} {operation.path}?{keys} {access}")
