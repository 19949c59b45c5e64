"""A stdio MCP server with the one tool `find`. It notes each start in the file `$STARTS`."""

import json
import os
import sys

RESULTS = {
    "initialize": {
        "protocolVersion": "2024-11-05",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "tickets", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "find", "inputSchema": {"type": "object"}}]},
}

with open(os.environ.get("STARTS", os.devnull), "a") as starts:
    print("started", file=starts)
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
