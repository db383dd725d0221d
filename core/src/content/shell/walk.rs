//! Finds every command and redirection in a parsed script, wherever it stands.

use brush_parser::ast::{
    self, AndOr, AssignmentName, AssignmentValue, BinaryPredicate, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    ExtendedTestExpr, IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, SeparatorOperator, UnaryPredicate,
};

use super::{Input, Judge, WorkingFolders, words::Word};
use crate::content::{Kind, paths::Access, phrases::quoted, urls};

/// What a redirection gives a command as its standard input.
enum Redirected {
    Text(String),
    File,
    Unknown,
}

impl Judge<'_> {
    pub(super) fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(and_or, separator) in &list.0 {
            match separator {
                SeparatorOperator::Sequence => self.and_or(and_or),
                SeparatorOperator::Async => self.apart(|judge| judge.and_or(and_or)),
            }
        }
    }

    /// Between the pipelines, `self.cwd` is where the last has left the shell if it succeeded.
    fn and_or(&mut self, list: &ast::AndOrList) {
        let mut anywhere = self.cwd.clone();
        self.pipeline(&list.first);
        for next in &list.additional {
            anywhere.join(&self.cwd);
            match next {
                AndOr::And(pipeline) => self.pipeline(pipeline),
                AndOr::Or(pipeline) => {
                    self.cwd = anywhere.clone();
                    self.pipeline(pipeline);
                    self.cwd.join(&anywhere);
                }
            }
        }
        self.cwd.join(&anywhere);
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        match &pipeline.seq[..] {
            [only] if pipeline.bang => {
                let before = self.cwd.clone();
                self.command(only);
                self.cwd.join(&before);
            }
            [only] => self.command(only),
            stages => stages.iter().for_each(|stage| self.apart(|judge| judge.command(stage))),
        }
    }

    fn command(&mut self, command: &ast::Command) {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                self.redirects(redirects.as_ref());
                self.compound(compound);
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects.as_ref());
                self.test(&test.expr);
            }
            ast::Command::Function(ast::FunctionDefinition { body: ast::FunctionBody(body, redirects), .. }) => {
                self.content.note_opaque("it defines a function, which can stand for any program");
                self.redirects(redirects.as_ref());
                self.compound(body);
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.apart(|judge| judge.list(&subshell.list)),
            CompoundCommand::IfClause(clause) => {
                let others =
                    clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then].into_iter().chain(others).for_each(|list| self.list(list));
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value);
                for case in &clause.cases {
                    case.patterns.iter().for_each(|pattern| drop(self.word(&pattern.value)));
                    case.cmd.iter().for_each(|list| self.list(list));
                }
            }
            CompoundCommand::ForClause(clause) => {
                self.set_shell_variable(&clause.variable_name, None);
                for value in clause.values.iter().flatten() {
                    // What the loop does with its variable cannot be followed, so the files that it goes through count as read.
                    let word = self.word(&value.value);
                    if word.text.starts_with(['.', '~']) || word.text.contains(['/', '*', '?']) {
                        self.path(Access::Read, &word);
                    }
                }
                self.loop_variables.push(clause.variable_name.clone());
                self.repeated(&[&clause.body.list]);
                self.loop_variables.pop();
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(&[&clause.0, &clause.1.list]);
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                parts.into_iter().flatten().for_each(|part| self.arithmetic(&part.value));
                self.repeated(&[&clause.body.list]);
            }
            CompoundCommand::Arithmetic(command) => {
                // The parser also takes two subshells, as in `( (ls) )`, for arithmetic.
                self.content.note_opaque("it has an arithmetic command, or a subshell directly within another");
                self.apart(|judge| judge.script(&command.expr.value));
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.content.note_opaque("it starts a coprocess");
                self.apart(|judge| judge.command(&coprocess.body));
            }
        }
    }

    /// A loop that changes its folder starts each later turn somewhere that is not known.
    fn repeated(&mut self, lists: &[&ast::CompoundList]) {
        let before = self.cwd.clone();
        let commands_before = self.content.commands.len();
        lists.iter().for_each(|list| self.list(list));
        if self.cwd != before && !self.cwd.0.contains(&None) {
            self.cwd.join(&WorkingFolders::unknown());
            self.is_lost = true;
            self.content.commands.truncate(commands_before);
            lists.iter().for_each(|list| self.list(list));
        }
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        // A long chain of `&&` is a deep tree.
        let mut waiting = vec![test];
        while let Some(test) = waiting.pop() {
            match test {
                ExtendedTestExpr::And(left, right) | ExtendedTestExpr::Or(left, right) => {
                    waiting.extend([&**left, right])
                }
                ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => waiting.push(inner),
                ExtendedTestExpr::UnaryTest(predicate, operand) => {
                    self.word(&operand.value);
                    if matches!(
                        predicate,
                        UnaryPredicate::ShellVariableIsSetAndAssigned | UnaryPredicate::ShellVariableIsSetAndNameRef
                    ) {
                        self.content.note_opaque("it tests a variable's name, whose subscript can run a command");
                    }
                }
                ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                    for operand in [left, right] {
                        let word = self.word(&operand.value);
                        if is_arithmetic(predicate) && !matches!(word.text.as_str(), "$?" | "$#") {
                            self.arithmetic(&word.text);
                        }
                    }
                }
            }
        }
    }

    fn simple(&mut self, command: &ast::SimpleCommand) {
        let mut words = Vec::new();
        let mut input = Redirected::Unknown;
        for item in command.prefix.iter().flat_map(|prefix| &prefix.0) {
            match item {
                Item::AssignmentWord(assignment, source) => self.assignment(assignment, source, command),
                other => self.item(other, &mut words, &mut input),
            }
        }
        words.extend(command.word_or_name.as_ref().map(|name| self.word(&name.value)));
        for item in command.suffix.iter().flat_map(|suffix| &suffix.0) {
            self.item(item, &mut words, &mut input);
        }
        let input = match &input {
            Redirected::Text(text) => Input::Text(text),
            Redirected::File => Input::File,
            Redirected::Unknown => Input::Unknown,
        };
        if !words.is_empty() {
            self.run(&words, input);
        }
    }

    fn item(&mut self, item: &Item, words: &mut Vec<Word>, input: &mut Redirected) {
        match item {
            Item::AssignmentWord(ast::Assignment { value: AssignmentValue::Array(_), .. }, source) => {
                self.commands_within(&source.value);
                self.content.note_opaque("it sets an array");
            }
            // Bash does not split the value that it exports.
            Item::AssignmentWord(_, source) if words.first().and_then(Word::exact) == Some("export") => {
                words.push(Word { splits: false, ..self.word(&source.value) });
            }
            Item::Word(source) | Item::AssignmentWord(_, source) => words.push(self.word(&source.value)),
            Item::IoRedirect(redirect) => {
                if let Some(redirected) = self.redirect(redirect) {
                    *input = redirected;
                }
            }
            Item::ProcessSubstitution(_, subshell) => {
                self.apart(|judge| judge.list(&subshell.list));
                // Bash would join it to a word that touches it, which the parser does not show.
                words.push(Word { is_pattern: true, ..Word::literal("/dev/stdin") });
            }
        }
    }

    fn assignment(&mut self, assignment: &ast::Assignment, source: &ast::Word, command: &ast::SimpleCommand) {
        let (AssignmentName::VariableName(name), AssignmentValue::Scalar(value)) =
            (&assignment.name, &assignment.value)
        else {
            self.commands_within(&source.value);
            return self.content.note_opaque("it sets an array, whose subscript can run a command");
        };
        let value = self.word(&value.value);
        match command.word_or_name {
            Some(_) => self.set_environment_variable(name, &value),
            None => self.set_shell_variable(name, Some(&value)),
        }
    }

    fn redirects(&mut self, redirects: Option<&ast::RedirectList>) {
        redirects.iter().flat_map(|list| &list.0).for_each(|redirect| drop(self.redirect(redirect)));
    }

    /// Returns the new standard input, if it sets that.
    fn redirect(&mut self, redirect: &IoRedirect) -> Option<Redirected> {
        let text = |word: Word| if word.is_variable { Redirected::Unknown } else { Redirected::Text(word.text) };
        let (descriptor, input) = match redirect {
            IoRedirect::HereDocument(descriptor, document) if document.requires_expansion => {
                (descriptor.unwrap_or(0), text(self.here_document(&document.doc.value)))
            }
            IoRedirect::HereDocument(descriptor, document) => {
                (descriptor.unwrap_or(0), Redirected::Text(document.doc.value.clone()))
            }
            IoRedirect::HereString(descriptor, source) => (descriptor.unwrap_or(0), text(self.word(&source.value))),
            IoRedirect::OutputAndError(source, _) => (1, self.open(Access::Write, source)),
            IoRedirect::File(descriptor, kind, target) => {
                let only_reads = matches!(kind, IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput);
                // A folder can be opened too, and then searched as /dev/stdin or /dev/fd/3.
                let access = if only_reads { Access::SearchAll } else { Access::Write };
                let usual = i32::from(!only_reads && !matches!(kind, IoFileRedirectKind::ReadAndWrite));
                let is_a_descriptor = |text: &str| text.trim_end_matches('-').bytes().all(|byte| byte.is_ascii_digit());
                let copies_an_input = match target {
                    IoFileRedirectTarget::Fd(from) => !matches!(from, 1 | 2),
                    IoFileRedirectTarget::Duplicate(from) => {
                        is_a_descriptor(&from.value) && !matches!(from.value.as_str(), "1" | "2" | "-")
                    }
                    _ => false,
                };
                // A write to /dev/stdout would then overwrite that file.
                if matches!(descriptor.unwrap_or(usual), 1 | 2) && (only_reads || copies_an_input) {
                    self.content.note(Kind::Unknown, "point its output at a file that was opened to read".into());
                    self.content.note_vagueness();
                }
                let input = match target {
                    IoFileRedirectTarget::Fd(_) => Redirected::Unknown,
                    IoFileRedirectTarget::Duplicate(source) if is_a_descriptor(&source.value) => Redirected::Unknown,
                    IoFileRedirectTarget::Duplicate(source) => {
                        // Bash expands this word twice.
                        if source.value.contains(['$', '`', '(']) {
                            self.content.note_opaque("`>&` is followed by an expansion");
                        }
                        self.open(access, source)
                    }
                    IoFileRedirectTarget::Filename(source) => self.open(access, source),
                    IoFileRedirectTarget::ProcessSubstitution(_, subshell) => {
                        self.apart(|judge| judge.list(&subshell.list));
                        Redirected::Unknown
                    }
                };
                (descriptor.unwrap_or(usual), input)
            }
        };
        (descriptor == 0).then_some(input)
    }

    fn open(&mut self, access: Access, source: &ast::Word) -> Redirected {
        let word = self.word(&source.value);
        // Bash itself opens a socket for these paths, even to read.
        if let Some(address) = word.text.strip_prefix("/dev/tcp/").or_else(|| word.text.strip_prefix("/dev/udp/")) {
            urls::note_address(self.content, address, Kind::Unknown);
            self.content.note(Kind::Unknown, format!("open a raw connection to {}", quoted(address)));
            self.has_downloaded = true;
            return Redirected::Unknown;
        }
        let start = &word.text[..word.fixed];
        if word.exact().is_none() && (start.starts_with("/dev/") || "/dev/".starts_with(start)) {
            self.content.note(Kind::Unknown, format!("open {}", quoted(&word.text)));
            self.content.note_vagueness();
        }
        self.path(access, &word);
        if word.text.starts_with("/dev/") { Redirected::Unknown } else { Redirected::File }
    }
}

fn is_arithmetic(predicate: &BinaryPredicate) -> bool {
    matches!(
        predicate,
        BinaryPredicate::ArithmeticEqualTo
            | BinaryPredicate::ArithmeticNotEqualTo
            | BinaryPredicate::ArithmeticLessThan
            | BinaryPredicate::ArithmeticLessThanOrEqualTo
            | BinaryPredicate::ArithmeticGreaterThan
            | BinaryPredicate::ArithmeticGreaterThanOrEqualTo
    )
}
