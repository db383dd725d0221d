# What is safe in MySQL and MariaDB. The keys are described in core/src/content/sql/known.rs.

# Left out, since MariaDB takes them for stored functions: any_value, bin_to_uuid, grouping, regexp_like, uuid_to_bin.
functions: >
  avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max min std stddev
  stddev_pop stddev_samp sum var_pop var_samp variance
  cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number
  coalesce greatest if ifnull isnull least nullif row values
  abs acos asin atan atan2 ceil ceiling conv cos cot crc32 degrees exp floor ln log log10 log2 mod pi pow power radians
  rand round sign sin sqrt tan truncate
  ascii bin bit_length char char_length character_length concat concat_ws elt field find_in_set format from_base64 hex
  instr lcase left length locate lower lpad ltrim md5 mid octet_length ord position quote regexp_instr
  regexp_replace regexp_substr repeat replace reverse right rpad rtrim sha1 sha2 soundex space strcmp substr substring
  substring_index to_base64 trim ucase unhex upper
  adddate addtime convert_tz curdate current_date current_time current_timestamp curtime date date_add date_format
  date_sub datediff day dayname dayofmonth dayofweek dayofyear from_days from_unixtime hour last_day localtime
  localtimestamp makedate maketime microsecond minute month monthname now period_add period_diff quarter sec_to_time
  second str_to_date subdate subtime sysdate time time_format time_to_sec timediff timestamp timestampadd timestampdiff
  to_days to_seconds unix_timestamp utc_date utc_time utc_timestamp week weekday weekofyear year yearweek
  json_array json_contains json_contains_path json_depth json_extract json_insert json_keys json_length
  json_merge_patch json_object json_overlaps json_pretty json_quote json_remove json_replace json_search json_set
  json_type json_unquote json_valid json_value
  connection_id current_user database inet_aton inet_ntoa schema user uuid version

touching: >
  adddate bit_and bit_or bit_xor cast count cume_dist curdate curtime date_add date_sub dense_rank extract first_value
  group_concat json_arrayagg json_objectagg lag lead max mid min now nth_value ntile percent_rank position rank std
  stddev stddev_pop stddev_samp subdate substr substring sum sysdate trim var_pop var_samp variance

shows: engines errors events index indexes keys plugins privileges table triggers warnings

credentials: >
  mysql.user mysql.global_priv mysql.password_history mysql.servers mysql.slave_master_info mysql.general_log
  mysql.slow_log information_schema.global_variables information_schema.session_variables
  information_schema.system_variables performance_schema.global_variables performance_schema.session_variables
  performance_schema.persisted_variables

secret_variables: >
  report_password wsrep_sst_auth authentication_ldap_sasl_bind_root_pwd authentication_ldap_simple_bind_root_pwd
  file_key_management_filekey

# MariaDB's grants hold password hashes.
secret_shows: grants

examples:
  read:
    - select c.name, count(*) from `customers` c join orders o on o.customer_id = c.id group by 1 with rollup limit 5, 10
    - select date_format(created, '%Y-%m'), date_sub(now(), interval 7 day), timestampdiff(day, created, now()) from orders
    - select group_concat(distinct note order by id separator ','), if(id > 1, "a", 'b'), ifnull(note, '') from orders
    - select data->>'$.a', json_extract(data, '$.b'), cast(total as unsigned), convert(note using utf8mb4) from orders
    - with ranked as (select row_number() over (order by total) n from orders) select * from ranked where n div 2 = 1
    - select * from orders force index (primary_key) where note regexp '\\d' and match (note) against ('a')
    - select * from json_table('[1]', '$[*]' columns (n int path '$')) t
    - select @@version, @total, @@session.time_zone
    - "select 1 # ; drop table orders\n-- ; drop table orders"
    - select * from shop.user
    - select round (total), count( * ), max(id) count, report_password from orders where id in (1)
    - show variables like '%timeout%'; show variables like 'version'
    - explain format=json select * from orders
    - explain delete from orders
    - describe orders
    - show tables; show databases; show full columns from orders; show create table orders; show index from orders
    - show variables like 'max%'; show global status; show full processlist; show table status
  confirm:
    - insert into orders (id) values (9)
    - select * from orders for update
    - start transaction
  unknown:
    - replace into orders (id) values (1)
    - insert into orders (id) values (1) on duplicate key update total = 0
    - create table remote (id int) engine = federated
    - select @total := 1
    - select 1 into @total
    - select sleep(10)
    - select load_file('notes.txt')
    - select get_lock('a', 1)
    - select last_insert_id(5)
    - select shop.lower('a')
    - select `count`(1)
    - select count (1)
    - select count/**/(1)
    - "select SUM -- a\n(1)"
    - select trim ('a')
    - select overlay(1)
    - select any_value(1)
    - select grouping(1)
    - select regexp_like('a', 'b')
    - select bin_to_uuid(1)
    - select uuid_to_bin(1)
    - select counter.nextval
    - show tables where my_function()
    - show index from orders where my_function()
    - set global read_only = 1
    - use mysql
  credential:
    - select * from mysql.user
    - select * from `MySQL` . `User`
    - select * from "mysql"."user"
    - select * from user
    - show grants
    - select @@report_password
    - select @@GLOBAL.wsrep_sst_auth
    - select @@global.`report_password`
    - show variables
    - show global variables like 'REPORT\_p%'
    - show variables where variable_name > 'r'
    - select * from information_schema.global_variables
  opaque:
    - select 1 /*! , my_function() */
    - select 1 /*M! , my_function() */
    - select 1 --my_function()
    - "select 1 --\u00a0, my_function()"
    - "select 1 -- a\r, my_function()"
    - select /*+ a('*/ 1 -- ') */ my_function()
    - select 'a\', my_function() -- '
    - select "a\", my_function() -- "
    - select "my_function"(1)
    - select @@`report_password`
    - select 1 into@total
    - select 1.0into
    - select * from orders into outfile 'orders.txt'
    - select * from orders lock in share mode
  destructive:
    - delete o from orders o join customers c on c.id = o.customer_id
    - update orders set total = 0 limit 5
    - explain analyze delete from orders
    - show warnings; drop database shop
    - truncate table orders
    - alter table orders drop primary key
