//! What the names of a tool and its arguments say that it does. Names never decide anything at run time.

use heck::ToSnakeCase;

const READS: &str = "check compare count describe detect diff explain fetch find get has inspect is list lookup preview query read \
    search show validate view watch";

/// Words that are as often nouns, such as `label`, `log` and `release`, are left out.
const WRITES: &str = "add append apply approve archive assign attach ban cancel charge clear close commit cordon create delete deploy \
    destroy detach disable dismiss drain drop edit enable erase evict exec execute flush fork grant insert install invite \
    kill manage mark merge migrate modify move overwrite patch pay post promote provision prune publish purge push put \
    reboot refund reject remove rename replace reset restart restore revert revoke rm rollback rotate run save scale send \
    set shutdown start stop submit suspend terminate transfer trigger truncate unassign uninstall update upgrade upload \
    upsert wipe write";

/// The last word in the name of an argument that holds something to run.
const PROGRAMS: &str = "argv cmd cmdline command commands script sql statement statements";
/// The `query` of a tool with one of these in its name is something to look for, unless the name has a database too.
const SEARCHES: &str = "docs find grep list log logs lookup search";
const DATABASES: &str = "database db mysql postgres postgresql sql sqlite";

fn is_in(words: &str, wanted: &str) -> bool {
    words.split(' ').any(|word| word == wanted)
}

/// Whether this argument of this tool seems to hold a command or SQL.
pub fn holds_a_program(tool: &str, argument: &str) -> bool {
    let tool_has = |words| tool.to_snake_case().split('_').any(|word| is_in(words, word));
    match argument.to_snake_case().as_str() {
        "query" | "queries" => !tool_has(SEARCHES) || tool_has(DATABASES),
        "sql_query" | "command_line" => true,
        other => other.rsplit('_').next().is_some_and(|last| is_in(PROGRAMS, last)),
    }
}

/// The first verb that is known decides, so `kafka_delete_topic` writes and `get_deploy_status` does not.
pub fn write_verb(name: &str) -> Option<String> {
    let words = name.to_snake_case();
    words
        .split('_')
        .find(|word| is_in(READS, word) || is_in(WRITES, word))
        .filter(|verb| is_in(WRITES, verb))
        .map(Into::into)
}
