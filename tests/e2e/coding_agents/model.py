"""A scripted model that speaks Anthropic's, OpenAI's and Google's streaming APIs. It runs inside the sandbox.

Each request is answered with the next call in `script.json`, or with text once all have results. The results that the
agent has sent so far are kept in `results.json`.
"""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8900


class Anthropic:
    @staticmethod
    def results(request):
        blocks = [
            block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]
        ]
        return [block.get("content") for block in blocks if block["type"] == "tool_result"]

    @staticmethod
    def events(call, call_id):
        if call:
            block = {"type": "tool_use", "id": call_id, "name": call["tool"], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call["args"])}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "scripted", "content": []}
        return [
            {"type": "message_start", "message": message | {"usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"},
        ]


class OpenAi:
    @staticmethod
    def results(request):
        return [item["output"] for item in request["input"] if item.get("type", "").endswith("_call_output")]

    @staticmethod
    def events(call, call_id):
        if not call:
            text = {"type": "output_text", "text": "Done.", "annotations": []}
            item = {"type": "message", "role": "assistant", "content": [text]}
        elif isinstance(call["args"], str):
            item = {"type": "custom_tool_call", "call_id": call_id, "name": call["tool"], "input": call["args"]}
        else:
            item = {"type": "function_call", "call_id": call_id, "name": call["tool"]}
            item["arguments"] = json.dumps(call["args"])
        if call and "namespace" in call:
            item["namespace"] = call["namespace"]
        item |= {"id": f"item_{call_id}", "status": "completed"}
        response = {"id": f"response_{call_id}", "object": "response", "model": "scripted", "output": []}
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        completed = response | {"status": "completed", "output": [item], "usage": usage}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": completed},
        ]


class Google:
    @staticmethod
    def results(request):
        parts = [part for turn in request["contents"] for part in turn["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    @staticmethod
    def events(call, call_id):
        part = {"text": "Done."}
        if call:
            part = {"functionCall": {"id": call_id, "name": call["tool"], "args": call["args"]}}
        return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


APIS = {"/messages": Anthropic, "/responses": OpenAi, ":streamGenerateContent": Google}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        api = next((api for ending, api in APIS.items() if self.path.split("?")[0].endswith(ending)), None)
        if not api:
            self.send_error(404)
            return
        request = json.loads(body)
        folder = Path(sys.argv[1])
        results = api.results(request)
        script = json.loads((folder / "script.json").read_text())
        # A request without tools is the agent's own side question, such as for a title.
        is_turn = "tools" in request or b"additional_tools" in body
        if is_turn:
            (folder / "request.json").write_bytes(body)
            (folder / "results.json").write_text(json.dumps(results))
        call = script[len(results)] if is_turn and len(results) < len(script) else None

        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in api.events(call, f"call_{len(results)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


if __name__ == "__main__":
    with ThreadingHTTPServer(("127.0.0.1", PORT), Handler) as server:
        print("listening", flush=True)
        server.serve_forever()
