//! Registers, variables, constants and signatures.

use warpstep_isa::{Dialect, Space, Type};

use super::Assembler;
use super::symbols::{RegisterRange, Scope, Symbol};
use crate::diagnostic::{Diagnostic, Fallible};
use crate::ir::{
    FunctionId, Parameter, Register, RegisterId, Relocation, Value, Variable, VariableId,
};
use crate::limits;
use crate::syntax::ast::{
    self, Attribute, Declaration, Declarator, Expr, ExprKind, Name, Number, Operator,
};

/// What the dotted words of a declaration say.
#[derive(Default)]
struct Attributes {
    space: Option<Space>,
    is_register: bool,
    is_extern: bool,
    ty: Option<Type>,
    vector: Option<u32>,
    align: Option<u32>,
    unsupported: Option<&'static str>,
}

impl Attributes {
    fn read(written: &[Attribute<'_>]) -> Fallible<Self> {
        let mut found = Self::default();
        // What follows `.ptr` describes the memory pointed to.
        let pointer = written.iter().position(|attribute| attribute.name.text == "ptr");
        for Attribute { name, values } in &written[..pointer.unwrap_or(written.len())] {
            match (name.text, values.as_slice()) {
                ("visible" | "weak" | "common" | "managed", _) => {}
                ("extern", _) => found.is_extern = true,
                ("reg", _) => found.is_register = true,
                ("v2", _) => found.vector = Some(2),
                ("v4", _) => found.vector = Some(4),
                ("align", &[Number::Integer(bytes @ 1..=65536)]) if bytes.count_ones() == 1 => {
                    found.align = Some(bytes as u32);
                }
                ("align", _) => {
                    return Err(Diagnostic::at(
                        name.span,
                        "an alignment is a power of two up to 65536",
                    ));
                }
                ("texref" | "surfref" | "samplerref" | "tex", _) => {
                    found.unsupported = Some("textures and surfaces are not supported");
                }
                ("b128", _) => found.unsupported = Some("128-bit registers are not supported"),
                (word, _) => match (Space::parse(word), Type::parse(word)) {
                    (Some(space), _) if found.space.is_none() => found.space = Some(space),
                    (_, Some(ty)) if found.ty.is_none() => found.ty = Some(ty),
                    _ => return Err(unknown_directive(*name)),
                },
            }
        }
        found.ty = found.ty.or(pointer.map(|_| Type::U64));
        Ok(found)
    }

    fn ty(&self, name: Name<'_>) -> Fallible<Type> {
        self.ty.ok_or_else(|| {
            Diagnostic::at(name.span, format!("`{}` has no type", name.text))
                .help("put one before the name, such as `.u32` or `.f32`")
        })
    }
}

fn unknown_directive(name: Name<'_>) -> Box<Diagnostic> {
    let known = ".kernel .func .buffer .launch .expect .include .reg .shared .global .local .const \
                 .param .extern .ptr .pred .u32 .s32 .f32 .u64 .s64 .f64";
    let written = format!(".{}", name.text);
    Diagnostic::at(name.span, format!("unexpected directive `{written}`"))
        .suggest(&written, known.split(' '))
}

/// The function that a declaration stands in, and how much of its frame is taken.
pub struct Frame {
    pub function: FunctionId,
    pub bytes: u32,
}

impl<'a> Assembler<'a> {
    pub fn declare(
        &mut self,
        written: &'a Declaration<'a>,
        mut frame: Option<&mut Frame>,
    ) -> Fallible<()> {
        let declared = Attributes::read(&written.attributes).and_then(|attributes| {
            let declare = |one| self.declare_one(&attributes, one, frame.as_deref_mut());
            written.names.iter().try_for_each(declare)
        });
        if declared.is_err() {
            written.names.iter().for_each(|one| self.symbols.excuse(one.name.text));
        }
        declared
    }

    fn declare_one(
        &mut self,
        attributes: &Attributes,
        written: &'a Declarator<'a>,
        frame: Option<&mut Frame>,
    ) -> Fallible<()> {
        let name = written.name;
        let misplaced = |what| {
            Err(Diagnostic::at(name.span, format!("{what} belongs inside a kernel or function")))
        };
        match (attributes, &written.initial, frame) {
            (Attributes { unsupported: Some(why), .. }, ..) => {
                self.symbols.declare(name, Symbol::Unsupported(why))
            }
            (Attributes { space: Some(Space::Const), ty: None, .. }, Some(value), _) => {
                self.symbols.declare(name, Symbol::Constant(self.symbols.constant(value)?))
            }
            (Attributes { is_register: true, .. }, _, None) => misplaced("a register"),
            (Attributes { is_register: true, .. }, _, Some(frame)) => {
                self.declare_registers(attributes, written, frame.function).map(drop)
            }
            (Attributes { space: Some(Space::Local | Space::Param), .. }, _, None) => {
                misplaced("a local variable")
            }
            (Attributes { space: Some(Space::Local | Space::Param), .. }, _, Some(frame)) => {
                let id = self.variable(attributes, written, Space::Local, Some(frame))?;
                self.symbols.declare(name, Symbol::Variable(id))
            }
            (Attributes { space: Some(space), is_extern: true, .. }, ..)
                if *space != Space::Shared =>
            {
                let why = "it is defined in another file, and linking is not supported";
                match self.symbols.find(name) {
                    Some(_) => Ok(()),
                    None => self.symbols.declare(name, Symbol::Unsupported(why)),
                }
            }
            (&Attributes { space: Some(space), .. }, _, frame) => {
                let id = self.variable(attributes, written, space, frame)?;
                self.symbols.declare(name, Symbol::Variable(id))?;
                self.initialize(id, written, attributes.vector)
            }
            _ => Err(Diagnostic::at(name.span, format!("`{}` has no state space", name.text))
                .help("start with `.reg`, `.shared`, `.global`, `.local` or `.const`")),
        }
    }

    pub fn add_register(&mut self, function: FunctionId, name: Name<'_>, ty: Type) -> RegisterId {
        let registers = &mut self.module.functions[function.index()].registers;
        registers.push(Register { name: name.text.to_owned(), ty, span: name.span });
        RegisterId(registers.len() as u32 - 1)
    }

    /// Returns the register, if it is a single one.
    fn declare_registers(
        &mut self,
        attributes: &Attributes,
        written: &'a Declarator<'a>,
        function: FunctionId,
    ) -> Fallible<Option<RegisterId>> {
        let (name, ty) = (written.name, attributes.ty(written.name)?);
        if written.initial.is_some() || !written.dimensions.is_empty() {
            return Err(Diagnostic::at(
                name.span,
                "a register has no dimensions and no initial value",
            ));
        }
        match (written.range, attributes.vector, self.symbols.scopes.last_mut()) {
            (None, None, _) => {
                let id = self.add_register(function, name, ty);
                return self.symbols.declare(name, Symbol::Register(id)).map(|()| Some(id));
            }
            (Some(Number::Integer(count)), None, Some(scope)) => {
                scope
                    .ranges
                    .insert(name.text, RegisterRange { count: count as u64, ty, span: name.span });
            }
            (None, Some(count), _) => {
                let first = RegisterId(self.module.function(function).registers.len() as u32);
                for part in &["x", "y", "z", "w"][..count as usize] {
                    self.add_register(
                        function,
                        Name { text: &format!("{}.{part}", name.text), ..name },
                        ty,
                    );
                }
                self.symbols.declare(name, Symbol::Vector(first, count))?;
            }
            _ => {
                return Err(Diagnostic::at(
                    name.span,
                    "this kind of register range is not supported",
                ));
            }
        }
        Ok(None)
    }

    /// Makes a variable. Local ones and parameters take their place in the frame.
    fn variable(
        &mut self,
        attributes: &Attributes,
        written: &Declarator<'_>,
        space: Space,
        frame: Option<&mut Frame>,
    ) -> Fallible<VariableId> {
        let (name, element) = (written.name, attributes.ty(written.name)?);
        let fail = |message: String| Err(Diagnostic::at(name.span, message));
        if element == Type::Pred || written.range.is_some() {
            return fail(format!("`{}` can only be declared like this as a register", name.text));
        } else if written.initial.is_some() && !matches!(space, Space::Global | Space::Const) {
            return fail(format!("{space} memory cannot have an initial value"));
        }
        let unit = element.bytes() * attributes.vector.unwrap_or(1);
        let bytes = self
            .dimensions(written)?
            .map(|sizes| sizes.into_iter().fold(unit.into(), u64::saturating_mul));
        let limit = match space {
            Space::Shared => limits::SHARED_BYTES.into(),
            Space::Const => limits::CONST_BYTES.into(),
            Space::Local => limits::LOCAL_BYTES.into(),
            Space::Param => limits::PARAM_BYTES.into(),
            _ => limits::BUFFER_BYTES,
        };
        let align = attributes.align.unwrap_or(1).max(unit);
        let owner = frame.as_ref().map(|frame| frame.function);
        let frame = frame.filter(|_| matches!(space, Space::Local | Space::Param));
        let offset = frame.as_ref().map_or(0, |frame| frame.bytes.next_multiple_of(align));
        let end = bytes.unwrap_or(0).saturating_add(offset.into());
        if bytes.is_none() && space != Space::Shared {
            return fail(format!("`{}` needs a length", name.text));
        } else if end > limit {
            return fail(format!(
                "`{}` takes {space} memory to {end} bytes; the limit is {limit}",
                name.text
            ));
        }
        if let Some(frame) = frame {
            frame.bytes = end as u32;
            let function = &mut self.module.functions[frame.function.index()];
            if space == Space::Local {
                function.frame_bytes = function.frame_bytes.max(frame.bytes);
            }
        }
        self.module.variables.push(Variable {
            name: name.text.to_owned(),
            span: name.span,
            space,
            element,
            bytes,
            align,
            offset,
            owner,
            initial: Vec::new(),
            relocations: Vec::new(),
        });
        Ok(VariableId(self.module.variables.len() as u32 - 1))
    }

    /// `None` if a dimension is left open and no initialiser closes it.
    fn dimensions(&self, written: &Declarator<'_>) -> Fallible<Option<Vec<u64>>> {
        let size = |(at, size): (usize, &Option<Expr<'_>>)| match (size, &written.initial) {
            (Some(size), _) => self.symbols.count(size, u32::MAX.into(), "a length").map(Some),
            (None, Some(Expr { kind: ExprKind::Braces(items), .. })) if at == 0 => {
                Ok(Some(items.len() as u64))
            }
            (None, _) => Ok(None),
        };
        written.dimensions.iter().enumerate().map(size).collect()
    }

    fn initialize(
        &mut self,
        id: VariableId,
        written: &Declarator<'_>,
        vector: Option<u32>,
    ) -> Fallible<()> {
        let Some(initial) = &written.initial else { return Ok(()) };
        let mut shape = self.dimensions(written)?.unwrap_or_default();
        shape.extend(vector.map(u64::from));
        self.fill(id, initial, &shape, 0)
    }

    /// Writes an initialiser of this shape, starting at element `first`.
    fn fill(
        &mut self,
        id: VariableId,
        value: &Expr<'_>,
        shape: &[u64],
        first: u64,
    ) -> Fallible<()> {
        if let Some((&length, inner)) = shape.split_first() {
            let ExprKind::Braces(items) = &value.kind else {
                return Err(Diagnostic::at(value.span, "an array's values go in braces"));
            };
            if let Some(extra) = items.get(length as usize) {
                return Err(Diagnostic::at(
                    extra.span,
                    format!("there is only room for {length} values"),
                ));
            }
            let stride = inner.iter().fold(1, |all: u64, &size| all.saturating_mul(size));
            return (0..)
                .zip(items)
                .try_for_each(|(at, item)| self.fill(id, item, inner, first + at * stride));
        }
        let element = self.module.variable(id).element;
        let size = element.bytes() as usize;
        let at = first as usize * size;
        // `0xFF00(address)` is one byte of an address.
        let (value, bytes) = match &value.kind {
            ExprKind::Apply(parts)
                if let ExprKind::Number(Number::Integer(mask)) = parts[0].kind =>
            {
                let byte = (mask.trailing_zeros() as usize / 8).min(7);
                (&parts[1], byte..byte + 1)
            }
            _ => (value, 0..size),
        };
        let address = self.address_constant(value)?;
        let bits = match address {
            Some(_) => 0,
            None if bytes.len() < size || bytes.start > 0 => {
                self.literal(value, Type::U64)? >> (8 * bytes.start) & 0xff
            }
            None => self.literal(value, element)?,
        };
        let variable = &mut self.module.variables[id.index()];
        variable.relocations.extend(address.map(|target| Relocation { at, bytes, target }));
        variable.initial.resize(at, 0);
        variable.initial.extend(&bits.to_le_bytes()[..size]);
        Ok(())
    }

    /// The bits of a constant expression. PTX drops the bits that do not fit; `.sasm` objects.
    pub fn literal(&self, expr: &Expr<'_>, ty: Type) -> Fallible<u64> {
        match self.symbols.constant(expr)? {
            Number::Integer(value)
                if self.dialect(expr.span) == Dialect::Ptx
                    && !crate::number::is_float(ty)
                    && ty != Type::Pred =>
            {
                Ok(ty.truncate(value as u64))
            }
            number => number.to_bits(ty).map_err(|why| Diagnostic::at(expr.span, why)),
        }
    }

    /// `x`, `generic(x)`, `x + 4`, `x[1]` or a function's name, if that is what `expr` is.
    pub fn address_constant(&self, expr: &Expr<'_>) -> Fallible<Option<Value>> {
        let moved = |base: &Expr<'_>, by: &Expr<'_>, step: &dyn Fn(VariableId) -> i64| {
            Ok(match self.address_constant(base)? {
                Some(Value::Variable { id, offset, generic }) => {
                    let by = (self.literal(by, Type::S64)? as i64).wrapping_mul(step(id));
                    Some(Value::Variable { id, offset: offset.wrapping_add(by), generic })
                }
                _ => None,
            })
        };
        match &expr.kind {
            ExprKind::Name(text) => Ok(match self.symbols.find(Name { text, span: expr.span }) {
                Some(Symbol::Variable(id)) => {
                    Some(Value::Variable { id, offset: 0, generic: false })
                }
                Some(Symbol::Function(id)) => Some(Value::Function(id)),
                _ => None,
            }),
            ExprKind::Apply(parts) if matches!(parts[0].kind, ExprKind::Name("generic")) => {
                Ok(self.address_constant(&parts[1])?.map(|value| match value {
                    Value::Variable { id, offset, .. } => {
                        Value::Variable { id, offset, generic: true }
                    }
                    function => function,
                }))
            }
            ExprKind::Binary(Operator::Add, sides) => moved(&sides[0], &sides[1], &|_| 1),
            ExprKind::Binary(Operator::Subtract, sides) => moved(&sides[0], &sides[1], &|_| -1),
            ExprKind::Index(parts) => {
                moved(&parts[0], &parts[1], &|id| self.module.variable(id).element.bytes().into())
            }
            _ => Ok(None),
        }
    }

    /// Fills in a function's parameters and bounds, and returns the scope that its body starts in.
    pub fn signature(&mut self, id: FunctionId, written: &'a ast::Function<'a>) -> Scope<'a> {
        self.symbols.scopes.push(Scope::default());
        let mut frame = Frame { function: id, bytes: 0 };
        let mut declare = |list: &'a [Declaration<'a>]| {
            let one = |declaration: &'a Declaration<'a>| {
                let parameter = self.parameter(declaration, written.is_kernel, &mut frame);
                if parameter.is_err() {
                    self.symbols.excuse(declaration.names[0].name.text);
                }
                self.report(parameter)
            };
            list.iter().filter_map(one).collect::<Vec<_>>()
        };
        let (results, parameters) = (declare(&written.results), declare(&written.parameters));
        let function = &mut self.module.functions[id.index()];
        (function.results, function.parameters) = (results, parameters);
        for Attribute { name, values } in &written.tuning {
            let size = |axis: usize| values.get(axis).map_or(1, |size| size.to_f64() as u32);
            match name.text {
                "maxntid" => {
                    function.max_threads = Some((0..3).map(size).fold(1, u32::saturating_mul))
                }
                "reqntid" => function.required_block = Some([0, 1, 2].map(size)),
                "maxnreg" => function.max_registers = Some(size(0)),
                "minnctapersm" | "maxnctapersm" | "noreturn" | "maxclusterrank" => {}
                "reqnctapercluster" | "explicitcluster" | "blocksareclusters" => {
                    function.refusal =
                        Some(Diagnostic::at(name.span, "clusters are not supported"));
                }
                _ => self.errors.push(*unknown_directive(*name)),
            }
        }
        self.symbols.scopes.pop().unwrap_or_default()
    }

    fn parameter(
        &mut self,
        written: &'a Declaration<'a>,
        of_kernel: bool,
        frame: &mut Frame,
    ) -> Fallible<Parameter> {
        let mut attributes = Attributes::read(&written.attributes)?;
        let declarator = &written.names[0];
        let name = declarator.name;
        if let Some(why) = attributes.unsupported {
            self.module.functions[frame.function.index()].refusal =
                Some(Diagnostic::at(name.span, why));
            attributes.ty = Some(Type::U64);
        }
        let by_value = attributes.space.is_none() && declarator.dimensions.is_empty();
        if by_value && !of_kernel {
            let register = self.declare_registers(&attributes, declarator, frame.function)?;
            let several = || Diagnostic::at(name.span, "a parameter is one register");
            return register.map(Parameter::Register).ok_or_else(several);
        }
        let space = if of_kernel { Space::Param } else { Space::Local };
        let id = self.variable(&attributes, declarator, space, Some(frame))?;
        self.symbols
            .declare(name, if by_value { Symbol::Parameter(id) } else { Symbol::Variable(id) })?;
        Ok(Parameter::Memory(id))
    }
}
