"""A Python child's side of the exchange that bench/child.ts describes."""

import json
import sys
import traceback
from typing import Any

Message = dict[str, Any]

REPLY_MARK = "@reply "


def serve(server: object) -> None:
    """Answers each request with the method of that name, until the parent closes the input."""
    for line in sys.stdin:
        message = json.loads(line)
        try:
            reply = {"result": getattr(server, message["method"])(message["request"])}
        except Exception as error:  # The other contenders are still worth timing.
            traceback.print_exc()
            reply = {"failure": f"{type(error).__name__}: {error}"}
        print(REPLY_MARK + json.dumps(reply), flush=True)
