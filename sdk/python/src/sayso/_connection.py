"""One channel to the sidecar, for threads and any number of event loops. No call is ever retried here."""

import asyncio
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from sayso import _wire as pb
from sayso._endpoint import Credential, Endpoint, Options
from sayso._errors import SidecarError
from sayso._trace import trace_metadata

Response = TypeVar("Response", bound=Message)

_defaults: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def reconfigure_defaults() -> None:
    """Has clients that were given no address read the environment again. Tests use it to reach their sidecar."""
    for connection in list(_defaults):
        connection.reconfigure()


class Connection:
    """Each method takes a request and the type of its response. The request's type names the RPC."""

    def __init__(self, options: Options, timeout: float) -> None:
        if not 0 < timeout < float("inf"):
            raise ValueError("timeout must be a positive number of seconds")
        self.endpoint = Endpoint(options)
        self.timeout = timeout
        self._options = options
        # Reentrant, since the garbage collector may end an abandoned call at any moment.
        self._lock = threading.RLock()
        self._channel: grpc.Channel | None = None
        self._methods: dict[type[Message], Any] = {}
        self._calls: Counter[grpc.Channel] = Counter()
        """How many are in flight, on this channel and on earlier ones."""
        if not (options.address or options.state_dir):
            _defaults.add(self)

    def call(self, request: Message, _response: type[Response], credential: Credential = "agent") -> Response:
        try:
            with self._method(request) as method:
                answer: Response = method(request, self.timeout, self._metadata(request, credential))
        except grpc.RpcError as error:
            raise self.explain(error) from None
        return answer

    async def acall(self, request: Message, _response: type[Response], credential: Credential = "agent") -> Response:
        # grpc.aio would tie the channel to one event loop, and frameworks start several.
        done = asyncio.Event()
        wake = waker(done)
        try:
            with self._method(request) as method:
                call = method.future(request, self.timeout, self._metadata(request, credential))
                call.add_done_callback(lambda _: wake())
                try:
                    await done.wait()
                except asyncio.CancelledError:
                    call.cancel()
                    raise
                answer: Response = call.result()
        except grpc.RpcError as error:
            raise self.explain(error) from None
        return answer

    @contextmanager
    def stream(self, request: Message, credential: Credential = "agent", timeout: float | None = None) -> Iterator[Any]:
        """Gives grpcio's own iterator, which can be cancelled."""
        with self._method(request) as method:
            yield method(request, timeout, self.endpoint.metadata(credential))

    def explain(self, error: grpc.RpcError) -> SidecarError:
        code = error.code().name.lower()
        message = f"the sidecar at {self.endpoint.address} decided nothing ({code}): {error.details()}"
        return SidecarError(message, code)

    def close(self) -> None:
        with self._lock:
            channels, self._channel = {self._channel, *self._calls}, None
        for channel in filter(None, channels):
            channel.close()

    def reconfigure(self) -> None:
        self.endpoint = Endpoint(self._options)
        self.close()

    def _metadata(self, request: Message, credential: Credential) -> tuple[tuple[str, str], ...] | None:
        metadata = self.endpoint.metadata(credential)
        if isinstance(request, pb.CheckToolRequest) and (trace := trace_metadata()):
            return trace + (metadata or ())
        return metadata

    @contextmanager
    def _method(self, request: Message) -> Iterator[Any]:
        """Lends the RPC for one call.

        A channel that could not connect fails every call until its backoff is over, so after UNAVAILABLE the next call
        opens another. The old one is closed once its other calls have ended, since a check may be spending an approval.
        """
        with self._lock:
            # The channel opens at first use, so a client can be made before a fork.
            if self._channel is None:
                self._channel = self.endpoint.open()
                self._methods = _bind(self._channel)
            channel, method = self._channel, self._methods[type(request)]
            self._calls[channel] += 1
        is_unavailable = False
        try:
            yield method
        except grpc.RpcError as error:
            is_unavailable = error.code() == grpc.StatusCode.UNAVAILABLE
            raise
        finally:
            self._release(channel, is_unavailable)

    def _release(self, channel: grpc.Channel, is_unavailable: bool) -> None:
        with self._lock:
            if is_unavailable and channel is self._channel:
                self._channel = None
            self._calls[channel] -= 1
            if self._calls[channel]:
                return
            del self._calls[channel]
            if channel is self._channel:
                return
        channel.close()


def waker(event: asyncio.Event) -> Callable[[], None]:
    """A function that sets the event from any thread."""
    loop = asyncio.get_running_loop()

    def wake() -> None:
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(event.set)

    return wake


def _bind(channel: grpc.Channel) -> dict[type[Message], Any]:
    methods = {}
    for service in pb.DESCRIPTOR.services_by_name.values():
        for method in service.methods:
            request, response = getattr(pb, method.input_type.name), getattr(pb, method.output_type.name)
            bind: Any = channel.unary_stream if method.server_streaming else channel.unary_unary
            path = f"/{service.full_name}/{method.name}"
            methods[request] = bind(path, request.SerializeToString, response.FromString)
    return methods
