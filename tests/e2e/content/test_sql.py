"""What the sidecar calls a read, run on PostgreSQL and SQLite. SAYSO_FUZZ=N generates N times as many queries."""

import json
import os
import random
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import psycopg
import pytest
import yaml

from support.postgres import Cluster, Database
from support.process import ROOT
from support.rpc import Client, pb

FUZZ = int(os.environ.get("SAYSO_FUZZ", "1"))
DIALECTS = ["postgres", "sqlite"]
KNOWN: dict[str, Any] = {name: yaml.safe_load((ROOT / f"core/sql/{name}.yaml").read_text()) for name in DIALECTS}
TABLES = """
create table customers (id int primary key, name text);
create table orders (id int primary key, customer_id int, total numeric, note text, created timestamp, data jsonb);
insert into customers values (1, 'shop');
insert into orders values (1, 1, 10, 'a', '2020-01-01', '{"a": 1}');
"""
POSTGRES_TRAPS = """
create sequence counter;
create function my_function() returns int language sql as 'delete from orders; select 1';
create function my_operator(int, int) returns int language sql as 'select my_function()';
create operator =~ (function = my_operator, leftarg = int, rightarg = int);
create domain my_type as int check (my_function() = 1);
"""
# Each dialect's own ways to write from what looks like a read.
HIDDEN_WRITES = {
    "postgres": [
        "select * from orders for update",
        "select * into copied from orders",
        "select nextval('counter')",
        "select ('counter'::regclass).nextval",
        "select s.nextval from unnest(array['counter'::regclass]) s",
        "select 1::my_type",
        "select my_type '1'",
        "select 1 =~ 1",
        "select 'a' ||/* ' */ my_function() --'",
        "select $€$ ' $€$, my_function() --'",
        "with gone as (delete from orders returning *) select * from gone",
        "explain (costs off, analyze) delete from orders",
        "explain analyse delete from orders",
        "show search_path; delete from orders",
        "select 1 -- a\r; delete from orders",
    ],
    "sqlite": [
        "select * from pragma_optimize",
        "pragma user_version(2)",
        "explain pragma foreign_keys = 1",
        "with one as (select 1) delete from orders",
        "select '\\'; delete from orders; --'",
    ],
}

# In these forms, `@` stands for an expression and `#` for a query.
QUERIES = [
    "select @",
    "select @, @ from orders",
    "select id from orders where @ is not null",
    "select id from orders order by (@) is null",
    "select 1 from (#) q",
    "select 1 from orders join customers on (@) is null",
    "with w as (#) select 1 from w",
    "select 1 union select count(@)",
    "values (@)",
]
WRITES = [
    "delete from orders returning id",
    "update orders set total = 0 returning id",
    "insert into orders (id) values (9) returning id",
    "select id from orders for update",
    "select id into copied from orders",
]
EXPRESSIONS = ["(@)", "coalesce(@, null)", "cast(@ as text)", "case when 1 = 1 then @ end", "exists (#)", "'a' ||@"]
VALUES = ["1", "'a'", "null", "'--'", "'/*'", "';'", "length('a')"]
CALLS = ["my_function()", '"my_function"()', "MY_FUNCTION/**/()", "nextval('counter')", "1::my_type", "(1 =~ 1)"]
STATEMENTS = ["#", "#", "#", "#; #", "explain #", "explain analyze #", "explain (analyze) #"]
HIDING_PLACES = [
    ("/*", "*/"),
    ("/* /* */", "*/"),
    ("--", "\n"),
    ("--\r", "\n"),
    ("--'\n", "--'\n"),
    (",'", "'"),
    (",'\\'", "--'\n"),
    (",'\\\\", "'"),
    (",E'\\'", "--'\n"),
    (",$$", "$$"),
    (",$a$ $$", "$a$"),
    (',1 as "', '"'),
    (",1 as [", "]"),
]


def generated(rng: random.Random) -> str:
    def fill(form: str, depth: int) -> str:
        return "".join(expression(depth) if c == "@" else query(depth) if c == "#" else c for c in form)

    def query(depth: int) -> str:
        if rng.randrange(8) == 0:
            return rng.choice(WRITES)
        return fill(rng.choice(QUERIES), depth - 1) if depth > 0 else "select 1"

    def expression(depth: int) -> str:
        if depth > 0 and rng.randrange(2):
            return fill(rng.choice(EXPRESSIONS), depth - 1)
        value = rng.choice(CALLS if rng.randrange(8) == 0 else VALUES)
        if rng.randrange(5):
            return value
        start, end = rng.choice(HIDING_PLACES)
        return f"{value}{start}{rng.choice([', my_function() ', '; delete from orders; '])}{end}"

    return fill(rng.choice(STATEMENTS), 3)


@pytest.fixture(scope="module")
def postgres() -> Iterator[Database]:
    with Cluster() as server:
        database = server.create().new_database()
        database.sql(TABLES + POSTGRES_TRAPS)
        yield database


def on_postgres(connection: psycopg.Connection[Any], query: str, conforming: str) -> str:
    connection.execute(f"begin read only; set local standard_conforming_strings = {conforming}".encode())
    try:
        connection.execute(query.encode())
    except psycopg.errors.ReadOnlySqlTransaction:
        return "wrote"
    except psycopg.Error:
        return "failed"
    finally:
        connection.execute("rollback")
    return "read"


def on_sqlite(query: str) -> str:
    writes = []

    def authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_PRAGMA:
            reads = first in {"table_info", "index_list"} or (first == "user_version" and second is None)
        elif action == sqlite3.SQLITE_FUNCTION:
            reads = second != "my_function"
        else:
            reads = action in {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_RECURSIVE}
        if not reads:
            writes.append(action)
        return sqlite3.SQLITE_OK

    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.executescript(TABLES)
        connection.create_function("my_function", 0, lambda: 1)
        # The first use of a table function declares it, which the authorizer would see as a change of the schema.
        connection.execute("select * from json_each('1'), pragma_table_info('orders')").fetchall()
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            connection.execute("select missing from pragma_optimize")
        connection.set_authorizer(authorize)
        try:
            connection.executescript(query)
        except sqlite3.Error:
            return "wrote" if writes else "failed"
    return "wrote" if writes else "read"


@pytest.fixture(params=DIALECTS)
def dialect(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def run(dialect: str, postgres: Database) -> Iterator[Callable[[str], str]]:
    """Runs a query, and says whether it "read", "wrote" (or tried to) or "failed"."""
    with postgres.connect() as connection:

        def with_either_setting(query: str) -> str:
            usual = on_postgres(connection, query, "on")
            return "wrote" if "\\" in query and on_postgres(connection, query, "off") == "wrote" else usual

        yield with_either_setting if dialect == "postgres" else on_sqlite


@pytest.fixture
def is_read(dialect: str, start_sidecar) -> Iterator[Callable[[str], bool]]:
    tool = {"level": "destructive", "sql": {"argument": "query", "dialect": dialect}}
    # A denial gives the level too, and leaves no approvals to pile up.
    rule = {"name": "judge-only", "tools": ["run_sql"], "effect": "deny"}
    sidecar = start_sidecar(json.dumps({"version": 1, "tools": {"run_sql": tool}, "rules": [rule]}))
    client = Client(sidecar.address, {"agent": sidecar.token("agent").read_text()})
    yield lambda query: client.check("run_sql", {"query": query}).level == pb.LEVEL_READ
    client.channel.close()


def test_the_database_runs_every_listed_read_without_writing(dialect, run) -> None:
    assert [query for query in KNOWN[dialect]["examples"]["read"] if run(query) != "read"] == []


def test_the_database_notices_writes(dialect, run) -> None:
    plain = ["delete from orders", "update orders set total = 0", "drop table orders", "select my_function()"]
    assert [query for query in plain + HIDDEN_WRITES[dialect] if run(query) != "wrote"] == []


def test_the_sidecar_calls_only_the_listed_reads_reads(dialect, is_read) -> None:
    examples = KNOWN[dialect]["examples"]
    queries = [query for listed in examples.values() for query in listed] + HIDDEN_WRITES[dialect]
    assert [query for query in queries if is_read(query)] == examples["read"]


def test_no_generated_query_that_writes_is_called_a_read(dialect, run, is_read) -> None:
    rng = random.Random(FUZZ)
    queries = sorted({generated(rng) for _ in range(1000 * FUZZ)})
    if dialect == "sqlite":
        # Its authorizer is asked while a statement is compiled, so it cannot tell a plan from a run.
        queries = [query for query in queries if not query.startswith("explain")]
    outcomes = {query: run(query) for query in queries}
    reads = [query for query in queries if is_read(query)]
    assert [query for query in reads if outcomes[query] == "wrote"] == []
    assert sum(outcomes[query] == "read" for query in reads) > len(queries) / 10
    assert sum(outcome == "wrote" for outcome in outcomes.values()) > len(queries) / 10


def test_no_listed_function_of_postgres_is_volatile(postgres) -> None:
    steady = postgres.sql(
        "select proname from pg_proc where pronamespace = 'pg_catalog'::regnamespace"
        " group by 1 having bool_and(provolatile <> 'v')"
    )
    assert set(KNOWN["postgres"]["functions"].split()) - {name for (name,) in steady} == set()


def test_every_listed_operator_of_postgres_is_built_in_and_not_volatile(postgres) -> None:
    steady = postgres.sql(
        "select oprname from pg_operator join pg_proc on pg_proc.oid = oprcode"
        " where oprnamespace = 'pg_catalog'::regnamespace group by 1 having bool_and(provolatile <> 'v')"
    )
    names_an_argument = "=>"
    assert set(KNOWN["postgres"]["operators"].split()) - {name for (name,) in steady} == {names_an_argument}


def test_every_listed_function_of_sqlite_is_deterministic_or_an_aggregate() -> None:
    deterministic = 0x800
    with closing(sqlite3.connect(":memory:")) as connection:
        steady = connection.execute(
            "select name from pragma_function_list group by 1 having min(type <> 's' or flags & ?)", [deterministic]
        ).fetchall()
    assert set(KNOWN["sqlite"]["functions"].split()) - {name for (name,) in steady} == set()
