"""A gRPC client, for all that h2load cannot do. Its messages are compiled from proto/ on import."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import grpc
from google.protobuf import descriptor_pb2, message_factory

from .run import ROOT
from .workload import ALICE, CONVERSATION

# Children only ever exec, so gRPC need not stop its threads around each fork.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"


def compile_proto() -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as output:
        flags = [f"-I{ROOT / 'proto'}", "--include_imports", f"-o{output.name}", "sayso/v1/sayso.proto"]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *flags], check=True)
        return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(output.read()).file)


MESSAGES = compile_proto()
PROTO = MESSAGES["sayso.v1.Approval"].DESCRIPTOR.file
ENUM: dict[str, int] = {value.name: value.number for enum in PROTO.enum_types_by_name.values() for value in enum.values}
METHODS = {method.name: method for service in PROTO.services_by_name.values() for method in service.methods}


def check_request(tool: str, args_json: str, **fields: object) -> bytes:
    fields = {"subject": ALICE, "conversation": CONVERSATION} | fields
    return bytes(MESSAGES["sayso.v1.CheckToolRequest"](tool=tool, args_json=args_json, **fields).SerializeToString())


def connect(socket: Path) -> grpc.Channel:
    """With a connection of its own."""
    options = [("grpc.default_authority", "localhost"), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(f"unix:{socket}", options)


def send(channel: grpc.Channel, path: str, message: bytes) -> bytes:
    stub: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(path)
    return stub(message, timeout=60)


def call(channel: grpc.Channel, name: str, token: str, **fields: object) -> Any:
    """Returns the response, or for a stream an iterator of them."""
    method = METHODS[name]
    request, response = MESSAGES[method.input_type.full_name], MESSAGES[method.output_type.full_name]
    kind = channel.unary_stream if method.server_streaming else channel.unary_unary
    stub = kind(f"/{method.containing_service.full_name}/{name}", request.SerializeToString, response.FromString)
    return stub(request(**fields), metadata=(("authorization", f"Bearer {token}"),), timeout=600)
