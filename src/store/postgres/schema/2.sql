-- Lets sidecars commit side by side. Each has a chain of its own, and a commit conflicts only with those that wrote a
-- scope which it read. It waits in `pending`, where it is already safe, until a reader has it given its place in the one
-- order. So only `place` takes the head's lock, once for many commits.
--
-- The functions steer the planner, for the reason that version 1 gives.

-- Sidecars of version 1 may be at work. They take these in the same order, so none of them can deadlock with this.
lock table sayso.marks in exclusive mode;
lock table sayso.chains, sayso.head;

-- From here on `sequence` counts the commits that have a place, and `hash` is a running hash of them, in that order.
update sayso.head set version = 2;
alter table sayso.head drop lasting;
alter table sayso.chains add lasting text;

-- A commit has a `revision` and an `order_hash`, which are the head's just after it, and the `scopes` that it wrote.
-- `terms` is null until the bundle has been indexed.
alter table sayso.bundles add revision bigint, add order_hash text, add scopes bigint[], add terms bigint[];
update sayso.bundles b set revision = h.sequence, order_hash = h.hash
from sayso.head h where b.chain = h.fleet and b.sequence = h.sequence;
create unique index on sayso.bundles (revision) where revision is not null;
create index on sayso.bundles (place) where terms is null;

-- The audit's index: the bundles that have an event of an approval, a requester, a conversation or a tool.
create table sayso.terms (term bigint, place bigint, primary key (term, place));
create function sayso.drop_terms() returns trigger language plpgsql set jit = off set enable_seqscan = off as $$
begin
    delete from sayso.terms t using gone, unnest(gone.terms) u(term) where t.term = u.term and t.place = gone.place;
    return null;
end $$;
create trigger drop_terms after delete on sayso.bundles referencing old table as gone
for each statement execute function sayso.drop_terms();

-- A change with an `agent` goes to that agent's sidecars alone. `chain` and `event` say which commit made it.
alter table sayso.changes add agent text, add chain text collate "C", add event bigint;
-- An approval's record holds `"key":{"agent":NAME,"requester":`, and NAME can hold no bare quote.
update sayso.changes payload set agent = (
    select convert_from(substring(body from name_at for name_end - name_at), 'UTF8')::json #>> '{}'
    from (
        select body, position('"key":{"agent":' in body) + 15 as name_at, position(',"requester":' in body) as name_end
        from sayso.changes c where c.key = payload.key and not c.is_payload limit 1
    ) record
) where is_payload;

-- How sidecars find the closed approvals that their replicas have dropped.
create table sayso.lists (
    list bigint,
    time timestamptz,
    key text collate "C",
    forget_time timestamptz not null,
    primary key (list, time, key)
);
create index on sayso.lists (forget_time);

-- What each sidecar last said of itself.
create table sayso.sidecars (
    sidecar text primary key,
    agent text not null,
    host text not null,
    version text not null,
    policy_version text not null,
    policy_refused boolean not null,
    executor boolean not null,
    contact_time timestamptz not null
);

-- Commits and shipments that have no place yet. Its rows live for a moment, so small ones are not compressed.
create table sayso.pending (
    id bigserial primary key,
    arrival timestamptz not null,
    chain text collate "C" not null,
    sequence bigint not null,
    hash text not null,
    lasting text not null,
    signature text not null,
    time timestamptz not null,
    expire_time timestamptz not null,
    terms bigint[],
    -- Of a commit: the scopes that it wrote, its entries for `lists`, and its changes.
    scopes bigint[],
    lists bigint[],
    list_times timestamptz[],
    list_changes integer[],
    keys text[],
    are_payloads boolean[],
    agents text[],
    forget_times timestamptz[],
    bodies bytea[],
    lines bytea not null,
    -- Of a shipment.
    thinned boolean not null,
    kept bytea,
    max_size bigint
) with (toast_tuple_target = 8160, autovacuum_vacuum_scale_factor = 0, vacuum_truncate = false);
alter table sayso.pending alter bodies set storage external;
do $$ begin
    alter table sayso.pending alter lines set compression lz4;
exception when feature_not_supported then
    null;
end $$;

drop function sayso.follow, sayso.shelf, sayso.commit, sayso.ship, sayso.tidy;

-- Moves what is pending to the changes and the audit. A commit that had to come after another got its id only once
-- that one was visible, so the order of the ids is one in which they could have run. Unless it `_waits`, it leaves the
-- work to whoever is at it, while that seems to be going well.
create function sayso.place(_waits boolean) returns void
language plpgsql set jit = off set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
declare
    oldest timestamptz;
    h sayso.head;
    was sayso.head;
    p record;
    ids bigint[];
    revisions bigint[];
    order_hashes text[];
    expire_times timestamptz[];
    thin_afters bigint[];
    payload_keys text[];
    n integer := 0;
begin
    select arrival into oldest from sayso.pending order by id limit 1;
    if not found then
        return;
    end if;
    perform sayso.begin_write();
    if _waits or oldest < clock_timestamp() - interval '1 second' then
        select * into h from sayso.head where one for update;
    else
        select * into h from sayso.head where one for update skip locked;
        if not found then
            return;
        end if;
    end if;
    was := h;

    for p in
        select id, hash, expire_time, octet_length(lines) as size, scopes is not null as is_commit,
            case when kept is not null then max_size end as max_size
        from sayso.pending order by id
    loop
        n := n + 1;
        ids[n] := p.id;
        if p.is_commit then
            h.sequence := h.sequence + 1;
            h.hash := encode(sha256(convert_to(h.hash || p.hash, 'UTF8')), 'hex');
            -- Commits expire in order, so that what is left of the running hash still verifies.
            h.expire_time := greatest(h.expire_time, p.expire_time);
        else
            h.bytes := h.bytes + p.size;
        end if;
        revisions[n] := case when p.is_commit then h.sequence end;
        order_hashes[n] := case when p.is_commit then h.hash end;
        expire_times[n] := case when p.is_commit then h.expire_time else p.expire_time end;
        thin_afters[n] := h.bytes + p.max_size;
    end loop;
    if n = 0 then
        return;
    end if;

    with taken as (
        delete from sayso.pending q
        using unnest(ids, revisions, order_hashes, expire_times, thin_afters) with ordinality
            u(id, revision, order_hash, expire_time, thin_after, n)
        where q.id = u.id and q.id = any(ids)
        returning q.*, u.revision, u.order_hash, u.expire_time as kept_until, u.thin_after, was.place + u.n as place
    ), bundled as (
        insert into sayso.bundles
        select chain, sequence, hash, lasting, signature, place, time, kept_until, lines, thinned, kept, thin_after,
            revision, order_hash, scopes, terms
        from taken
    ), indexed as (
        insert into sayso.terms select term, place from taken, unnest(terms) term on conflict do nothing
    ), listed as (
        insert into sayso.lists
        select l.list, l.time, keys[l.change], forget_times[l.change]
        from taken, unnest(lists, list_times, list_changes) l(list, time, change)
        on conflict do nothing
    ), changed as (
        insert into sayso.changes (sequence, ordinal, key, is_payload, agent, forget_time, body, chain, event)
        select revision, c.n, c.key, c.is_payload, c.agent, c.forget_time, c.body, chain, sequence
        from taken, unnest(keys, are_payloads, agents, forget_times, bodies) with ordinality
            c(key, is_payload, agent, forget_time, body, n)
        returning key, is_payload
    )
    select array_agg(key) into payload_keys from changed where is_payload;

    -- A replaced payload goes at once, since it may hold a secret. As a join, this would be planned to read them all.
    if payload_keys is not null then
        delete from sayso.changes earlier where key = any(payload_keys) and is_payload and sequence < (
            select max(later.sequence + 0) from sayso.changes later where later.key = earlier.key and later.is_payload
        );
    end if;
    update sayso.head
    set sequence = h.sequence, hash = h.hash, expire_time = h.expire_time, bytes = h.bytes, place = h.place + n
    where one;
end $$;

-- Places what is pending, and says how things then stand. `event` is the end of a sidecar's chain of commits.
create function sayso.refresh(_waits boolean, _sidecar text) returns table (
    version integer, fleet text, sequence bigint, hash text, event bigint, "time" timestamptz
) language plpgsql as $$
begin
    perform sayso.place(_waits);
    return query
    select h.version, h.fleet, h.sequence, h.hash,
        coalesce((select c.sequence from sayso.chains c where c.chain = h.fleet || '-' || _sidecar), 0), clock_timestamp()
    from sayso.head h;
end $$;

-- Whether a state that a sidecar saw is in this database's past, and no later commit has expired. After a restore or a
-- lossy failover it is not.
create function sayso.continues(_fleet text, _sequence bigint, _hash text) returns boolean
language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    return exists (
        select from sayso.head h where h.one and h.version = 2 and h.fleet = _fleet and (h.hash = _hash or exists (
            select from sayso.bundles b
            where b.revision = greatest(_sequence, 1) and (_sequence = 0 or b.order_hash = _hash)
        ))
    );
end $$;

-- Whether what a sidecar read still holds. Its replica has every commit up to `_sequence`, and its own up to `_event`.
-- Each of the `_scopes` may have been written as often as its `_slack` by commits that the replica lacks.
create function sayso.still_holds(
    _fleet text, _sequence bigint, _hash text, _chain text, _event bigint, _scopes bigint[], _slack integer[]
) returns boolean language plpgsql stable
set jit = off set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
begin
    return sayso.continues(_fleet, _sequence, _hash) and not exists (
        select from (
            select chain, sequence, scopes from sayso.pending where id > 0
            union all
            select chain, sequence, scopes from sayso.bundles where revision > _sequence
        ) unseen, unnest(unseen.scopes) written
        where (unseen.chain <> _chain or unseen.sequence > _event) and unseen.scopes && _scopes
        group by written having count(*) > _slack[array_position(_scopes, written)]
    );
end $$;

create function sayso.any_listed(_lists bigint[]) returns boolean language plpgsql stable
set jit = off set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
begin
    return exists (select from sayso.lists where list = any(_lists))
        or exists (select from sayso.pending where id > 0 and lists && _lists);
end $$;

-- Takes locks in the order given, until the transaction ends or else `_for_session`. A negative number is a shared lock.
create function sayso.lock(_locks integer[], _for_session boolean default false) returns void language plpgsql as $$
declare
    number integer;
begin
    foreach number in array _locks loop
        if _for_session and number < 0 then
            perform pg_advisory_lock_shared(1935767923, -number);
        elsif _for_session then
            perform pg_advisory_lock(1935767923, number);
        elsif number < 0 then
            perform pg_advisory_xact_lock_shared(1935767923, -number);
        else
            perform pg_advisory_xact_lock(1935767923, number);
        end if;
    end loop;
end $$;

-- Adds a run of a chain, if it comes right after what is there. A chain's bundles expire in order, so that what is left
-- of it still verifies.
create function sayso.append(_after bigint, _new sayso.pending) returns boolean
language plpgsql set jit = off set enable_seqscan = off as $$
begin
    if _after = 0 then
        insert into sayso.chains (chain) values (_new.chain) on conflict do nothing;
    end if;
    update sayso.chains
    set sequence = _new.sequence, hash = _new.hash, lasting = _new.lasting, expire_time = greatest(expire_time, _new.expire_time)
    where chain = _new.chain and sequence = _after
    returning expire_time into _new.expire_time;
    if not found then
        return false;
    end if;
    _new.id := nextval('sayso.pending_id_seq');
    _new.arrival := clock_timestamp();
    insert into sayso.pending values (_new.*);
    return true;
end $$;

-- Commits changes and their events, if what they were decided on still holds and the `_empty` lists are empty.
-- The outcome is `done`, `stale` or `listed`.
create procedure sayso.commit(
    _fleet text, _sequence bigint, _hash text, _event bigint, _scopes bigint[], _slack integer[], _empty bigint[],
    _locks integer[], _patience text, _new sayso.pending, inout outcome text
) language plpgsql as $$
begin
    -- At a stricter level, the check below would not see what was committed while it waited for its locks.
    if current_setting('transaction_isolation') <> 'read committed' then
        commit;
        set transaction isolation level read committed;
    end if;
    outcome := 'stale';
    perform sayso.begin_write(), set_config('lock_timeout', _patience, true);
    begin
        perform sayso.lock(_locks);
    exception when lock_not_available or deadlock_detected then
        return;
    end;
    if not sayso.still_holds(_fleet, _sequence, _hash, _new.chain, _event, _scopes, _slack) then
        return;
    end if;
    if _empty <> '{}' and sayso.any_listed(_empty) then
        outcome := 'listed';
        return;
    end if;
    if abs(extract(epoch from clock_timestamp() - _new.time)) > 2.5 then
        raise 'the commit came too late: its time limits were judged over 2.5 s ago';
    end if;
    if sayso.append(_event, _new) then
        outcome := 'done';
    end if;
end $$;

-- Adds a run of a sidecar's journal. Sidecars of version 1 still call this during an upgrade, without `_terms`.
create function sayso.ship(
    _after bigint, _chain text, _sequence bigint, _hash text, _lasting text, _signature text, _time timestamptz,
    _expire_time timestamptz, _lines bytea, _thinned boolean, _kept bytea, _max_size bigint, _terms bigint[] default null
) returns boolean language plpgsql as $$
declare
    run sayso.pending;
begin
    perform sayso.begin_write();
    select _chain, _sequence, _hash, _lasting, _signature, _time, _expire_time, _lines, _thinned, _kept, _max_size, _terms
    into run.chain, run.sequence, run.hash, run.lasting, run.signature, run.time, run.expire_time, run.lines,
        run.thinned, run.kept, run.max_size, run.terms;
    if not sayso.append(_after, run) then
        return false;
    end if;
    -- A shipment is large, and is better moved here than by a sidecar that has a call waiting.
    perform sayso.place(false);
    return true;
end $$;

-- The next changes, each beside the head as of the same moment. With `_latest`, only each key's last. It leaves out
-- what is for other agents, and the sidecar's own commits up to `_event`. The end of the sidecar's chain is null while
-- a later commit of its own has no place. A change is `listed` unless version 1 made it.
create function sayso.follow(
    _fleet text, _sequence bigint, _hash text, _at bigint, _ordinal integer, _latest boolean, _rows bigint, _bytes bigint,
    _agent text, _sidecar text, _event bigint
) returns table (
    fleet text, revision bigint, order_hash text, pruned bigint, continues boolean, sequence bigint, hash text, lasting text,
    at bigint, ordinal integer, key text, is_payload boolean, is_listed boolean, body bytea
) language plpgsql stable
set jit = off set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan as $$
declare
    h sayso.head;
    own_chain text;
begin
    select * into h from sayso.head where one;
    own_chain := h.fleet || '-' || _sidecar;
    select m.pruned into pruned from sayso.marks m where m.one;
    continues := sayso.continues(_fleet, _sequence, _hash);
    if not exists (select from sayso.pending p where p.id > 0 and p.chain = own_chain and p.sequence > _event) then
        select c.sequence, c.hash, c.lasting into sequence, hash, lasting from sayso.chains c where c.chain = own_chain;
        sequence := coalesce(sequence, 0);
    end if;
    return query
    select h.fleet, h.sequence, h.hash, follow.pruned, follow.continues, follow.sequence, follow.hash, follow.lasting,
        page.sequence, page.ordinal, page.key, page.is_payload, page.chain is not null, page.body
    from (select) always left join (
        select n.*, sum(octet_length(n.body)) over (order by n.sequence, n.ordinal) - octet_length(n.body) as before
        from (
            select * from sayso.changes c
            where (c.sequence, c.ordinal) > (_at, _ordinal) and (c.agent is null or c.agent = _agent)
                and (c.chain = own_chain and c.event <= _event) is not true
                and not (_latest and exists (
                    select from sayso.changes later where later.key = c.key and later.is_payload = c.is_payload
                        and (later.sequence, later.ordinal) > (c.sequence, c.ordinal)
                ))
            order by c.sequence, c.ordinal limit _rows
        ) n
    ) page on page.before < _bytes
    order by page.sequence, page.ordinal;
end $$;

-- The last version of a record.
create function sayso.record(_key text) returns bytea
language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    return (
        select body from sayso.changes where key = _key and is_payload = false order by sequence desc, ordinal desc limit 1
    );
end $$;

-- The records of a list that are not forgotten by `_now`: `_count` from a time on, or else the last, with any ties.
create function sayso.listed(_list bigint, _from timestamptz, _count bigint, _now timestamptz) returns setof bytea
language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    if _from is null then
        return query select sayso.record(l.key) from (
            select key from sayso.lists where list = _list and forget_time > _now order by time desc fetch first row with ties
        ) l;
    else
        return query select sayso.record(l.key) from (
            select key from sayso.lists where list = _list and time >= _from and forget_time > _now
            order by time fetch first (_count) rows with ties
        ) l;
    end if;
end $$;

-- The payloads of the first of these approvals, up to about 4 MiB. One that is gone is empty.
create function sayso.payloads(_ids text[]) returns table (id text, body bytea)
language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    return query
    select p.id, coalesce(p.body, '') from (
        select u.id, c.body, sum(octet_length(c.body)) over (order by u.n) - octet_length(c.body) as before
        from unnest(_ids) with ordinality u(id, n)
        left join sayso.changes c on c.key = 'approval/' || u.id and c.is_payload
    ) p where p.body is null or p.before < 4194304;
end $$;

-- About a MiB of the audit from a place on, each bundle beside how the audit stood at that moment. With a `_term`, it
-- leaves out the bundles that are known to lack it.
create function sayso.shelf(_from bigint, _term bigint default null) returns table (
    fleet text, last bigint, trimmed bigint, place bigint, chain text, sequence bigint, hash text, lasting text,
    signature text, "time" timestamptz, lines bytea, thinned boolean, order_hash text
) language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
declare
    places bigint[];
begin
    if _term is null then
        places := array(select b.place from sayso.bundles b where b.place >= _from order by b.place limit 256);
    else
        places := array(
            (select t.place from sayso.terms t where t.term = _term and t.place >= _from order by t.place limit 256)
            union
            (select b.place from sayso.bundles b where b.terms is null and b.place >= _from order by b.place limit 256)
            order by 1 limit 256
        );
    end if;
    return query
    select h.fleet, h.place, m.trimmed, p.place, p.chain, p.sequence, p.hash, p.lasting, p.signature, p.time, p.lines,
        p.thinned, p.order_hash
    from sayso.head h cross join sayso.marks m left join (
        select b.*, sum(octet_length(b.lines)) over (order by b.place) - octet_length(b.lines) as before
        from sayso.bundles b where b.place = any(places)
    ) p on p.before < 1048576
    order by p.place;
end $$;

-- Indexes bundles that have no terms. Each of the `_terms` belongs to the bundle at the same position of `_owners`.
create function sayso.add_terms(_places bigint[], _owners bigint[], _terms bigint[]) returns void
language plpgsql set jit = off set enable_seqscan = off as $$
begin
    with indexed as (
        update sayso.bundles b set terms = array(select term from unnest(_owners, _terms) u(owner, term) where owner = b.place)
        where b.place = any(_places) and b.terms is null
        returning b.place, b.terms
    )
    insert into sayso.terms select term, place from indexed, unnest(terms) term on conflict do nothing;
end $$;

-- One short step of retention. True if there may be more to do. It deletes by the earlier of the database's clock
-- and the sidecar's, so that a jump of either deletes nothing.
create function sayso.tidy(_now timestamptz default now()) returns boolean
language plpgsql set jit = off set enable_seqscan = off as $$
declare
    was sayso.marks;
    done sayso.marks;
    forgotten bigint;
    expired bigint;
    thinned_out bigint;
begin
    select * into was from sayso.marks for update skip locked;
    if not found then
        return false;
    end if;
    done := was;
    _now := least(_now, now());

    -- For a minute every change is kept, so that watchers on other replicas see each one.
    select coalesce(max(sequence), was.compacted) into done.compacted from (
        select sequence, time from sayso.changes where sequence > was.compacted order by sequence limit 2000
    ) next where time < _now - interval '1 minute';
    delete from sayso.changes earlier using sayso.changes later
    where later.sequence > was.compacted and later.sequence <= done.compacted and earlier.key = later.key
        and not earlier.is_payload and not later.is_payload
        and (earlier.sequence, earlier.ordinal) < (later.sequence, later.ordinal);

    with gone as (
        delete from sayso.changes
        where key = any(array(
            select key from sayso.changes c where forget_time < _now - interval '1 hour' and not exists (
                select from sayso.changes later where later.key = c.key and not later.is_payload
                    and (later.sequence, later.ordinal) > (c.sequence, c.ordinal)
            ) limit 500
        ))
        returning sequence
    )
    select greatest(was.pruned, max(sequence)), count(*) into done.pruned, forgotten from gone;
    with gone as (
        delete from sayso.lists where (list, time, key) in (
            select list, time, key from sayso.lists where forget_time < _now order by forget_time limit 2000
        )
        returning key
    )
    select forgotten + count(*) into forgotten from gone;

    with gone as (
        delete from sayso.bundles
        where place = any(array(
            select place from sayso.bundles where expire_time < _now order by expire_time, place limit 200
        ))
        returning place
    )
    select greatest(done.trimmed, max(place)), count(*) into done.trimmed, expired from gone;

    -- A chain's last bundle stays whole, or the chain would look cut.
    with due as (
        select place, octet_length(kept) = 0 as is_empty from sayso.bundles b
        where thin_after < (select bytes from sayso.head)
            and not exists (select from sayso.chains c where c.chain = b.chain and c.sequence = b.sequence)
        order by thin_after limit 200
    ), emptied as (
        delete from sayso.bundles where place = any(array(select place from due where is_empty))
    ), thinned as (
        update sayso.bundles set lines = kept, thinned = true, kept = null, thin_after = null
        where place = any(array(select place from due where not is_empty))
    )
    select greatest(done.trimmed, max(place)), count(*) into done.trimmed, thinned_out from due;

    -- A chain that is removed begins again, and a second bundle with the same number could never be given a place.
    delete from sayso.chains c where expire_time < _now - interval '30 days'
        and not exists (select from sayso.bundles b where b.chain = c.chain)
        and not exists (select from sayso.pending p where p.id > 0 and p.chain = c.chain);
    if done <> was then
        update sayso.marks m set compacted = done.compacted, pruned = done.pruned, trimmed = done.trimmed where m.one;
    end if;
    return done <> was or forgotten + expired + thinned_out > 0;
end $$;

-- Run this on a restored backup before any sidecar can reach it. What was open or stood then may have been spent or
-- revoked since, so all of that goes. The history gets a new name, so that replicas reload and old cursors are refused.
create or replace function sayso.after_restore() returns void language sql as $$
    select sayso.place(true);
    update sayso.head set fleet = default;
    delete from sayso.changes where split_part(key, '/', 1) in ('approval', 'grant', 'pass', 'standing');
    delete from sayso.lists;
$$;
