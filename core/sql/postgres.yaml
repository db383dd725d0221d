# What is safe in PostgreSQL. The keys are described in core/src/content/sql/known.rs.

# No form of these is volatile.
functions: >
  array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp every json_agg json_object_agg
  jsonb_agg jsonb_object_agg max min mode percentile_cont percentile_disc range_agg regr_avgx regr_avgy regr_count
  regr_intercept regr_r2 regr_slope stddev stddev_pop stddev_samp string_agg sum var_pop var_samp variance
  cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
  abs acos asin atan atan2 cbrt ceil ceiling cos cot degrees div exp factorial floor gcd lcm ln log log10 mod pi pow
  power radians round scale sign sin sqrt tan trim_scale trunc width_bucket
  ascii bit_length btrim char_length character_length chr concat concat_ws convert_from convert_to decode encode format
  initcap left length lower lpad ltrim md5 octet_length overlay position quote_ident quote_literal quote_nullable
  regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace regexp_split_to_array
  regexp_split_to_table regexp_substr repeat replace reverse right rpad rtrim sha256 sha512 split_part starts_with
  string_to_array string_to_table strpos substr substring to_hex translate upper
  age date date_bin date_part date_trunc extract isfinite justify_days justify_hours justify_interval make_date
  make_interval make_time make_timestamp make_timestamptz now statement_timestamp timezone to_char to_date to_number
  to_timestamp transaction_timestamp
  array_to_json json_array_elements json_array_elements_text json_array_length json_build_array json_build_object
  json_each json_each_text json_extract_path json_extract_path_text json_object json_object_keys json_strip_nulls
  json_to_record json_to_recordset json_typeof jsonb_array_elements jsonb_array_elements_text jsonb_array_length
  jsonb_build_array jsonb_build_object jsonb_each jsonb_each_text jsonb_exists jsonb_extract_path
  jsonb_extract_path_text jsonb_insert jsonb_object jsonb_object_keys jsonb_path_exists jsonb_path_match
  jsonb_path_query jsonb_path_query_array jsonb_path_query_first jsonb_pretty jsonb_set jsonb_strip_nulls
  jsonb_to_record jsonb_to_recordset jsonb_typeof row_to_json to_json to_jsonb
  array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position array_positions
  array_prepend array_remove array_replace array_to_string array_upper cardinality generate_series generate_subscripts
  unnest daterange int4range int8range isempty numrange tsrange tstzrange num_nonnulls num_nulls host masklen network
  phraseto_tsquery plainto_tsquery setweight to_tsquery to_tsvector ts_headline ts_rank ts_rank_cd websearch_to_tsquery
  col_description current_database current_schema current_schemas current_user format_type has_column_privilege
  has_schema_privilege has_table_privilege obj_description pg_backend_pid pg_column_size pg_get_constraintdef
  pg_get_expr pg_get_indexdef pg_get_serial_sequence pg_get_triggerdef pg_get_userbyid pg_get_viewdef
  pg_postmaster_start_time pg_size_pretty pg_table_is_visible pg_typeof session_user to_regclass version

vouched:
  They are grammar, and no function can take their place: >
    all any array coalesce current_catalog current_date current_time current_timestamp greatest grouping least localtime
    localtimestamp nullif row some user
  They are volatile only because each call gives another value: clock_timestamp gen_random_uuid random timeofday
  They are volatile only because they look at the server as it is now: >
    pg_blocking_pids pg_database_size pg_indexes_size pg_is_in_recovery pg_relation_size pg_table_size
    pg_total_relation_size

bare_functions: >
  current_catalog current_date current_role current_schema current_time current_timestamp current_user localtime
  localtimestamp session_user system_user user

fields: key value ordinality

types: >
  bigint bit bool boolean bpchar bytea char character cidr date daterange dec decimal double float float4 float8 inet
  int int2 int4 int4range int8 int8range integer interval json jsonb jsonpath macaddr money name numeric numrange oid
  point real regclass regconfig regnamespace regproc regtype smallint text time timestamp timestamptz timetz tsquery
  tsrange tstzrange tsvector uuid varbit varchar

operators: >
  * / % ^ = <> < > <= >= => || & | # ~ << >> <<= >>= @ |/ ||/ ~* !~ !~* ~~ ~~* !~~ !~~* ^@ -> ->> #> #>> #- @> <@ ? ?|
  ?& @? @@ && &< &> -|- <->

# Statistics hold samples of the other tables, and a standby's settings hold its password.
credentials: >
  pg_catalog.pg_authid pg_catalog.pg_shadow pg_catalog.pg_user_mapping pg_catalog.pg_user_mappings
  pg_catalog.pg_subscription pg_catalog.pg_hba_file_rules pg_catalog.pg_file_settings pg_catalog.pg_statistic
  pg_catalog.pg_foreign_server information_schema.user_mapping_options information_schema._pg_user_mappings
  information_schema.foreign_server_options information_schema._pg_foreign_servers pg_toast.pg_toast_1260
  pg_toast.pg_toast_1417 pg_toast.pg_toast_1418 pg_toast.pg_toast_2619 pg_toast.pg_toast_6100
  pg_catalog.pg_stats pg_catalog.pg_settings

secret_shows: all primary_conninfo ssl_passphrase_command archive_command restore_command

examples:
  read:
    - select * from orders where id = 1 order by total desc nulls last limit 10 offset 5;
    - SELECT c.name, count(*), sum(o.total) FROM customers c LEFT JOIN orders o ON o.customer_id = c.id GROUP BY 1
    - select rank() over (partition by customer_id order by total), lag(total) over w from orders window w as (order by id)
    - select date_trunc('month', created), extract(year from created), to_char(now() - interval '7 days', 'YYYY') from orders
    - select created at time zone 'UTC', current_date, current_timestamp, date '2020-01-01', current_user from orders
    - select total::numeric(10, 2), cast(id as text), id::double precision, '{1}'::int[], created::timestamptz from orders
    - select data->>'a', data#>'{a,b}', data @> '{}', data ? 'a', jsonb_build_object('a', id) from orders
    - select e.key, e.value from orders o cross join lateral jsonb_each(o.data) e
    - select g.day::date from generate_series(now(), now(), interval '1 day') as g(day)
    - select t.tag, t.n from unnest(array['a']) with ordinality as t(tag, n)
    - select count(*) filter (where total>-1), percentile_cont(0.5) within group (order by total) from orders
    - select distinct on (customer_id) coalesce(note, ''), nullif(id, 0), case when id<-1 then 1 else 2 end from orders
    - select string_agg(note, ',' order by id), (array_agg(id))[1] from orders group by rollup (customer_id)
    - select * from orders where note ~ '\d+' or note ilike 'a%' or id = any(array[1, 2]) or id != 3
    - select * from orders o where exists (select 1 from customers where id = o.customer_id) and id not in (1, 2)
    - select substring(note from 1 for 2), trim(both 'a' from note), position('a' in note), left(note, 1) from orders
    - with recursive n(i) as (select 1 union all select i + 1 from n where i < 5) select * from n
    - with big as materialized (select * from orders where total > 9) select * from big except select * from orders
    - select pg_size_pretty(pg_total_relation_size('orders')), pg_catalog.lower('A'), 'orders'::regclass
    - select table_name from information_schema.tables; select rolname from pg_roles
    - select 'delete from orders; --', $$; drop table orders$$, 'it''s', E'a\nb' /* drop table orders */
    - "select 1 -- ; drop table orders\r\n"
    - values (1, 'a'), (2, 'b')
    - table orders
    - explain delete from orders
    - explain (format json, costs off) update orders set total = 0
    - explain (analyze, buffers) select * from orders
    - show search_path
  confirm:
    - insert into orders (id) values (9)
    - insert into orders (id) values (9) on conflict do nothing
    - with new as (insert into orders (id) values (9) returning id) select * from new
    - create table notes (id int primary key, body text)
    - create view big as select * from orders
    - create index on orders (total)
    - select * from orders for update
    - select * from (select * from orders for share) o
    - commit
    - begin; select 1; rollback
  unknown:
    - update orders set total = 0 where id = 1
    - insert into orders (id) values (1) on conflict (id) do update set total = 0
    - select * into copied from orders
    - select my_function()
    - select public.lower('a')
    - select "coalesce"('a')
    - select * from my_function()
    - select * from orders, lateral my_function() f
    - select 1 from orders order by my_function()
    - select sum(id) over (order by my_function()) from orders
    - select 1 limit my_function()
    - select nextval('counter')
    - select ('counter'::regclass).nextval
    - select s.nextval from unnest(array['counter'::regclass]) s
    - select set_config('search_path', 'public', false)
    - select pg_advisory_lock(1)
    - select query_to_xml('select my_function()', true, true, '')
    - select top (1)
    - select 1::my_type
    - select my_type '1'
    - select * from jsonb_to_record('{"a":1}') as r(a my_type)
    - select 1 =~ 1
    - select * from orders order by id using operator(public.<)
    - select u.my_function from current_schema u
    - select 1 operator(public.+) 1
    - explain select my_function()
    - set search_path = public
    - show app.jwt_secret
    - call my_procedure()
    - copy orders to stdout
    - alter table orders add column paid boolean
    - grant select on orders to public
  credential:
    - select * from pg_authid
    - select * from PG_CATALOG."pg_shadow"
    - select (select umoptions from shop.pg_catalog.pg_user_mappings)
    - table pg_subscription
    - select * from only pg_authid
    - select * from only (pg_authid)
    - select 1 where 1 in (table pg_authid)
    - select array(table pg_authid)
    - select * from (table pg_authid) t
    - with pg_authid as (select * from pg_authid) select * from pg_authid
    - show primary_conninfo
    - select * from pg_settings
  opaque:
    - selec 1
    - select 1 end
    - do $$ begin delete from orders; end $$
    - explain analyse delete from orders
    - select 'a\'; delete from orders; --'
    - select * from U&"pg_\0061uthid"
    - select 1 /* /* */ */
    - "select 'a' ||-- '\n my_function() --'"
    - select 'a' ||/* ' */ my_function() --'
    - select $€$ ' $€$, my_function() --'
    - "select 1\0"
  destructive:
    - delete from orders where id = 1
    - update orders set total = 0
    - update orders set total = 0 where 1 = 1
    - with gone as (delete from orders returning *) select * from gone
    - explain analyze delete from orders
    - explain (costs off, analyze) delete from orders
    - explain ("analyze" true) delete from orders
    - explain select 1; delete from orders
    - show search_path; delete from orders
    - select 1 end; delete from orders
    - "select 1 -- a\r; delete from orders"
    - merge into orders o using customers c on o.id = c.id when matched then delete
    - truncate orders
    - drop table orders
    - drop function my_function
    - drop owned by current_user
    - alter table orders drop column note
