//! Declarations of registers, variables and constants, and signatures.

use warpstep_isa::{Space, Type};

use super::Assembler;
use super::symbols::{RegisterRange, Scope, Symbol};
use crate::base::diagnostic::{Diagnostic, Fallible};
use crate::ir::{FunctionId, Parameter, Register, RegisterId};
use crate::syntax::ast::{self, Attribute, Declaration, Declarator, Name, Number};

/// What the dotted words of a declaration say.
#[derive(Default)]
pub struct Attributes {
    space: Option<Space>,
    is_register: bool,
    is_extern: bool,
    /// Whether several files may each define it.
    is_weak: bool,
    ty: Option<Type>,
    pub vector: Option<u32>,
    pub align: Option<u32>,
    unsupported: Option<&'static str>,
}

impl Attributes {
    fn read(written: &[Attribute<'_>]) -> Fallible<Self> {
        let mut found = Self::default();
        // What follows `.ptr` describes the memory pointed to.
        let pointer = written.iter().position(|attribute| attribute.name.text == "ptr");
        for Attribute { name, values } in &written[..pointer.unwrap_or(written.len())] {
            match (name.text, values.as_slice()) {
                ("visible" | "managed", _) => {}
                ("weak" | "common", _) => found.is_weak = true,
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
                ("b128", _) => (found.ty, found.vector) = (Some(Type::B64), Some(2)),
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

    pub fn ty(&self, name: Name<'_>) -> Fallible<Type> {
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

/// Adds a register, or one for each part of a vector.
pub fn new_register(
    registers: &mut Vec<Register>,
    Name { text, span }: Name<'_>,
    ty: Type,
    vector: Option<u32>,
) -> Symbol {
    let first = RegisterId(registers.len() as u32);
    let Some(count) = vector else {
        registers.push(Register { name: text.into(), ty, span });
        return Symbol::Register(first);
    };
    let part = |part| Register { name: format!("{text}.{part}"), ty, span };
    registers.extend(["x", "y", "z", "w"].into_iter().take(count as usize).map(part));
    Symbol::Vector(first, count)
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
                let value = self.constant_value(name, value)?;
                self.symbols.declare(name, Symbol::Constant(value))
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
                self.locals.extend((attributes.space == Some(Space::Local)).then_some(id));
                self.symbols.declare(name, Symbol::Variable(id))
            }
            (Attributes { space: Some(space), is_extern: true, .. }, ..)
                if *space != Space::Shared =>
            {
                let why = "it is defined in a file that is not included";
                match self.symbols.find(name) {
                    Some(_) => Ok(()),
                    None => self.symbols.declare(name, Symbol::Unsupported(why)),
                }
            }
            (Attributes { is_weak: true, .. }, _, None)
                if self
                    .symbols
                    .linked(name)
                    .any(|symbol| matches!(symbol, Symbol::Variable(_))) =>
            {
                Ok(())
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

    /// Returns the new registers. Those of a range are made later.
    fn declare_registers(
        &mut self,
        attributes: &Attributes,
        written: &'a Declarator<'a>,
        function: FunctionId,
    ) -> Fallible<Vec<RegisterId>> {
        let name = written.name;
        let ty = attributes.ty(written.name)?;
        if written.initial.is_some() || !written.dimensions.is_empty() {
            return Err(Diagnostic::at(
                name.span,
                "a register has no dimensions and no initial value",
            ));
        }
        let vector = attributes.vector;
        match (written.range, self.symbols.scopes.last_mut()) {
            (None, _) => {
                let registers = &mut self.module.functions[function.index()].registers;
                let first = registers.len() as u32;
                self.symbols.declare(name, new_register(registers, name, ty, vector))?;
                Ok((first..registers.len() as u32).map(RegisterId).collect())
            }
            (Some(Number::Integer(count)), Some(scope)) => {
                let range = RegisterRange { count: count as u64, ty, vector, span: name.span };
                scope.ranges.insert(name.text, range);
                Ok(Vec::new())
            }
            _ => Err(Diagnostic::at(name.span, "a range of registers needs a whole number")),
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
            list.iter().filter_map(one).flatten().collect::<Vec<_>>()
        };
        let results = declare(&written.results);
        let parameters = declare(&written.parameters);
        let function = &mut self.module.functions[id.index()];
        function.results = results;
        function.parameters = parameters;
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
                        Some(Diagnostic::at(name.span, "thread block clusters are not supported"));
                }
                _ => self.errors.push(*unknown_directive(*name)),
            }
        }
        self.symbols.scopes.pop().unwrap_or_default()
    }

    /// A vector register is a parameter for each of its parts.
    fn parameter(
        &mut self,
        written: &'a Declaration<'a>,
        of_kernel: bool,
        frame: &mut Frame,
    ) -> Fallible<Vec<Parameter>> {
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
            let registers = self.declare_registers(&attributes, declarator, frame.function)?;
            return match registers.is_empty() {
                true => Err(Diagnostic::at(name.span, "a parameter is one register")),
                false => Ok(registers.into_iter().map(Parameter::Register).collect()),
            };
        }
        if attributes.ty == Some(Type::Pred) && of_kernel {
            return Err(Diagnostic::at(name.span, "a kernel's parameter cannot be a predicate")
                .help("pass a `.u32`, and compare it with `setp`"));
        }
        let space = if of_kernel { Space::Param } else { Space::Local };
        let id = self.variable(&attributes, declarator, space, Some(frame))?;
        self.symbols
            .declare(name, if by_value { Symbol::Parameter(id) } else { Symbol::Variable(id) })?;
        Ok(vec![Parameter::Memory(id)])
    }
}
