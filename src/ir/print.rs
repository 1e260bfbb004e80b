//! A graph as text, for `kirch explain`.

use super::walk::sorted;
use super::{Input, Op, Term};
use crate::base::text::{aligned, number};
use std::collections::HashMap;

/// A line for each term that depends on an unknown. The rest shows as the constants that it is computed to.
pub fn listing(outputs: &[(&str, Term)]) -> String {
    let (mut names, mut rows, mut count) = (HashMap::new(), Vec::new(), 0);
    for term in sorted(&outputs.iter().map(|(_, term)| term.clone()).collect::<Vec<_>>(), |term| !term.is_known()) {
        if term.is_known() {
            let name = match (term.len, term.values()) {
                (0, _) => "<factor>".into(),
                (1, Ok(values)) => number(values[0]),
                (len, _) => format!("<{len} constants>"),
            };
            names.insert(term.key, name);
            continue;
        }
        let args = term.operands().iter().map(|arg| names[&arg.key].as_str()).collect::<Vec<_>>().join(", ");
        let body = match &term.op {
            Op::Input(Input::Latent(name)) => format!("white noise of {name}"),
            Op::Named(_) => args,
            Op::Noted(..) => {
                names.insert(term.key, args);
                continue;
            }
            Op::Map(func) => format!("{}({args})", format!("{func:?}").to_lowercase()),
            Op::Sum => format!("sum({args})"),
            Op::Other(operation) => format!("{}({args})", operation.label()),
            Op::Frozen => format!("frozen({args})"),
            Op::Constant | Op::Input(_) | Op::Formula(_) => "input".into(),
        };
        count += 1;
        let name = if let Op::Named(name) = &term.op { name.to_string() } else { format!("%{count}") };
        rows.push(vec![
            format!("  {name} = {body}"),
            if term.len > 1 { format!("[{}]", term.len) } else { String::new() },
        ]);
        names.insert(term.key, name);
    }
    rows.extend(outputs.iter().map(|(name, term)| vec![format!("  {name} = {}", names[&term.key])]));
    aligned(&rows)
}
