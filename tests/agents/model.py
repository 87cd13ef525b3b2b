"""A scripted model behind all three providers' APIs. It can do one thing: run a shell command."""

import inspect
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

PROMPT, CACHED, OUTPUT = 1000, 600, 50
"""What each answer uses. The prompt includes what was cached."""
TOKENS = PROMPT + OUTPUT


@dataclass
class Run:
    command: str
    background: bool = False


@dataclass
class Refuse:
    status: int
    text: str = "No."
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        return "\n".join(_strings(self.body))

    @property
    def turn(self):
        """How many commands have run in this conversation."""
        outputs = '"type": "(?:tool_result|custom_tool_call_output)"|"functionResponse"'
        return len(re.findall(outputs, json.dumps(self.body)))

    @property
    def role(self):
        headings = {"# Repair ": "repair", "# Judge the fix loop": "judge"}
        return next((role for heading, role in headings.items() if heading in self.text), "review")


def _strings(data):
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list):
        for value in data.values() if isinstance(data, dict) else data:
            yield from _strings(value)


def by_role(**commands):
    """A script that runs one command in each role, and then ends its turn."""
    return lambda request: None if request.turn else Run(commands[request.role])


class Model:
    """`script` takes a `Request` and gives a `Run`, a `Refuse`, or None to end the turn.

    It may be async, to keep an answer back.
    """

    def __init__(self):
        self.script = lambda request: None
        self.requests = []
        self.app = web.Application(client_max_size=2**26)
        self.app.router.add_post("/{path:.*}", self._answer)

    def prompts(self, role):
        return [r.text for r in self.requests if r.role == role and not r.turn]

    async def _answer(self, http):
        request = Request(http.path_qs, http.headers, await http.json())
        self.requests.append(request)
        move = self.script(request)
        move = await move if inspect.isawaitable(move) else move
        if isinstance(move, Refuse):
            error = {"error": {"message": move.text, "code": move.status}}
            return web.json_response(error, status=move.status, headers=move.headers)
        speak = {"messages": _anthropic, "responses": _openai}.get(http.path[4:], _gemini)
        events = speak(move, f"call_{len(self.requests)}", request.body.get("model"))
        return web.Response(text="".join(map(_framed, events)), content_type="text/event-stream")


def _framed(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _anthropic(run, id, model):
    usage = {"input_tokens": PROMPT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": model}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    if run:
        block = {"type": "tool_use", "id": id, "name": "Bash", "input": {}}
        arguments = {"command": run.command, "run_in_background": run.background}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    stop = {"stop_reason": "tool_use" if run else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def _openai(run, id, model):
    said = [{"type": "output_text", "text": "Done."}]
    item = {"type": "message", "role": "assistant", "id": id, "content": said}
    if run:
        arguments = {"cmd": run.command, "yield_time_ms": 250 if run.background else 20_000}
        code = f"text(await tools.exec_command({json.dumps(arguments)}))"
        item = {"type": "custom_tool_call", "call_id": id, "name": "exec", "input": code}
    usage = {
        "input_tokens": PROMPT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "total_tokens": TOKENS,
    }
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    ]


def _gemini(run, id, model):
    part = {"text": "Done."}
    if run:
        arguments = {"command": run.command, "is_background": run.background}
        part = {"functionCall": {"name": "run_shell_command", "args": arguments}}
    usage = {
        "promptTokenCount": PROMPT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT,
        "totalTokenCount": TOKENS,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]
