"""Why a tool did not run. Each error's text may be shown to the model."""

from typing import Any

from sayso._types import Approval


class SaysoError(Exception):
    """The base of this package's errors."""

    def __str__(self) -> str:
        # Subclasses keep all their fields in `args`, so that they can be pickled.
        return str(self.args[0]) if self.args else ""


class Denied(SaysoError):  # noqa: N818
    """The sidecar said no. `reason` is the API's, in lower case: `role_too_low`, say."""

    def __init__(
        self,
        message: str,
        reason: str,
        approval: Approval | None = None,
        retry_after: float | None = None,
        effects: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message, reason, approval, retry_after, effects)
        self.reason = reason
        self.approval = approval
        self.retry_after = retry_after
        self.effects = effects


class CallChanged(Denied):
    """A person changed the call, so it did not run. Make it again with `arguments`, and nobody is asked twice."""

    approval: Approval

    @property
    def arguments(self) -> dict[str, Any]:
        """All of the changed call's arguments, as JSON values."""
        return self.approval.changed_arguments or {}


class ApprovalRequired(SaysoError):  # noqa: N818
    """The call is held until a person answers."""

    def __init__(self, message: str, approval: Approval) -> None:
        super().__init__(message, approval)
        self.approval = approval


class SidecarError(SaysoError):
    """No usable answer came. `code` is a gRPC status in lower case: `unavailable`, say."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, code)
        self.code = code


class ResultWithheld(SidecarError):  # noqa: N818
    """A read ran, but a rule needs its result, and that was not recorded. The model must not have what it read."""


class ArgumentError(SaysoError):
    """An argument has no faithful JSON form."""


class IdentityError(SaysoError):
    """The call acts for nobody, or a tool tried to change who it acts for."""


def is_setback(error: BaseException) -> bool:
    """Whether a call failed for want of a sidecar or of an identity, so that it may pass when it is tried again."""
    if isinstance(error, Denied):
        return error.reason in ("invalid_token", "store_unavailable", "unknown_requester")
    return isinstance(error, IdentityError) or (isinstance(error, SidecarError) and error.code != "invalid_argument")
