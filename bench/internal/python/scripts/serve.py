"""Calls a module's functions for the Go benchmark: one JSON request and one JSON response a line.

The arguments are the module's name and its source text.
"""

import json
import os
import sys
import traceback
import types


def serve_requests(name: str, source: str) -> None:
    # Libraries print to standard output, so the responses use a duplicate of its descriptor.
    responses = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module = sys.modules[name] = types.ModuleType(name)
    exec(compile(source, name + ".py", "exec"), vars(module))  # noqa: S102
    for line in sys.stdin:
        request = json.loads(line)
        try:
            result = getattr(module, request["function"])(**request["arguments"] or {})
            response = json.dumps({"result": result}, allow_nan=False)
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            response = json.dumps({"error": repr(error)[:300]})
        print(response, file=responses, flush=True)


if __name__ == "__main__":
    serve_requests(sys.argv[1], sys.argv[2])
