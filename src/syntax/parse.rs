//! From pest's pairs to the syntax tree.

use super::ast::*;
use super::scan::{Scanned, scan};
use super::{Diagnostic, Span, expected};
use crate::base::{fault, limits};
use pest::Parser as _;
use pest::pratt_parser::{Assoc, Op, PrattParser};
use std::sync::LazyLock;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/kirch.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;
type Parsed<T> = Result<T, Diagnostic>;

static PRECEDENCE: LazyLock<PrattParser<Rule>> = LazyLock::new(|| {
    let left = |rule| Op::infix(rule, Assoc::Left);
    (PrattParser::new()
        .op(left(Rule::or))
        .op(left(Rule::and))
        .op(Op::prefix(Rule::not))
        .op(left(Rule::comparison))
        .op(left(Rule::through)))
    .op(left(Rule::add) | left(Rule::subtract))
    .op(left(Rule::multiply) | left(Rule::divide))
    .op(Op::prefix(Rule::negate))
    .op(Op::infix(Rule::power, Assoc::Right))
    .op(Op::postfix(Rule::call) | Op::postfix(Rule::index) | Op::postfix(Rule::member))
});

pub fn parse(text: &str, source: usize) -> Parsed<Vec<Statement>> {
    let Scanned { blanked, unclosed } = scan(text, source)?;
    unclosed.map_or(Ok(()), Err)?;
    let program =
        Grammar::parse(Rule::program, &blanked).map_err(|error| expected::explain(&error, &blanked, source))?;
    program.flat_map(parts).map(|pair| Builder { source }.statement(pair)).collect()
}

pub fn parse_expression(text: &str, source: usize) -> Parsed<Expr> {
    match &parse(text, source)?[..] {
        [Statement { kind: StatementKind::Show(expression), .. }] => Ok(expression.clone()),
        _ => Err(Diagnostic { span: Span { source, start: 0, end: text.len() }, fault: fault!("expected one value") }),
    }
}

/// The children that carry meaning.
fn parts(pair: Pair) -> std::iter::Peekable<impl Iterator<Item = Pair>> {
    use Rule::*;
    let punctuation = |rule| {
        matches!(
            rule,
            end | EOI
                | equals
                | tilde
                | comma
                | dashes
                | open
                | close
                | close_list
                | begin
                | finish
                | on
                | at
                | to
                | then
                | otherwise
        ) || matches!(
            rule,
            keyword | word_given | word_using | word_for | word_in | word_vertex | word_edge | word_via | word_length
        )
    };
    pair.into_inner().filter(move |part| !punctuation(part.as_rule())).peekable()
}

fn next<'a>(parts: &mut impl Iterator<Item = Pair<'a>>) -> Pair<'a> {
    parts.next().expect("the grammar requires this part")
}

fn unquoted(quoted: &str) -> String {
    quoted[1..quoted.len() - 1].split("\\\\").map(|piece| piece.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\")
}

#[derive(Clone, Copy)]
struct Builder {
    source: usize,
}

impl Builder {
    fn span(self, pair: &Pair) -> Span {
        let start = pair.as_span().start();
        Span { source: self.source, start, end: start + pair.as_str().trim_end().len() }
    }

    fn name(self, pair: Pair) -> Name {
        Name { text: pair.as_str().trim_end().into(), span: self.span(&pair) }
    }

    fn expressions<'a>(self, parts: impl Iterator<Item = Pair<'a>>) -> Parsed<Vec<Expr>> {
        parts.map(|part| self.expression(part)).collect()
    }

    fn named_value<'a>(self, parts: &mut impl Iterator<Item = Pair<'a>>) -> Parsed<(Name, Expr)> {
        Ok((self.name(next(parts)), self.expression(next(parts))?))
    }

    fn statement(self, pair: Pair) -> Parsed<Statement> {
        let (span, rule, text, mut rest) = (self.span(&pair), pair.as_rule(), pair.as_str(), parts(pair));
        let kind = match rule {
            Rule::import => match next(&mut rest) {
                path if path.as_rule() == Rule::text => {
                    StatementKind::UseFile(Name { text: unquoted(path.as_str()), span: self.span(&path) })
                }
                module => StatementKind::UseModule(self.name(module)),
            },
            Rule::binding => {
                let binder = [("param", Binder::Param), ("operator", Binder::Operator)]
                    .into_iter()
                    .find(|(word, _)| text.starts_with(word));
                let (name, value) = self.named_value(&mut rest)?;
                StatementKind::Bind(binder.map_or(Binder::Let, |(_, binder)| binder), name, value)
            }
            Rule::function => {
                let (name, mut parameters) = (self.name(next(&mut rest)), Vec::new());
                while let Some(mut parameter) = rest.next_if(|part| part.as_rule() == Rule::parameter).map(parts) {
                    parameters.push((self.name(next(&mut parameter)), self.expressions(parameter)?.pop()));
                }
                StatementKind::Function { name, parameters, body: self.expression(next(&mut rest))? }
            }
            Rule::graph_statement => {
                StatementKind::Bind(Binder::Let, self.name(next(&mut rest)), self.graph(next(&mut rest))?)
            }
            Rule::prior => {
                let (name, first) = self.named_value(&mut rest)?;
                match self.expressions(rest)?.pop() {
                    Some(law) => StatementKind::Prior { name, mesh: Some(first), law },
                    None => StatementKind::Prior { name, mesh: None, law: first },
                }
            }
            Rule::solve => {
                let equation = |pair: Pair| {
                    let (span, mut rest) = (self.span(&pair), parts(pair));
                    let sides = [self.expression(next(&mut rest))?, self.expression(next(&mut rest))?];
                    Ok(Equation { span, sides, at: self.expressions(rest)?.pop() })
                };
                let (name, mesh) = self.named_value(&mut rest)?;
                StatementKind::Solve { name, mesh, equations: rest.map(equation).collect::<Parsed<_>>()? }
            }
            Rule::observe => self.named_value(&mut rest).map(|(name, law)| StatementKind::Observe { name, law })?,
            Rule::infer => {
                let (name, mut given, mut using) = (self.name(next(&mut rest)), Vec::new(), Vec::new());
                for (rule, mut line) in rest.map(|line| (line.as_rule(), parts(line))) {
                    while rule == Rule::given && line.peek().is_some() {
                        given.push(self.named_value(&mut line)?);
                    }
                    using.extend(self.expressions(line)?);
                }
                StatementKind::Infer { name, given, using }
            }
            Rule::study => {
                let (name, mut ranges) = (self.name(next(&mut rest)), Vec::new());
                while let Some(range) = rest.next_if(|part| part.as_rule() == Rule::range) {
                    ranges.push(self.named_value(&mut parts(range))?);
                }
                StatementKind::Study {
                    name,
                    ranges,
                    body: rest.map(|part| self.statement(part)).collect::<Parsed<_>>()?,
                }
            }
            Rule::record => self.named_value(&mut rest).map(|(name, value)| StatementKind::Record(name, value))?,
            Rule::print => StatementKind::Print(self.expressions(rest)?),
            Rule::assert => StatementKind::Assert(self.expression(next(&mut rest))?),
            Rule::save => StatementKind::Save(self.expression(next(&mut rest))?, self.expression(next(&mut rest))?),
            _ => StatementKind::Show(self.expression(next(&mut rest))?),
        };
        Ok(Statement { kind, span })
    }

    fn graph(self, body: Pair) -> Parsed<Expr> {
        let item = |pair: Pair| {
            let (span, rule, mut rest) = (self.span(&pair), pair.as_rule(), parts(pair));
            if rule == Rule::vertex {
                return Ok(GraphItem::Vertex {
                    name: self.name(next(&mut rest)),
                    position: self.expressions(rest.flat_map(parts))?,
                });
            }
            let name = rest.next_if(|part| part.as_rule() == Rule::edge_name).map(|name| self.name(name));
            let (ends, mut via, mut length) =
                ([self.name(next(&mut rest)), self.name(next(&mut rest))], Vec::new(), None);
            for part in rest.flat_map(parts) {
                match part.as_rule() {
                    Rule::position => via.push(self.expressions(parts(part))?),
                    _ => length = Some(self.expression(part)?),
                }
            }
            Ok(GraphItem::Edge { span, name, ends, via, length })
        };
        let span = self.span(&body);
        node(ExprKind::Graph(parts(body).map(item).collect::<Parsed<_>>()?), span)
    }

    fn expression(self, pair: Pair) -> Parsed<Expr> {
        // Operators recurse before any node is built, so their number is bounded first.
        if pair.clone().into_inner().len() > 3 * limits::EXPRESSION_DEPTH {
            return Err(too_deep(self.span(&pair)));
        }
        // A bracketed value keeps its brackets in its span, so that spans joined from it are whole.
        let brackets: Vec<Span> = pair
            .clone()
            .into_inner()
            .filter(|part| matches!(part.as_rule(), Rule::open | Rule::close))
            .map(|part| self.span(&part))
            .collect();
        let mut brackets = brackets.chunks(2);
        PRECEDENCE
            .map_primary(|part| match part.as_rule() {
                Rule::expression => self.expression(part).map(|inner| Expr {
                    span: brackets.next().map_or(inner.span, |pair| pair[0].to(pair[1])),
                    ..inner
                }),
                _ => self.primary(part),
            })
            .map_prefix(|operator, operand| {
                let (operand, unary) =
                    (operand?, if operator.as_rule() == Rule::not { Unary::Not } else { Unary::Negate });
                let span = self.span(&operator).to(operand.span);
                node(ExprKind::Unary(unary, Box::new(operand)), span)
            })
            .map_infix(|left, operator, right| {
                let binary = BINARY_SYMBOLS
                    .iter()
                    .find(|(symbol, _)| *symbol == operator.as_str())
                    .expect("the grammar has these operators")
                    .1;
                let sides = [left?, right?];
                let span = sides[0].span.to(sides[1].span);
                node(ExprKind::Binary(binary, Box::new(sides)), span)
            })
            .map_postfix(|operand, operator| self.postfix(operand?, operator))
            .parse(parts(pair))
    }

    fn postfix(self, operand: Expr, operator: Pair) -> Parsed<Expr> {
        let argument = |pair: Pair| {
            let mut rest = parts(pair);
            let name = rest.next_if(|part| part.as_rule() == Rule::word).map(|name| self.name(name));
            let mut value = self.expression(next(&mut rest))?;
            // `a grad` is `a * grad`.
            if let Some(grad) = rest.next().map(|grad| self.span(&grad)) {
                let grad =
                    rest.try_fold(node(ExprKind::Name("grad".into()), grad)?, |grad, call| self.postfix(grad, call))?;
                let span = value.span.to(grad.span);
                value = node(ExprKind::Binary(Binary::Multiply, Box::new([value, grad])), span)?;
            }
            Ok(Argument { name, value })
        };
        let (span, rule, mut rest) = (operand.span.to(self.span(&operator)), operator.as_rule(), parts(operator));
        let kind = match rule {
            Rule::call => ExprKind::Call(Box::new(operand), rest.map(argument).collect::<Parsed<_>>()?),
            Rule::index => ExprKind::Index(Box::new([operand, self.expression(next(&mut rest))?])),
            _ => ExprKind::Member(Box::new(operand), self.name(next(&mut rest))),
        };
        node(kind, span)
    }

    fn primary(self, pair: Pair) -> Parsed<Expr> {
        let (span, rule, text, mut rest) = (self.span(&pair), pair.as_rule(), pair.as_str(), parts(pair));
        let kind = match rule {
            Rule::number => match text.replace('_', "").parse::<f64>() {
                Ok(number) if number.is_finite() => ExprKind::Number(number),
                _ => return Err(Diagnostic { span, fault: fault!("this number is too large") }),
            },
            Rule::text => ExprKind::Text(unquoted(text)),
            Rule::choice => ExprKind::If(Box::new([
                self.expression(next(&mut rest))?,
                self.expression(next(&mut rest))?,
                self.expression(next(&mut rest))?,
            ])),
            Rule::list => ExprKind::List(self.expressions(rest)?),
            Rule::graph_value => return self.graph(next(&mut rest)),
            Rule::block => {
                let mut bindings = Vec::new();
                while let Some(binding) = rest.next_if(|part| part.as_rule() == Rule::binding) {
                    bindings.push(self.named_value(&mut parts(binding))?);
                }
                ExprKind::Block(bindings, Box::new(self.expression(next(&mut rest))?))
            }
            _ => ExprKind::Name(text.into()),
        };
        node(kind, span)
    }
}

fn too_deep(span: Span) -> Diagnostic {
    let fault = fault!("this expression chains more than {} operations", limits::EXPRESSION_DEPTH)
        .hint("name parts of it with `let`, or use a vector and `sum`");
    Diagnostic { span: Span { end: span.start, ..span }, fault }
}

fn node(kind: ExprKind, span: Span) -> Parsed<Expr> {
    let deepest = |parts: &[Expr]| parts.iter().map(|part| part.depth).max().unwrap_or(0);
    let depth = 1 + match &kind {
        ExprKind::Unary(_, inner) | ExprKind::Member(inner, _) | ExprKind::Block(_, inner) => inner.depth,
        ExprKind::Binary(_, sides) | ExprKind::Index(sides) => deepest(&sides[..]),
        ExprKind::If(parts) => deepest(&parts[..]),
        ExprKind::List(items) => deepest(items),
        ExprKind::Call(callee, arguments) => {
            arguments.iter().map(|argument| argument.value.depth).fold(callee.depth, usize::max)
        }
        ExprKind::Number(_) | ExprKind::Text(_) | ExprKind::Name(_) | ExprKind::Graph(_) => 0,
    };
    if depth > limits::EXPRESSION_DEPTH { Err(too_deep(span)) } else { Ok(Expr { kind, span, depth }) }
}
