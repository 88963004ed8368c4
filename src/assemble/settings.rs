//! What must be known before any code is assembled: the warp size, and the constants that flags set.

use warpstep_isa::{Action, Dialect, Unit};

use super::Assembler;
use crate::base::diagnostic::{Diagnostic, Fallible, Span};
use crate::base::warp_size::WarpSize;
use crate::syntax::ast::{Expr, ExprKind, Host, Item, Name, Number};

/// The name of the source that each `-D` becomes: `.const NAME = VALUE;`.
pub const DEFINE: &str = "-D";

impl<'a> Assembler<'a> {
    /// Returns where it is set, if it is.
    pub(super) fn set_warp_size(&mut self, trees: &[Vec<Item<'_>>]) -> Fallible<Option<Span>> {
        let own = trees
            .iter()
            .zip(self.units)
            .enumerate()
            .filter(|(file, (_, unit))| *file == 0 || unit.is_override);
        let mut sizes = own.flat_map(|(_, (items, _))| items).filter_map(|item| match item {
            Item::Host(host)
                if let Host::Setting(Name { text: "warp_size", .. }, size) = &**host =>
            {
                Some(size)
            }
            _ => None,
        });
        let Some(written) = sizes.next_back() else { return Ok(None) };
        let size = match written.kind {
            ExprKind::Number(Number::Integer(lanes)) => WarpSize::new(lanes as u64),
            _ => {
                return Err(Diagnostic::at(
                    written.span,
                    "`.warp_size` takes a plain number, since constants can depend on it",
                )
                .help("`WARP_SZ` names it, and `--warp-size` changes it"));
            }
        };
        self.module.warp_size = size.ok_or_else(|| Diagnostic::at(written.span, WarpSize::RULE))?;
        self.symbols.warp_size = self.module.warp_size;
        Ok(Some(written.span))
    }

    /// Refuses what only makes sense with 32 lanes. `at` is where another size is asked for.
    pub(super) fn check_warp_size(&self, at: Span) -> Fallible<()> {
        if self.module.warp_size == WarpSize::FULL {
            return Ok(());
        }
        if let Some(file) = self.units.iter().position(|unit| unit.dialect == Dialect::Ptx) {
            let why = format!(
                "{} is PTX, which assumes warps of 32 lanes",
                self.sources.files[file].name
            );
            return Err(Diagnostic::at(at, why).help("only .sasm can have another warp size"));
        }
        let mut code = self.module.functions.iter().flat_map(|function| &function.code);
        let matrix = code.find(|it| {
            it.form.unit == Unit::Tensor
                || it.form.opcode == warpstep_isa::Opcode::MovMatrix
                || matches!(it.action(), Action::MatrixRows(_) | Action::Fragment(_))
        });
        matrix.map_or(Ok(()), |it| {
            Err(Diagnostic::at(it.mnemonic, "a matrix is spread over 32 lanes")
                .label(at, "the warp is narrower"))
        })
    }

    /// Takes in the source of a `-D`. Its value need not be an expression, since it may be for nvcc.
    pub(super) fn note_define(&mut self, file: u32, items: &'a [Item<'a>]) {
        let text = self.sources.files[file as usize].text.as_str();
        let name = text.split_whitespace().nth(1).unwrap_or_default();
        let value = match items {
            [Item::Variables(declaration)] if let [only] = &declaration.names[..] => {
                only.initial.as_deref()
            }
            _ => None,
        };
        self.defines.insert(name, (value, Span::new(file, 0, text.len())));
    }

    /// The value of a `.const`: its own, unless a `-D` has its name, behind its file's prefix.
    pub(super) fn constant_value(&mut self, name: Name<'_>, own: &Expr<'_>) -> Fallible<Number> {
        let full = match &self.units[name.span.file as usize].prefix {
            Some(prefix) => format!("{prefix}.{}", name.text),
            None => name.text.into(),
        };
        let Some(&(value, span)) = self.defines.get(full.as_str()) else {
            return self.symbols.constant(own);
        };
        let value =
            value.ok_or_else(|| Diagnostic::at(span, format!("`-D {full}` needs a number")))?;
        self.constants_set.push(full);
        // Otherwise `-D SCALE=2` would turn `SCALE / 4` into a division of integers.
        Ok(match (self.symbols.constant(own), self.symbols.constant(value)?) {
            (Ok(Number::Single(_) | Number::Double(_)), whole @ Number::Integer(_)) => {
                Number::Double(whole.to_f64())
            }
            (_, value) => value,
        })
    }
}
