//! Which fields of a workload its expressions read. No other field needs to be decoded.

use kube_cel::cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr, IdedEntryExpr},
};

use crate::{config::WorkloadKind, field_mask::FieldMask};

/// Every expression of these kinds gives the same result for a workload under this mask as for the
/// whole of it.
pub fn fields_read<'a>(kinds: impl IntoIterator<Item = &'a WorkloadKind>) -> FieldMask {
    let mut mask = FieldMask::default();
    for rule in kinds.into_iter().flat_map(|kind| &kind.secrets) {
        collect(rule.names.0.expression(), &mut mask);
    }
    // The webhook does not review a status write, so that must not be able to add a name.
    mask.without(&["status"])
}

fn collect(expression: &IdedExpr, mask: &mut FieldMask) {
    let parts: Vec<&IdedExpr> = match (&expression.expr, path(expression)) {
        (Expr::Select(has), Some(path)) if has.test => return mask.keep_presence(&path),
        (_, Some(path)) => return mask.keep(&path),
        (Expr::Select(select), _) => vec![&select.operand],
        (Expr::Call(call), _) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        (Expr::Comprehension(it), _) => {
            vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result]
        }
        (Expr::List(list), _) => list.elements.iter().collect(),
        (Expr::Map(map), _) => map.entries.iter().flat_map(parts_of).collect(),
        (Expr::Struct(fields), _) => fields.entries.iter().flat_map(parts_of).collect(),
        (Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified, _) => Vec::new(),
    };
    parts.into_iter().for_each(|part| collect(part, mask));
}

/// `object.a.b` is the path `a`, `b`.
fn path(expression: &IdedExpr) -> Option<Vec<&str>> {
    match &expression.expr {
        Expr::Ident(name) if name == "object" => Some(Vec::new()),
        Expr::Select(select) => {
            let mut path = path(&select.operand)?;
            path.push(&select.field);
            Some(path)
        }
        _ => None,
    }
}

fn parts_of(entry: &IdedEntryExpr) -> Vec<&IdedExpr> {
    match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
    }
}
