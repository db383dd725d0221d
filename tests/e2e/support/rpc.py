"""A gRPC client. Its messages and stubs are generated from proto/ when this module is imported."""

import json
import os
import tempfile
from importlib import resources
from pathlib import Path
from types import SimpleNamespace

# Children only ever exec, so gRPC need not stop its threads around each fork.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"

import grpc
from google.protobuf import descriptor_pb2, message_factory
from grpc_tools import protoc

from support.process import PATIENCE_SECONDS, ROOT
from support.sidecar import ALICE


def compile_proto():
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "descriptors"
        includes = [f"-I{ROOT / 'proto'}", f"-I{resources.files('grpc_tools') / '_proto'}"]
        assert protoc.main(["protoc", *includes, "--include_imports", f"-o{output}", "sayso/v1/sayso.proto"]) == 0
        messages = message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file)
    return messages["sayso.v1.Approval"].DESCRIPTOR.file


PROTO = compile_proto()
# Every enum value, by name.
pb = SimpleNamespace(
    **{value.name: value.number for enum in PROTO.enum_types_by_name.values() for value in enum.values}
)


def status_of(call):
    """The status that a call ends with, by name."""
    try:
        call()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


class Client:
    def __init__(self, address, tokens):
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self.tokens, self.stubs = tokens, {}
        for service in PROTO.services_by_name.values():
            for method in service.methods:
                request, response = map(message_factory.GetMessageClass, [method.input_type, method.output_type])
                kind = self.channel.unary_stream if method.server_streaming else self.channel.unary_unary
                stub = kind(f"/{service.full_name}/{method.name}", request.SerializeToString, response.FromString)
                self.stubs[method.name] = (stub, request)

    def call(self, method, credential, **fields):
        stub, request = self.stubs[method]
        metadata = [("authorization", f"Bearer {self.tokens[credential]}")]
        return stub(request(**fields), metadata=metadata, timeout=PATIENCE_SECONDS)

    def check(self, tool="scale", args=None, **fields):
        defaults = {"args_json": json.dumps(args or {}), "subject": ALICE, "conversation": "thread"}
        return self.call("CheckTool", "agent", tool=tool, **defaults | fields)

    def read(self, args=None):
        return self.check("get", args)

    def vote(self, approval_id, subject=ALICE, choice=pb.CHOICE_APPROVE, message=""):
        items = [{"approval_id": approval_id, "choice": choice, "message": message}]
        return self.call("RecordApproval", "approver", subject=subject, decisions={"items": items})

    def let_stand(self, approval_id, subject=ALICE, seconds=3600, calls=0):
        terms = {"stand_for": {"seconds": seconds}, "stand_calls": calls}
        items = [{"approval_id": approval_id, "choice": pb.CHOICE_APPROVE} | terms]
        return self.call("RecordApproval", "approver", subject=subject, decisions={"items": items})

    def change(self, approval_id, patch, subject=ALICE):
        change = {"approval_id": approval_id, "patch_json": json.dumps(patch)}
        return self.call("RecordApproval", "approver", subject=subject, change=change)

    def stop(self, conversation="thread", subject=ALICE):
        return self.call("RecordApproval", "approver", subject=subject, reject_all={"conversation": conversation})

    def revoke(self, approval_id, subject=ALICE):
        """Returns the ids of those that it ended."""
        return list(
            self.call("RevokeStandingApprovals", "approver", subject=subject, approval_ids=[approval_id]).approval_ids
        )

    def standing_uses(self):
        """How often each standing approval in force has been used, by id."""
        page = self.call("ListStandingApprovals", "approver", page_size=1000)
        return {standing.approval_id: standing.uses for standing in page.standing_approvals}

    def ask(self, tool="scale", args=None, **fields):
        """Raises an approval, and returns its id."""
        held = self.check(tool, args, **fields)
        assert held.verdict == pb.VERDICT_APPROVAL_REQUIRED, held
        return held.approval.id

    def approved(self, tool="scale", args=None, **fields):
        approval_id = self.ask(tool, args, **fields)
        assert self.vote(approval_id).outcome == pb.OUTCOME_RECORDED
        return approval_id

    def standing(self, tool="scale", args=None, **terms):
        """Raises an approval and lets it stand, and returns its id."""
        approval_id = self.ask(tool, args)
        recorded = self.let_stand(approval_id, **terms)
        assert recorded.outcome == pb.OUTCOME_RECORDED, recorded
        return approval_id

    def grant(self, tool="scale", args=None, **fields):
        allowed = self.check(tool, args, approval_id=self.approved(tool, args, **fields), **fields)
        assert allowed.verdict == pb.VERDICT_ALLOW, allowed
        return allowed.grant

    def redeem(self, grant, tool="scale", args=None):
        return self.call("RedeemGrant", "executor", grant=grant, tool=tool, args_json=json.dumps(args or {}))

    def get(self, approval_id):
        return self.call("GetApproval", "agent", approval_id=approval_id).approval

    def cancel(self, approval_id):
        self.call("CancelApproval", "agent", approval_id=approval_id)

    def report(self, decision_id, summary=""):
        self.call("ReportResult", "executor", decision_id=decision_id, succeeded=True, summary=summary)

    def approvals(self, states=(), page_size=1000):
        found, token = [], ""
        while True:
            page = self.call("ListApprovals", "approver", states=states, page_size=page_size, page_token=token)
            found += page.approvals
            if not (token := page.next_page_token):
                return found

    def watch(self, approval_id):
        stream = self.call("WatchApprovals", "approver", filter={"approval_id": approval_id})
        return (change.approval for change in stream)

    def freeze(self, **fields):
        return self.call("CreateFreeze", "admin", freeze={"note": "incident"} | fields).freeze.id

    def thaw(self, freeze_id):
        self.call("DeleteFreeze", "admin", freeze_id=freeze_id)

    def freezes(self):
        return {freeze.id for freeze in self.call("ListFreezes", "admin").freezes}

    def status(self):
        return self.call("GetStatus", "admin")

    def stream(self, **fields):
        return self.call("StreamAudit", "admin", **fields)

    def audit(self, **fields):
        return [item.event for item in self.stream(**fields)]
