"""One tool call: the request that asks about it, and what the answer means."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from sayso import _wire as pb
from sayso._arguments import snapshot
from sayso._context import Permit, agent_path, current_identity, sealed
from sayso._declaration import Declaration
from sayso._errors import ApprovalRequired, CallChanged, Denied, SidecarError
from sayso._types import approval_from, word

_LEVELS = {"read": pb.LEVEL_READ, "confirm": pb.LEVEL_CONFIRM, "destructive": pb.LEVEL_DESTRUCTIVE}
_ROLES = {None: pb.ROLE_UNSPECIFIED, "viewer": pb.ROLE_VIEWER, "operator": pb.ROLE_OPERATOR, "admin": pb.ROLE_ADMIN}


class Call:
    """Fixes the arguments, the identity and the agent path as they are now. Run the tool on `arguments`.

    `unchecked` holds what the host passes and the model cannot, such as `self`. Only the preview is given it.
    """

    def __init__(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        declaration: Declaration | None,
        *,
        unchecked: Mapping[str, Any] | None = None,
        session_id: str = "",
        call_id: str = "",
    ) -> None:
        self.tool = tool
        self.identity = current_identity()
        self.arguments, self.args_json = snapshot(arguments)
        self.declaration = declaration
        self.agent_path = agent_path.get()
        self.session_id = session_id
        self.call_id = call_id
        self._unchecked = unchecked or {}

    def request(self, approval_id: str, resume_state: bytes) -> pb.CheckToolRequest:
        request = self._request(approval_id, resume_state)
        if self.declaration and self.declaration.preview:
            preview = self._preview(self.declaration.preview)
            if inspect.iscoroutine(preview):
                preview.close()
                raise TypeError(f"`{self.tool}` is checked synchronously, so its preview cannot be async")
            self._show(request, preview)
        return request

    async def arequest(self, approval_id: str, resume_state: bytes) -> pb.CheckToolRequest:
        request = self._request(approval_id, resume_state)
        if self.declaration and self.declaration.preview:
            preview = self._preview(self.declaration.preview)
            if inspect.isawaitable(preview):
                with sealed(Permit(self.tool)):
                    preview = await preview
            self._show(request, preview)
        return request

    def _request(self, approval_id: str, resume_state: bytes) -> pb.CheckToolRequest:
        identity = self.identity
        request = pb.CheckToolRequest(tool=self.tool, args_json=self.args_json, conversation=identity.conversation)
        if identity.answers:
            approval_id = approval_id or identity.answer_to(self.tool, self.args_json)
        if approval_id:
            request.approval_id = approval_id
        # Left out, the requester is the approval's own, with the groups that they had then.
        if not (approval_id and identity.answers):
            if identity.token:
                request.token = identity.token
            elif identity.subject:
                request.subject = identity.subject
        if labels := identity.labels_for(approval_id):
            request.labels.update(labels)
        if declaration := self.declaration:
            declared = request.declared
            declared.level = _LEVELS[declaration.level]
            declared.reason = declaration.reason
            declared.required_role = _ROLES[declaration.role]
            if declaration.content:
                declared.content.CopyFrom(pb.ContentArguments(**vars(declaration.content)))
        if self.agent_path or self.session_id or self.call_id:
            context = pb.CallContext(agent_path=self.agent_path, session_id=self.session_id, call_id=self.call_id)
            request.context.CopyFrom(context)
        if resume_state:
            request.resume_state = resume_state
        return request

    def _preview(self, function: Any) -> Any:
        values = {**copy.deepcopy(self.arguments), **self._unchecked}
        parameters = inspect.signature(function).parameters
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            values = {name: value for name, value in values.items() if name in parameters}
        with sealed(Permit(self.tool)):
            return function(**values)

    def _show(self, request: pb.CheckToolRequest, preview: object) -> None:
        match preview:
            case (str(before), str(after)):
                request.preview.CopyFrom(pb.Preview(before=before, after=after))
            case _:
                raise TypeError(f"the preview of `{self.tool}` must return two strings: before and after")


def expect(verdict: pb.Verdict, response: pb.CheckToolResponse) -> None:
    """Raises unless the response has that very verdict."""
    if response.verdict == verdict:
        return
    approval = approval_from(response.approval) if response.HasField("approval") else None
    if response.verdict == pb.VERDICT_APPROVAL_REQUIRED and approval:
        raise ApprovalRequired(response.message, approval)
    if response.verdict == pb.VERDICT_DENY:
        retry_after = response.retry_after.ToNanoseconds() / 1e9 if response.HasField("retry_after") else None
        is_changed = response.reason == pb.REASON_APPROVAL_CHANGED and response.approval.changed_args_json
        error = CallChanged if is_changed else Denied
        raise error(response.message, word(pb.Reason, response.reason), approval, retry_after, tuple(response.effects))
    raise unexpected(response.verdict)


def unexpected(verdict: int) -> SidecarError:
    return SidecarError(f"the sidecar answered with the unexpected verdict {verdict}, so nothing was run", "unknown")
