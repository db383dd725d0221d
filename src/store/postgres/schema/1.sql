-- The database orders and keeps what sidecars have decided. It knows none of the rules.

-- Whatever takes a place in the changes or the audit updates this one row, and so holds its lock until it commits.
-- Places therefore become visible in order, and no follower or cursor can skip a late one.
create table sayso.head (
    one boolean primary key default true check (one),
    version integer not null,
    -- Names this history, and the chain of the events that transactions make.
    fleet text not null default substr(md5(random()::text || clock_timestamp()::text), 1, 16),
    -- The end of that chain, which is also the revision of the state.
    sequence bigint not null default 0,
    hash text not null default repeat('0', 64),
    lasting text not null default repeat('0', 64),
    expire_time timestamptz,
    -- The last bundle, and the size of all that have been shipped.
    place bigint not null default 0,
    bytes bigint not null default 0
);
insert into sayso.head (version) values (1);

-- How far `tidy` has come. It has its own row, so that it never waits for the head.
create table sayso.marks (
    one boolean primary key default true check (one),
    compacted bigint not null default 0,
    -- A follower behind this sequence may have missed a record's last change.
    pruned bigint not null default 0,
    -- The last bundle that has lost events.
    trimmed bigint not null default 0
);
insert into sayso.marks default values;

-- The log that replicas follow. The last row of each key is the live state, so it is the snapshot too.
create table sayso.changes (
    sequence bigint,
    ordinal integer,
    key text collate "C" not null,
    -- An approval's whole arguments and resume state, rather than its record.
    is_payload boolean not null,
    -- Not text or jsonb, which refuse U+0000 and respell numbers.
    body bytea not null,
    time timestamptz not null default now(),
    forget_time timestamptz,
    primary key (sequence, ordinal)
);
create index on sayso.changes (key, is_payload, sequence, ordinal);
create index on sayso.changes (forget_time) where forget_time is not null;

-- The audit: runs of journal lines, each with the end of its chain and a signature over that.
create table sayso.bundles (
    chain text collate "C",
    sequence bigint,
    hash text not null,
    lasting text not null,
    signature text not null,
    place bigint unique,
    time timestamptz not null,
    expire_time timestamptz not null,
    lines bytea not null,
    thinned boolean not null,
    -- What is left of `lines` once `head.bytes` passes `thin_after`.
    kept bytea,
    thin_after bigint,
    primary key (chain, sequence)
);
create index on sayso.bundles (time);
create index on sayso.bundles (expire_time, place);
create index on sayso.bundles (thin_after) where thin_after is not null;
do $$ begin
    alter table sayso.bundles alter lines set compression lz4;
exception when feature_not_supported then
    null;
end $$;

-- How much of each sidecar's journal has been shipped.
create table sayso.chains (
    chain text collate "C" primary key,
    sequence bigint not null default 0,
    hash text not null default '',
    expire_time timestamptz
);

-- The functions below steer the planner. These tables are often far larger or smaller than their statistics say, and a
-- wrong guess costs a scan of the whole table, or 300 ms of compiling.

-- The next changes, each beside the head as of the same moment. With `_latest`, only each key's last. `continues` says
-- whether the state that the follower last saw is in this database's past: after a restore or a lossy failover it is not.
create function sayso.follow(
    _fleet text, _sequence bigint, _hash text, _at bigint, _ordinal integer, _latest boolean, _rows bigint, _bytes bigint
) returns table (
    fleet text, sequence bigint, hash text, lasting text, pruned bigint, continues boolean,
    at bigint, ordinal integer, key text, is_payload boolean, body bytea
) language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    return query
    select h.fleet, h.sequence, h.hash, h.lasting, m.pruned,
        h.fleet = _fleet and (_sequence = 0 or h.hash = _hash or exists (
            select from sayso.bundles b where b.chain = _fleet and b.sequence = _sequence and b.hash = _hash
        )),
        page.sequence, page.ordinal, page.key, page.is_payload, page.body
    from sayso.head h cross join sayso.marks m left join (
        select n.*, sum(octet_length(n.body)) over (order by n.sequence, n.ordinal) - octet_length(n.body) as before
        from (
            select * from sayso.changes c
            where (c.sequence, c.ordinal) > (_at, _ordinal) and not (_latest and exists (
                select from sayso.changes later where later.key = c.key and later.is_payload = c.is_payload
                    and (later.sequence, later.ordinal) > (c.sequence, c.ordinal)
            ))
            order by c.sequence, c.ordinal limit _rows
        ) n
    ) page on page.before < _bytes
    order by page.sequence, page.ordinal;
end $$;

-- About a MiB of the audit from a place on, each bundle beside how the audit stood at that moment.
create function sayso.shelf(_from bigint) returns table (
    fleet text, last bigint, trimmed bigint, place bigint, chain text, sequence bigint, hash text, lasting text,
    signature text, "time" timestamptz, lines bytea, thinned boolean
) language plpgsql stable set jit = off set enable_seqscan = off set enable_bitmapscan = off as $$
begin
    return query
    select h.fleet, h.place, m.trimmed, p.place, p.chain, p.sequence, p.hash, p.lasting, p.signature, p.time, p.lines, p.thinned
    from sayso.head h cross join sayso.marks m left join (
        select n.*, sum(octet_length(n.lines)) over (order by n.place) - octet_length(n.lines) as before
        from (select * from sayso.bundles b where b.place >= _from order by b.place limit 256) n
    ) p on p.before < 1048576
    order by p.place;
end $$;

-- For this transaction alone, since a pooler shares the session.
create function sayso.begin_write() returns void language plpgsql as $$
begin
    perform set_config('lock_timeout', '2s', true);
    if current_setting('synchronous_commit') = 'off' then
        perform set_config('synchronous_commit', 'on', true);
    end if;
end $$;

-- Commits changes and their events, if the state is still the one that they were decided on.
create function sayso.commit(
    _previous text, _chain text, _sequence bigint, _hash text, _lasting text, _signature text, _time timestamptz,
    _expire_time timestamptz, _lines bytea, _keys text[], _is_payload boolean[], _bodies bytea[], _forget timestamptz[]
) returns boolean language plpgsql set jit = off set enable_seqscan = off as $$
declare
    taken sayso.head;
begin
    perform sayso.begin_write();
    -- A chain's bundles expire in order, so that what is left of it still verifies.
    update sayso.head h
    set sequence = _sequence, hash = _hash, lasting = _lasting, place = h.place + 1,
        expire_time = greatest(h.expire_time, _expire_time)
    where h.hash = _previous and h.fleet = _chain and h.version = 1
    returning * into taken;
    if not found then
        return false;
    end if;
    if abs(extract(epoch from clock_timestamp() - _time)) > 2.5 then
        raise 'the commit came too late: its time limits were judged over 2.5 s ago';
    end if;
    -- A replaced payload goes at once, since it may hold a secret.
    if true = any(_is_payload) then
        delete from sayso.changes
        where is_payload and key = any(array(select k from unnest(_keys, _is_payload) u(k, p) where p));
    end if;
    insert into sayso.changes (sequence, ordinal, key, is_payload, body, forget_time)
    select _sequence, n, k, p, b, f from unnest(_keys, _is_payload, _bodies, _forget) with ordinality u(k, p, b, f, n);
    insert into sayso.bundles
    values (_chain, _sequence, _hash, _lasting, _signature, taken.place, _time, taken.expire_time, _lines, false);
    return true;
end $$;

-- Adds a run of a sidecar's journal, if it comes right after what is there.
create function sayso.ship(
    _after bigint, _chain text, _sequence bigint, _hash text, _lasting text, _signature text, _time timestamptz,
    _expire_time timestamptz, _lines bytea, _thinned boolean, _kept bytea, _max_size bigint
) returns boolean language plpgsql set jit = off set enable_seqscan = off as $$
declare
    taken sayso.head;
begin
    perform sayso.begin_write();
    insert into sayso.chains (chain) values (_chain) on conflict do nothing;
    update sayso.chains set sequence = _sequence, hash = _hash, expire_time = greatest(expire_time, _expire_time)
    where chain = _chain and sequence = _after
    returning expire_time into _expire_time;
    if not found then
        return false;
    end if;
    -- The bulk is written first, and the head is held only to give it a place.
    insert into sayso.bundles
    values (_chain, _sequence, _hash, _lasting, _signature, null, _time, _expire_time, _lines, _thinned, _kept);
    update sayso.head h set place = h.place + 1, bytes = h.bytes + octet_length(_lines) where h.one returning * into taken;
    update sayso.bundles set place = taken.place, thin_after = case when _kept is not null then taken.bytes + _max_size end
    where chain = _chain and sequence = _sequence;
    return true;
end $$;

-- One short step of retention. True if there may be more to do.
create function sayso.tidy() returns boolean language plpgsql set jit = off set enable_seqscan = off as $$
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

    -- For a minute every change is kept, so that watchers on other replicas see each one.
    select coalesce(max(sequence), was.compacted) into done.compacted from (
        select sequence, time from sayso.changes where sequence > was.compacted order by sequence limit 2000
    ) next where time < now() - interval '1 minute';
    delete from sayso.changes earlier using sayso.changes later
    where later.sequence > was.compacted and later.sequence <= done.compacted and earlier.key = later.key
        and not earlier.is_payload and not later.is_payload
        and (earlier.sequence, earlier.ordinal) < (later.sequence, later.ordinal);

    with gone as (
        delete from sayso.changes
        where key = any(array(
            select key from sayso.changes c where forget_time < now() - interval '1 hour' and not exists (
                select from sayso.changes later where later.key = c.key and not later.is_payload
                    and (later.sequence, later.ordinal) > (c.sequence, c.ordinal)
            ) limit 500
        ))
        returning sequence
    )
    select greatest(was.pruned, max(sequence)), count(*) into done.pruned, forgotten from gone;

    with gone as (
        delete from sayso.bundles
        where place = any(array(
            select place from sayso.bundles where expire_time < now() order by expire_time, place limit 200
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

    delete from sayso.chains where expire_time < now() - interval '30 days';
    if done <> was then
        update sayso.marks m set compacted = done.compacted, pruned = done.pruned, trimmed = done.trimmed where m.one;
    end if;
    return done <> was or forgotten + expired + thinned_out > 0;
end $$;

-- Run this on a restored backup before any sidecar can reach it. What was open then may have been spent since, so
-- every approval and grant goes. The history gets a new name, so that replicas reload and old cursors are refused.
create function sayso.after_restore() returns void language sql as $$
    update sayso.head set fleet = default, sequence = default, hash = default, lasting = default;
    update sayso.marks set compacted = default, pruned = default;
    with gone as (delete from sayso.changes returning *)
    insert into sayso.changes
    select 0, row_number() over (order by key), key, is_payload, body, time, forget_time from (
        select distinct on (key) * from gone
        where key not like 'approval/%' and key not like 'grant/%' and key not like 'pass/%'
        order by key, sequence desc, ordinal desc
    ) live;
$$;
