"""Which of a tool's arguments say what a call to it does."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

Dialect = Literal["postgres", "mysql", "sqlite"]
_LISTS = ("reads", "writes", "urls")


class ContentOptions(TypedDict, total=False):
    shell: str | None
    argv: str | None
    program: str | None
    sql: str | None
    dialect: Dialect | None
    reads: str | Sequence[str] | None
    writes: str | Sequence[str] | None
    urls: str | Sequence[str] | None


@dataclass(frozen=True)
class Content:
    """Its fields are those of the API's `ContentArguments`."""

    shell: str = ""
    argv: str = ""
    program: str = ""
    sql: str = ""
    dialect: str = ""
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.program and not self.argv:
            raise TypeError("`program` needs `argv`, the parameter that holds its arguments")
        if self.dialect and not self.sql:
            raise TypeError("`dialect` needs `sql`, the parameter that holds the statements")
        if self.sql and self.dialect not in get_args(Dialect):
            raise ValueError("`sql` needs a `dialect` of postgres, mysql or sqlite")

    @property
    def names(self) -> list[str]:
        return [name for name in (self.shell, self.argv, self.sql, *self.reads, *self.writes, *self.urls) if name]

    @property
    def decides_level(self) -> bool:
        return bool(self.shell or self.argv or self.sql)

    def require_parameters(self, function: Callable[..., Any]) -> None:
        parameters = inspect.signature(function).parameters
        keywords = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)
        for name in self.names:
            # What `**kwargs` takes is checked under its own names, which only a call shows.
            if name == keywords or not (keywords or name in parameters):
                known = ", ".join(each for each in parameters if each != keywords) or "none"
                raise ValueError(f"`{function.__name__}` has no parameter `{name}` to read; it has {known}")

    def in_manifest(self) -> dict[str, object]:
        """The keys of a policy's entry."""
        program = {"program": self.program} if self.program else {}
        keys = {
            "shell": self.shell,
            "argv": self.argv and {"argument": self.argv, **program},
            "sql": self.sql and {"argument": self.sql, "dialect": self.dialect},
            **{key: list(getattr(self, key)) for key in _LISTS},
        }
        return {key: value for key, value in keys.items() if value}


def content_from(options: ContentOptions) -> Content | None:
    """`None` where the options name no argument."""
    fields: dict[str, Any] = {}
    for option, value in options.items():
        if option not in ContentOptions.__annotations__:
            raise TypeError(f"a tool's decorator has no option `{option}`")
        if value is None:
            continue
        if option in _LISTS:
            several = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
            fields[option] = tuple(_name(option, each) for each in several)
        else:
            fields[option] = _name(option, value)
    content = Content(**fields)
    return content if content.names else None


def _name(option: str, value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise TypeError(f"`{option}` takes a name, not {value!r}")
    return value
