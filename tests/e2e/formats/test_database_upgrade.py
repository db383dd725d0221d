"""A format 1 database is migrated whole or not at all, and sidecars of format 1 commit nothing to it afterwards."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from formats.stored import assert_verifies, facts_of, restore_database
from formats.story import POLICY, assert_remembered
from support.pod import Pod
from support.process import eventually

FACTS = facts_of("1", "database")
# These are a format 1 sidecar's statements, word for word.
LOOK = "select version, fleet, sequence, hash, lasting, clock_timestamp() as time from sayso.head"
COMMIT = "select sayso.commit($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)"
SHIP = "select sayso.ship($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)"
TIDY = "select sayso.tidy()"
SHELF = "select * from sayso.shelf($1)"


class OldSidecar:
    """It takes the fixture's last commit, which is a freeze, and its two shipments back out, to send them again."""

    def __init__(self, database):
        self.database = database
        [self.commit_values] = database.sql("""
            select previous.hash, b.chain, b.sequence, b.hash, b.lasting, b.signature, b.expire_time, b.lines,
                array[c.key], array[c.is_payload], array[c.body], array[c.forget_time]
            from sayso.head h join sayso.bundles b on b.hash = h.hash join sayso.changes c on c.sequence = b.sequence
            join sayso.bundles previous on previous.place = b.place - 1
        """)
        self.shipments = database.sql("""
            select lag(sequence, 1, 0::bigint) over (order by place), chain, sequence, hash, lasting, signature, time,
                expire_time, lines, thinned, kept, 4294967296
            from sayso.bundles where chain <> (select fleet from sayso.head) order by place
        """)
        database.sql("""
            delete from sayso.chains;
            delete from sayso.changes where sequence = (select sequence from sayso.head);
            delete from sayso.bundles where place > (select place - 3 from sayso.head);
            update sayso.head set (sequence, hash, lasting, place) = (
                select sequence, hash, lasting, place from sayso.bundles order by place desc limit 1
            )
        """)

    def send(self, statement, *values, on=None):
        with self.database.connect() as own:
            return psycopg.RawCursor(on or own).execute(statement, values).fetchall()

    def commit(self, on=None):
        now = self.database.value("select now()")
        return self.send(COMMIT, *self.commit_values[:6], now, *self.commit_values[6:], on=on) == [(True,)]

    def ship(self, on=None):
        return self.send(SHIP, *self.shipments.pop(0), on=on) == [(True,)]


@pytest.fixture
def database(postgres):
    restore_database("1", made := postgres.new_database())
    return made


@pytest.fixture
def pod(database, tmp_path):
    with Pod(tmp_path, database.url(), policy_text=POLICY) as made:
        yield made


def at_each_step(database, body):
    database.sql(f"""
        create function step() returns event_trigger language plpgsql as $$ begin {body} end $$;
        create event trigger step on ddl_command_end execute function step()
    """)


def await_waiters(database, count):
    waiters = "select count(*) from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'"
    eventually("a queue", lambda: database.value(waiters) >= count)


def test_a_migration_that_is_cut_at_each_step_in_turn_loses_nothing(database, pod):
    # Each try gets one step further than the last, since a sequence is not rolled back.
    database.sql("create sequence public.cuts; select nextval('public.cuts')")
    at_each_step(
        database,
        """
        perform set_config('test.steps', concat(current_setting('test.steps', true), '.'), true);
        if length(current_setting('test.steps')) = (select last_value from public.cuts) then
            perform nextval('public.cuts'), pg_terminate_backend(pg_backend_pid()), pg_sleep(10);
        end if;
        """,
    )
    assert_remembered(pod.start(), FACTS)
    assert database.value("select last_value from cuts") > 30
    assert_verifies(pod, FACTS)


def test_what_old_sidecars_have_begun_is_waited_for_and_kept(database, pod):
    old = OldSidecar(database)
    with database.connect() as committing, database.connect() as shipping:
        committing.execute("begin")
        assert old.commit(on=committing)
        # A shipment takes its chain first, and the head last.
        shipping.execute("begin; lock sayso.chains in row exclusive mode")
        pod.launch()
        await_waiters(database, 1)
        pod.kill()
        pod.launch()
        committing.execute("commit")
        assert old.ship(on=shipping)
        shipping.execute("commit")
    pod.listening().ready()
    assert "deadlock detected" not in database.server.process.output()
    assert old.ship()
    assert_remembered(pod, FACTS)
    assert_verifies(pod, FACTS)


def test_an_old_sidecar_commits_nothing_during_the_migration_or_after_it_and_still_ships(database, pod):
    old = OldSidecar(database)
    [(_, fleet, *_)] = old.send(LOOK)
    # Under another name the migration is not ended as abandoned, however long a loaded machine takes.
    at_each_step(database, "set local application_name = held; perform pg_advisory_xact_lock(1);")
    with ThreadPoolExecutor(2) as pool:
        with database.connect() as holder:
            holder.execute("select pg_advisory_lock(1)")
            pod.launch()
            await_waiters(database, 1)
            committed, shipped = pool.submit(old.commit), pool.submit(old.ship)
            await_waiters(database, 3)
        assert isinstance(committed.exception(), psycopg.errors.UndefinedColumn)
        assert shipped.result()

    with pytest.raises(psycopg.errors.UndefinedColumn):
        old.send(LOOK)
    with pytest.raises(psycopg.errors.UndefinedFunction):
        old.commit()
    assert old.ship()
    assert old.send(TIDY)
    assert {row[0] for row in old.send(SHELF, 1)} == {fleet}

    assert pod.listening().ready().freezes() == set()
    freeze_hash = old.commit_values[3]
    assert set(FACTS["hashes"]) - {event.hash for event in pod.audit()} == {freeze_hash}
    assert_verifies(pod, FACTS)
