"""What passes untouched, and what may not pass at all."""

import json

import pytest

from mcp_proxy.gate import POLICY, Gate
from mcp_proxy.wire import RAN, refusal

CALL = '{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"look","arguments":{"path":"a"}}}'
ODD = '"new": [1.50, 1e2, 123456789012345678901234567890, "\\u00e9"]'
REFUSED = {
    "a batch": (f"[{CALL}]", None, -32600),
    "a notification": (CALL.replace('"id":7,', ""), None, -32600),
    "a null id": (CALL.replace("7", "null"), None, -32600),
    "two methods": (CALL.replace('"method"', '"method":"ping","method"'), 7, -32600),
    "a miscased method key": (CALL.replace('"method"', '"Method"'), 7, -32600),
    "a miscased method": (CALL.replace("tools/call", "Tools/Call"), 7, -32600),
    "a long s in params": (CALL.replace('"params"', '"params":{},"param\u017f"'), 7, -32600),
    "two names": (CALL.replace('"look"', '"look","n\\u0061me":"erase"'), 7, -32602),
    "miscased arguments": (CALL.replace("arguments", "Arguments"), 7, -32602),
    "an argument twice": (CALL.replace('"a"', '"a","path":"secret"'), 7, -32602),
    "an argument in two cases": (CALL.replace('"a"', '"a","PATH":"secret"'), 7, -32602),
    "arguments in a string": (CALL.replace('{"path":"a"}', '"{}"'), 7, -32602),
    "two messages": (f'{{"jsonrpc":"2.0","method":"ping"}}\r{CALL}', None, -32700),
    "half a message": (CALL[:-5], 7, -32700),
    "no object": ("7", None, -32600),
    "no UTF-8": (CALL.encode().replace(b'"a"', b'"\xff"'), 7, -32600),
    "over 8 MiB": (CALL.replace('"a"', f'"{"a" * (8 << 20)}"'), 7, -32600),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_malformed_call_gets_an_error_and_the_next_one_runs(proxy, case):
    line, request_id, code = REFUSED[case]
    proxy.write(line)
    assert proxy.answer(request_id)["error"]["code"] == code
    assert len(proxy.received()) == 1, "only the ping"
    proxy.write(CALL)
    assert proxy.answer(7)["result"] == RAN


@pytest.mark.parametrize(
    "arguments", ['{"Path":"secret"}', '{"options":[{"Force":true}]}', '{"options":[{"force":false,"force":true}]}']
)
def test_an_argument_that_a_rule_could_miss_is_a_tool_error(proxy, arguments):
    proxy.write(CALL.replace('{"path":"a"}', arguments))
    assert "did not run" in refusal(proxy.answer(7)["result"])
    assert proxy.ran() == []
    assert proxy.call("look", {"options": [{"force": True}], "Other": 1}) == RAN


def test_a_carriage_return_cannot_split_a_call_out_of_another_message(proxy):
    line = f'{{"jsonrpc":"2.0","id":1,"method":"ping","inside":\r{CALL.replace("look", "erase")}\r}}'
    proxy.write(line)
    assert proxy.answer(1)["result"] == {}
    assert [json.loads(each) for each in proxy.received()[:-1]] == [json.loads(line)]


def test_what_is_forwarded_is_what_was_checked(proxy, gate):
    line = CALL.replace('"a"}', f'"\\u0061" }}, {ODD}')
    proxy.write(line)
    assert proxy.answer(7)["result"] == RAN
    assert line in proxy.received()
    assert gate.events("checked")[0]["args_json"] == '{"path":"a"}'


def test_other_messages_pass_byte_for_byte_both_ways(proxy, gate):
    lines = [
        f'{{"method": "future/request", "id": "x", "jsonrpc": "2.0", {ODD}}}',
        f'{{"jsonrpc": "2.0", "method": "future/notification", "params": {{{ODD}}}}}',
        f'{{"jsonrpc": "2.0", "id": 5, "result": {{{ODD}}}}}',
        f'{{"jsonrpc": "2.0", "id": 6, "error": {{"code": 1, "message": "no", {ODD}}}}}',
    ]
    for line in lines:
        proxy.write(line)
        proxy.ask("test/print", line=line)
    assert [line for line in proxy.received() if line in lines] == lines
    assert [line for line in proxy.lines if line in lines] == lines
    assert gate.events("checked") == []


def test_standard_output_carries_protocol_only(start_proxy):
    proxy = start_proxy("--log-level=debug")
    for line in ["Listening...", "[1]", '{"level": "error", "error": "a log in JSON"}']:
        assert proxy.ask("test/print", line=line) == {}
    assert proxy.call("look") == RAN
    assert len(proxy.lines) == 4
    assert proxy.stderr().count("dropped a line") == 3


def test_no_call_runs_while_the_sidecar_is_down(start_sidecar, start_proxy):
    gate = Gate(start_sidecar(POLICY))
    proxy = start_proxy(gate=gate)
    assert proxy.call("look") == RAN
    gate.sidecar.process.child.kill()
    gate.sidecar.process.wait()

    for each in proxy, start_proxy(gate=gate):
        assert "could not be checked" in refusal(each.call("last_look"))
        assert "last_look" not in each.ran()
        assert each.ask("tools/list")["tools"]


def test_a_lone_surrogate_in_a_call_is_named(proxy):
    assert "lone surrogate" in refusal(proxy.call("look", {"path": "cut \ud83d"}))
    assert "lone surrogate" in proxy.answer(proxy.begin("look", {"cut \ud83d": 1}))["error"]["message"]
    assert proxy.ran() == []


def test_a_lone_surrogate_from_the_server_does_not_hide_a_listing(proxy):
    proxy.ask("test/hint", look={"readOnlyHint": True, "title": "cut \ud83d"})
    assert proxy.call("look") == RAN
