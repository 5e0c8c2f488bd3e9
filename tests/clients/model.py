"""A scripted model that speaks the four clients' APIs. It is also their proxy, and refuses all."""

import collections
import http.server
import itertools
import json
import threading
from typing import NamedTuple

_IDS = itertools.count(1)


class Call(NamedTuple):
    """A step that calls a tool. Any other step is text to say."""

    tool: str
    arguments: object
    namespace: str | None = None
    tokens_used: int = 10


class Model(http.server.ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refused = []
        """What a client asked of any other host."""
        self.requests = []
        """The text of each request that offered tools, which leaves out those for titles."""
        self._scripts = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def on(self, prompt, *steps):
        """Takes these steps, one for each request, while `prompt` is a chat's latest prompt."""
        self._scripts[prompt] = collections.deque(steps)
        return prompt

    @property
    def steps_left(self):
        return [step for steps in self._scripts.values() for step in steps]

    def next_step(self, request):
        messages = request.get("messages") or request.get("input") or request.get("contents")
        if not (request.get("tools") or "additional_tools" in str(messages)):
            return "A summary."
        self.requests.append(json.dumps(request, ensure_ascii=False))
        for message in reversed(messages):
            # The call that starts a sub-agent holds its prompt too.
            if message.get("role") == "user" or message.get("type") == "agent_message":
                for prompt, steps in reversed(self._scripts.items()):
                    if prompt in str(message):
                        return steps.popleft() if steps else "Done."
        return "Done."


class _Handler(http.server.BaseHTTPRequestHandler):
    def parse_request(self):
        if not super().parse_request():
            return False
        if not self.path.startswith("/"):
            self.server.refused.append(f"{self.command} {self.path}")
            self.send_error(403)
            return False
        return True

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        speak = next((api for end, api in _APIS.items() if path.endswith(end)), None)
        if speak is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in speak(self.server.next_step(request), f"call_{next(_IDS)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def _anthropic(step, call_id):
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": call_id, "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    usage = {"input_tokens": 10, "output_tokens": 10}
    message = {"id": call_id, "type": "message", "role": "assistant", "model": "m", "content": []}
    reason = "tool_use" if isinstance(step, Call) else "end_turn"
    yield {"type": "message_start", "message": message | {"usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(step, call_id):
    if isinstance(step, Call):
        item = {"call_id": call_id, "namespace": step.namespace, "name": step.tool}
        if isinstance(step.arguments, str):
            item |= {"type": "custom_tool_call", "input": step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
    else:
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "content": content}
    used = getattr(step, "tokens_used", 10)
    usage = {"input_tokens": used, "output_tokens": 0, "total_tokens": used}
    yield {"type": "response.created", "response": {"id": call_id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": call_id, "usage": usage}}


def _gemini(step, _):
    if isinstance(step, Call):
        part = {"functionCall": {"name": step.tool, "args": step.arguments}}
    else:
        part = {"text": step}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def _chat_completions(step, call_id):
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": call_id, "type": "function", "function": function}
        choice = {"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    else:
        choice = {"delta": {"content": step}, "finish_reason": "stop"}
    yield {"id": call_id, "choices": [{"index": 0, **choice}]}


_APIS = {
    "/v1/messages": _anthropic,
    "/v1/responses": _responses,
    ":streamGenerateContent": _gemini,
    "/v1/chat/completions": _chat_completions,
}
