-- Gives each payload to its own agent's sidecars alone, lets a freeze go first, keeps a clock's jump from deleting, and
-- knows of standing approvals.

update sayso.head set version = 2;

-- Of a payload. An approval's record holds `"key":{"agent":NAME,"requester":`, and NAME can hold no bare quote.
alter table sayso.changes add agent text;
update sayso.changes payload set agent = (
    select convert_from(substring(body from name_at for name_end - name_at), 'UTF8')::json #>> '{}'
    from (
        select body, position('"key":{"agent":' in body) + 15 as name_at, position(',"requester":' in body) as name_end
        from sayso.changes c where c.key = payload.key and not c.is_payload limit 1
    ) record
) where is_payload;

drop function sayso.follow, sayso.commit, sayso.tidy;

-- The next changes, each beside the head as of the same moment. With `_latest`, only each key's last. `continues` says
-- whether the state that the follower last saw is in this database's past: after a restore or a lossy failover it is not.
-- Payloads are those of `_agent` alone.
create function sayso.follow(
    _fleet text, _sequence bigint, _hash text, _at bigint, _ordinal integer, _latest boolean, _rows bigint, _bytes bigint,
    _agent text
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
            where (c.sequence, c.ordinal) > (_at, _ordinal) and (not c.is_payload or c.agent = _agent) and not (_latest and exists (
                select from sayso.changes later where later.key = c.key and later.is_payload = c.is_payload
                    and (later.sequence, later.ordinal) > (c.sequence, c.ordinal)
            ))
            order by c.sequence, c.ordinal limit _rows
        ) n
    ) page on page.before < _bytes
    order by page.sequence, page.ordinal;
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

-- Keeps everyone else from committing until this transaction ends. Lock 2 is the turn. Sidecars queue for it behind
-- lock 1, which an urgent one passes, so that it waits only for the turn in progress.
create function sayso.take_turn(_is_urgent boolean) returns void language plpgsql as $$
begin
    if not _is_urgent then
        perform pg_advisory_xact_lock(1935767923, 1);
    end if;
    perform pg_advisory_xact_lock(1935767923, 2);
end $$;

-- Commits changes and their events, if the state is still the one that they were decided on. A change that has an agent
-- is a payload.
create function sayso.commit(
    _previous text, _chain text, _sequence bigint, _hash text, _lasting text, _signature text, _time timestamptz,
    _expire_time timestamptz, _lines bytea, _keys text[], _agents text[], _bodies bytea[], _forget timestamptz[],
    _has_turn boolean
) returns boolean language plpgsql set jit = off set enable_seqscan = off as $$
declare
    taken sayso.head;
begin
    -- Waiting for another sidecar's turn to end would be in vain, since it is about to change the state.
    if not _has_turn and not pg_try_advisory_xact_lock_shared(1935767923, 2) then
        return false;
    end if;
    perform sayso.begin_write();
    -- A chain's bundles expire in order, so that what is left of it still verifies.
    update sayso.head h
    set sequence = _sequence, hash = _hash, lasting = _lasting, place = h.place + 1,
        expire_time = greatest(h.expire_time, _expire_time)
    where h.hash = _previous and h.fleet = _chain and h.version = 2
    returning * into taken;
    if not found then
        return false;
    end if;
    if abs(extract(epoch from clock_timestamp() - _time)) > 2.5 then
        raise 'the commit came too late: its time limits were judged over 2.5 s ago';
    end if;
    -- A replaced payload goes at once, since it may hold a secret.
    if array_remove(_agents, null) <> '{}' then
        delete from sayso.changes
        where is_payload and key = any(array(select k from unnest(_keys, _agents) u(k, a) where a is not null));
    end if;
    insert into sayso.changes (sequence, ordinal, key, is_payload, agent, body, forget_time)
    select _sequence, n, k, a is not null, a, b, f
    from unnest(_keys, _agents, _bodies, _forget) with ordinality u(k, a, b, f, n);
    insert into sayso.bundles
    values (_chain, _sequence, _hash, _lasting, _signature, taken.place, _time, taken.expire_time, _lines, false);
    return true;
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

    delete from sayso.chains where expire_time < _now - interval '30 days';
    if done <> was then
        update sayso.marks m set compacted = done.compacted, pruned = done.pruned, trimmed = done.trimmed where m.one;
    end if;
    return done <> was or forgotten + expired + thinned_out > 0;
end $$;

-- Run this on a restored backup before any sidecar can reach it. What was open or stood then may have been spent or
-- revoked since, so all of that goes. The history gets a new name, so that replicas reload and old cursors are refused.
create or replace function sayso.after_restore() returns void language sql as $$
    update sayso.head set fleet = default, sequence = default, hash = default, lasting = default;
    update sayso.marks set compacted = default, pruned = default;
    with gone as (delete from sayso.changes returning *)
    insert into sayso.changes
    select 0, row_number() over (order by key), key, is_payload, body, time, forget_time from (
        select distinct on (key) * from gone
        where split_part(key, '/', 1) not in ('approval', 'grant', 'pass', 'standing')
        order by key, sequence desc, ordinal desc
    ) live;
$$;
