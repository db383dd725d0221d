//! A dialect that stops the parser once it has done too much work. The parser backtracks, and limits only
//! its depth.

use std::{any::TypeId, cell::Cell};

use sqlparser::{
    ast::{DataType, Expr, Statement},
    dialect::{BindPlaceholderStyle, Dialect, Precedence},
    keywords::Keyword,
    parser::{Parser, ParserError},
};

/// In one statement. Each operator can make the tree one level deeper.
pub const MOST_OPERATORS: usize = 4096;
/// How often the parser may start an expression at one token.
const MOST_TRIES: u8 = 32;

#[derive(Debug)]
pub struct Metered {
    inner: &'static dyn Dialect,
    tries: Vec<Cell<u8>>,
    operators: Cell<usize>,
    spent: Cell<bool>,
}

impl Metered {
    pub fn new(inner: &'static dyn Dialect, tokens: usize) -> Self {
        Self { inner, tries: vec![Cell::new(0); tokens], operators: Cell::new(0), spent: Cell::new(false) }
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get()
    }

    /// The error is the one that the parser does not answer by trying something else.
    fn stop_if(&self, too_much: bool) -> Option<Result<Expr, ParserError>> {
        self.spent.set(self.is_spent() || too_much);
        self.is_spent().then_some(Err(ParserError::RecursionLimitExceeded))
    }
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+) => {
        $(fn $name(&self, $($argument: $type),*) -> $result { self.inner.$name($($argument),*) })+
    };
    ($($flag:ident)+) => { forward! { $($flag() -> bool;)+ } };
}

impl Dialect for Metered {
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let tries = self.tries.get(parser.index()).map_or(0, |tries| tries.replace(tries.get().saturating_add(1)));
        self.stop_if(tries >= MOST_TRIES).or_else(|| self.inner.parse_prefix(parser))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        let operators = self.operators.replace(self.operators.get() + 1);
        self.stop_if(operators >= MOST_OPERATORS).or_else(|| self.inner.parse_infix(parser, left, precedence))
    }

    // The rest is every method that one of the three dialects overrides. Compare them when sqlparser is upgraded.
    forward! {
        dialect() -> TypeId;
        between_low_bound_precedence() -> u8;
        get_next_precedence(parser: &Parser) -> Option<Result<u8, ParserError>>;
        identifier_quote_style(identifier: &str) -> Option<char>;
        is_column_alias(kw: &Keyword, parser: &mut Parser) -> bool;
        is_custom_operator_part(ch: char) -> bool;
        is_custom_type_typed_string(first_keyword: Keyword, qualified: bool) -> bool;
        is_delimited_identifier_start(ch: char) -> bool;
        is_identifier_part(ch: char) -> bool;
        is_identifier_start(ch: char) -> bool;
        is_interval_qualifier(kw: Keyword) -> bool;
        is_reserved_for_identifier(kw: Keyword) -> bool;
        is_table_alias(kw: &Keyword, parser: &mut Parser) -> bool;
        is_table_factor(kw: &Keyword, parser: &mut Parser) -> bool;
        is_table_factor_alias(explicit: bool, kw: &Keyword, parser: &mut Parser) -> bool;
        ordered_bind_placeholder_style() -> Option<BindPlaceholderStyle>;
        parse_data_type(parser: &mut Parser) -> Option<Result<DataType, ParserError>>;
        parse_statement(parser: &mut Parser) -> Option<Result<Statement, ParserError>>;
        prec_value(prec: Precedence) -> u8;
        supports_string_literal_column_alias(explicit: bool) -> bool;
        supports_string_literal_table_alias(explicit: bool) -> bool;
    }

    forward! {
        allow_extract_custom allow_extract_single_quotes ignores_wildcard_escapes require_interval_qualifier
        requires_single_line_comment_whitespace supports_add_column_if_not_exists
        supports_aggregate_order_by_with_empty_args supports_aliased_function_args supports_alter_column_position
        supports_alter_column_type_using supports_alter_user_as_alter_role supports_array_typedef_with_brackets
        supports_asc_desc_in_column_definition supports_attach_partition_of supports_binary_kw_as_cast
        supports_bitwise_shift_operators supports_cast_empty_data_type_to_unspecified supports_column_generic_options
        supports_comma_join_constraint supports_comma_separated_set_assignments supports_comma_separated_trim
        supports_comment_on supports_comment_optimizer_hint supports_comparison_in_between_low_bound
        supports_constraint_keyword_without_name supports_copy_from_stdin_data supports_create_group
        supports_create_index_with_clause supports_create_role_if_not_exists supports_create_table_like_parenthesized
        supports_create_table_select supports_cross_join_constraint supports_cte_materialization
        supports_data_type_signed_suffix supports_data_type_zerofill_suffix supports_detach_partition_of
        supports_dollar_placeholder supports_double_ampersand_operator supports_double_eq_assignment supports_drop_group
        supports_empty_projections supports_exclude_constraint supports_explain_with_utility_options
        supports_factorial_operator supports_filter_during_aggregation supports_geometric_types supports_group_by_expr
        supports_group_by_with_modifier supports_hash_comment supports_in_empty_list supports_in_table_expression
        supports_indexed_by supports_insert_set supports_insert_table_alias supports_interval_options
        supports_is_operator supports_key_column_option supports_left_associative_joins_without_parens
        supports_limit_comma supports_listen_notify supports_literal_prefix_in_qualified_name supports_load_extension
        supports_match_against supports_multiline_comment_hints supports_named_fn_args_with_assignment_operator
        supports_named_fn_args_with_colon_operator supports_named_fn_args_with_expr_name
        supports_national_string_literal supports_nested_comments supports_non_decimal_integer_literals
        supports_notnull_operator supports_numeric_literal_underscores supports_numeric_prefix
        supports_order_by_using_operator supports_over_keyword_as_column_alias supports_parens_around_table_factor
        supports_select_modifiers supports_select_wildcard_with_alias supports_set_names supports_singular_value_keyword
        supports_sql_option_without_value supports_start_transaction_modifier supports_string_escape_constant
        supports_string_literal_backslash_escape supports_string_literal_column_names
        supports_string_literal_concatenation supports_table_hints supports_table_inheritance_markers
        supports_table_partitions supports_tilde_like_match_operator supports_unicode_string_literal
        supports_unterminated_block_comments supports_update_order_by supports_user_host_grantee
        supports_xml_expressions
    }
}
