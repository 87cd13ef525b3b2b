#!/usr/bin/env -S python3 -I -S
"""The smallest coding CLI: it runs the commands that the model gives, until it gives none."""

import http.client
import json
import os
import subprocess
import sys

outputs = [sys.stdin.read()]
while True:
    connection = http.client.HTTPConnection(os.environ["MODEL_URL"].removeprefix("http://"))
    messages = [outputs[0], *({"type": "tool_result", "content": text} for text in outputs[1:])]
    body = json.dumps({"model": "toy", "messages": messages})
    connection.request("POST", "/v1/messages", body, {"x-api-key": os.environ["MODEL_KEY"]})
    answer = connection.getresponse()
    if answer.status != 200:
        sys.exit(subprocess.call(["sh", "-c", os.environ.get("WHEN_REFUSED", "exit 1")]))
    calls = [line[6:] for line in answer if b"partial_json" in line]
    if not calls:
        break
    command = json.loads(json.loads(calls[0])["delta"]["partial_json"])["command"]
    outputs.append(subprocess.getoutput(command))
