use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::{Dialect, judge, known::Known};
use crate::content::{Content, Kind, LONGEST};

const DIALECTS: [Dialect; 3] = [Dialect::Postgres, Dialect::Mysql, Dialect::Sqlite];

fn judged(text: &str, dialect: Dialect) -> Content {
    let mut content = Content::default();
    judge(&mut content, text, dialect);
    content
}

#[test]
fn every_example_is_of_the_kind_that_it_is_listed_as() {
    let mut wrong = Vec::new();
    for dialect in DIALECTS {
        assert_eq!(Known::of(dialect).examples.get("read").map(Vec::is_empty), Some(false));
        for (kind, queries) in &Known::of(dialect).examples {
            for query in queries {
                let found = judged(query, dialect);
                if found.kind.to_string() != *kind {
                    wrong.push(format!("{dialect}: {query:?} is {}, not {kind}: {}", found.kind, found.cause));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn tables_are_folded_and_leave_out_only_the_ctes_in_scope() {
    let long = format!("select * from {}", "a".repeat(70));
    for (dialect, query, tables) in [
        (Dialect::Postgres, r#"select * from Shop.Public.Orders, "Users""#, "Users orders public.orders"),
        (Dialect::Postgres, "with a as (select * from t), b as (select * from a) table b", "t"),
        (Dialect::Postgres, "with a as (select * from a) select * from a", "a"),
        (Dialect::Postgres, "with a as (select (select 1) from b), b as (select 1) select * from a", "b"),
        (Dialect::Postgres, "with recursive a as (select 1 union select * from a) select * from a", ""),
        (Dialect::Postgres, "select * from (with a as (select 1) select * from a) x, a", "a"),
        (Dialect::Postgres, "with a as (select 1) select * from public.a", "a public.a"),
        (Dialect::Postgres, "with a as (select 1) delete from a", "a"),
        (Dialect::Postgres, "select * from only a, generate_series(1, 2) union table b", "a b"),
        (Dialect::Postgres, &long, &"a".repeat(63)),
        (Dialect::Mysql, "with A as (select 1) select * from a, `Shop`.`Orders`", "a orders shop.orders"),
        (Dialect::Mysql, "describe Orders", "orders"),
        (Dialect::Sqlite, "select * from [A], 'B' where 1 in c", "a b c"),
    ] {
        assert_eq!(Vec::from_iter(judged(query, dialect).tables).join(" "), tables, "{query}");
    }
}

#[test]
fn effects_and_causes_hold_no_literal() {
    for (query, effect) in [
        ("UPDATE Orders SET note = 'hush' WHERE id = 1", "update orders"),
        ("delete from orders where note = 'hush'", "delete from orders"),
        ("drop table orders", "drop table orders"),
        ("truncate orders", "truncate orders"),
        ("call refund('hush')", "call refund"),
        ("select my_function('hush')", "call my_function"),
        ("create role ann password 'hush'", "run create role"),
        ("select 1 from t where 'hush' 'hush' 'hush'", "do something that Sayso cannot read"),
    ] {
        let found = judged(query, Dialect::Postgres);
        assert!(!found.cause.contains("hush"), "{}", found.cause);
        assert_eq!(found.effects_by_gravity(), [effect]);
    }
}

#[test]
fn syntax_that_is_not_listed_is_unknown() {
    for query in [
        "select (a).b() from t",
        "select a from t order by a using operator(mine.<)",
        "select * from xmltable('a' passing b columns c int)",
        "select my_type 'text'",
    ] {
        assert!(judged(query, Dialect::Postgres).kind >= Kind::Unknown, "{query}");
    }
}

#[test]
fn a_token_or_a_form_counts_as_its_own_server_would_read_it() {
    let json_table = "select * from json_table('[]', '$' columns (a int path '$')) t";
    for (dialect, query, kind) in [
        (Dialect::Postgres, "select 1L", Kind::Opaque),
        (Dialect::Postgres, "select $1a$ a $1a$", Kind::Opaque),
        (Dialect::Postgres, "select $a", Kind::Opaque),
        (Dialect::Postgres, "select U&'a'", Kind::Opaque),
        (Dialect::Postgres, "select $1, $a$ b $a$ /* it's */", Kind::Read),
        (Dialect::Postgres, json_table, Kind::Unknown),
        (Dialect::Postgres, "explain drop table t", Kind::Unknown),
        (Dialect::Mysql, json_table, Kind::Read),
        (Dialect::Mysql, "select /*+ bka(t) */ 1 as 'a'", Kind::Read),
        (Dialect::Sqlite, "select ? in t", Kind::Read),
        (Dialect::Sqlite, "select 1 in my_function(1)", Kind::Unknown),
    ] {
        assert_eq!(judged(query, dialect).kind, kind, "{dialect}: {query}");
    }
    assert!(judged("copy t to stdout", Dialect::Postgres).effects.contains_key("copy t"));
    for query in ["select @@global.'report_password'", "select @@ report_password"] {
        assert!(judged(query, Dialect::Mysql).credential, "{query}");
    }
}

#[test]
fn each_table_takes_room_once() {
    let kind = |query| {
        let mut content = Content::default();
        // This leaves room for a name of one byte, since each text counts for 32 more than its length.
        assert!(content.has_room((1 << 20) - 32 - 33));
        judge(&mut content, query, Dialect::Sqlite);
        content.kind
    };
    assert_eq!(["select 1 from a, a", "select 1 from a, b"].map(kind), [Kind::Read, Kind::Opaque]);
}

#[test]
fn text_over_the_limit_is_opaque() {
    let longest = format!("select '{}'", "a".repeat(LONGEST - 9));
    assert_eq!(judged(&longest, Dialect::Sqlite).kind, Kind::Read);
    assert_eq!(judged(&format!("{longest} "), Dialect::Sqlite).kind, Kind::Opaque);
}

#[test]
fn long_chains_fit_the_stack() {
    let chain = |start: &str, link: &str| format!("{start}{}", link.repeat((LONGEST - start.len()) / link.len()));
    for (dialect, query, kind) in [
        (Dialect::Postgres, chain("select 1", "+1"), Kind::Opaque),
        (Dialect::Postgres, chain("select 1::int", "[]"), Kind::Opaque),
        (Dialect::Postgres, format!("select 1::int{}", "[]".repeat(4096)), Kind::Read),
        (Dialect::Mysql, chain("select 1", " union select 1"), Kind::Read),
        (Dialect::Sqlite, format!("select 1{}", " glob 1".repeat(100)), Kind::Read),
        (Dialect::Sqlite, format!("select 1{}", " glob 1".repeat(101)), Kind::Opaque),
        (Dialect::Sqlite, format!("select 1{} glob 1", "+1".repeat(4000)), Kind::Read),
    ] {
        assert_eq!(judged(&query, dialect).kind, kind, "{}", &query[..30]);
    }
}

/// The parser has more than one way to read each of these, and must not try every combination.
#[test]
fn deep_nesting_ends() {
    for (open, inner, close) in [
        ("(", "1", ")"),
        ("not ", "1", ""),
        ("case when ", "1", " then 1 end"),
        ("position(", "1", ")"),
        ("cast(", "1", ")"),
        ("ceil(", "1", ", 1, 1)"),
        ("array[", "1", "]"),
        ("interval ", "1", ""),
        ("* from (", "t", ")"),
        ("* from ((select ", "* from t", ") a join b)"),
        ("* from (((select ", "* from t", ") a join b) join c)"),
    ] {
        for dialect in DIALECTS {
            let nested =
                |depth| judged(&format!("select {}{inner}{}", open.repeat(depth), close.repeat(depth)), dialect);
            for depth in [8, 11, 15, 22, 45] {
                assert!(nested(depth).kind < Kind::Destructive);
            }
            assert!(nested(200).kind > Kind::Read, "{dialect}: {open}");
        }
    }
}

#[test]
fn nesting_that_the_parser_keeps_retrying_is_opaque() {
    let nested = |open: &str| format!("select {}1{}", open.repeat(40), ", 1, 1)".repeat(40));
    assert_eq!(judged(&nested("abs("), Dialect::Postgres).kind, Kind::Read);
    assert_eq!(judged(&nested("ceil("), Dialect::Postgres).kind, Kind::Opaque);
    // The parser itself puts an error of its own in place of one in the value of a SET.
    for query in [format!("select {}1", "(".repeat(60)), format!("set a = 1{}", "+1".repeat(4097))] {
        assert_eq!(judged(&query, Dialect::Postgres).cause, "the SQL is nested too deeply to read");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_spliced_example_never_panics_and_has_a_cause_unless_it_reads(
        dialect in select(&DIALECTS[..]),
        picks in prop::collection::vec(any::<(usize, usize, usize)>(), 1..4),
    ) {
        let examples: Vec<_> = Known::of(dialect).examples.values().flatten().collect();
        let mut text = String::new();
        for (at, (example, skip, take)) in picks.into_iter().enumerate() {
            let skip = if at == 0 { 0 } else { skip % 30 };
            text.extend(examples[example % examples.len()].chars().skip(skip).take(take % 120));
        }
        let found = judged(&text, dialect);
        prop_assert_eq!(found.kind == Kind::Read, found.cause.is_empty());
    }
}
