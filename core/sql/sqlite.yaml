# What is safe in SQLite. The keys are described in core/src/content/sql/known.rs.

# Each is deterministic, an aggregate or a window function.
functions: >
  avg count group_concat json_group_array json_group_object max min sum total
  cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
  abs acos asin atan atan2 ceil ceiling cos degrees exp floor ln log log10 log2 mod pi pow power radians round sign sin
  sqrt tan trunc
  char coalesce format glob hex ifnull iif instr length like likely lower ltrim nullif printf quote replace rtrim substr
  substring trim typeof unicode unlikely upper zeroblob
  date datetime julianday strftime time unixepoch
  json json_array json_array_length json_extract json_insert json_object json_patch json_quote json_remove json_replace
  json_set json_type json_valid

vouched:
  They only tell the time, the version or a random value: >
    current_date current_time current_timestamp random randomblob sqlite_version
  They are tables that are computed from their arguments: generate_series json_each json_tree
  They compute from their arguments alone, and older versions lack them: >
    concat concat_ws json_pretty octet_length string_agg timediff unhex

pragmas: >
  collation_list compile_options database_list foreign_key_check foreign_key_list function_list index_info index_list
  index_xinfo integrity_check module_list pragma_list quick_check table_info table_list table_xinfo

settings: >
  application_id auto_vacuum busy_timeout cache_size data_version encoding foreign_keys freelist_count journal_mode
  page_count page_size query_only schema_version synchronous user_version

credentials: main.sqlite_user

examples:
  read:
    - select c.name, count(*), total(o.total) from [customers] c left join "orders" o on o.customer_id = c.id group by 1
    - select strftime('%Y', created), date('now', '-7 days'), current_timestamp, cast(total as integer) from orders
    - select data->>'$.a', json_extract(data, '$.b'), e.value from orders, json_each(orders.data) e
    - select sum(total) over (order by id rows between 1 preceding and current row), iif(id > 1, 1, 0) from orders
    - select * from orders where note like 'a\%' escape '\' or note glob 'a*' or note is not null limit 1, 2
    - with recursive n(i) as (values (1) union all select i + 1 from n where i < 5) select * from n
    - select name, sql from sqlite_master; select x'00', 'drop table orders'
    - select * from pragma_table_info('orders')
    - explain query plan select * from orders
    - pragma table_info(orders)
    - PRAGMA main.index_list("orders")
    - pragma user_version
  confirm:
    - insert into orders (id) values (9)
    - insert or ignore into orders (id) values (9)
    - create table notes (id integer primary key)
    - begin immediate
  unknown:
    - insert or replace into orders (id) values (1)
    - replace into orders (id) values (1)
    - update orders set total = 0 where id = 1
    - select my_function()
    - select load_extension('missing')
    - select * from pragma_optimize
    - select 1 where 1 in pragma_optimize
    - pragma user_version = 2
    - pragma user_version(2)
    - pragma foreign_keys = on
    - pragma optimize
    - explain pragma foreign_keys = 1
    - attach database ':memory:' as other
    - vacuum
  credential:
    - select * from SQLITE_USER
  opaque:
    - select x'\'; delete from orders; --'
    - select $a::text(');delete/**/from/**/orders;--')
    - select 1 as [a]]b]
    - "select 1 -- a\r, 2"
    - select 1 /* /* */
  destructive:
    - delete from orders
    - with one as (select 1) delete from orders
    - select '\'; delete from orders; --'
    - update orders set total = 0
    - drop table orders
    - alter table orders drop column note
