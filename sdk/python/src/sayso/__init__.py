"""Asks the Sayso sidecar before each of an agent's tool calls."""

from sayso._client import AsyncClient, Client
from sayso._context import acting_for, take_grant
from sayso._declaration import confirm, destructive, read_only
from sayso._errors import ApprovalRequired, ArgumentError, CallChanged, Denied, IdentityError, SaysoError, SidecarError
from sayso._types import Answers, Approval, Grant, Recorded, Redeemed, Rejection, StandingOffer

__all__ = [
    "Answers",
    "Approval",
    "ApprovalRequired",
    "ArgumentError",
    "AsyncClient",
    "CallChanged",
    "Client",
    "Denied",
    "Grant",
    "IdentityError",
    "Recorded",
    "Redeemed",
    "Rejection",
    "SaysoError",
    "SidecarError",
    "StandingOffer",
    "acting_for",
    "confirm",
    "destructive",
    "read_only",
    "take_grant",
]
