//! What a tool's name says that it does. Names never decide anything at run time.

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

/// The first verb that is known decides, so `kafka_delete_topic` writes and `get_deploy_status` does not.
pub fn write_verb(name: &str) -> Option<String> {
    let is_in = |verbs: &str, word: &str| verbs.split(' ').any(|verb| verb == word);
    let words = name.to_snake_case();
    words
        .split('_')
        .find(|word| is_in(READS, word) || is_in(WRITES, word))
        .filter(|verb| is_in(WRITES, verb))
        .map(Into::into)
}
