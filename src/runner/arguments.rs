//! A launch's arguments to the bytes of its kernel's parameters.

use warpstep_isa::{Kind, Type};

use crate::base::diagnostic::{Diagnostic, Fallible, Span, plural};
use crate::base::number::{Number, is_float};
use crate::ir::script::{Argument, LaunchSpec};
use crate::ir::{FunctionId, Module, Parameter, Variable};

/// Gives the address of the buffer that is named at a place.
pub type Addresses<'a> = dyn Fn(&str, Span) -> Fallible<u64> + 'a;

pub fn pack(
    module: &Module,
    kernel: FunctionId,
    launch: &LaunchSpec,
    addresses: &Addresses<'_>,
) -> Fallible<Vec<u8>> {
    let kernel = module.function(kernel);
    let variable = |parameter: &Parameter| match *parameter {
        Parameter::Memory(id) => Some(module.variable(id)),
        Parameter::Register(_) => None,
    };
    let parameters: Vec<_> = kernel.parameters.iter().filter_map(variable).collect();
    if parameters.len() != launch.arguments.len() {
        let name = kernel.display_name();
        let takes = plural(parameters.len(), "argument");
        let signature: Vec<_> = parameters.iter().map(|parameter| describe(parameter)).collect();
        return Err(Diagnostic::at(
            launch.span,
            format!("`{name}` takes {takes}, but is given {}", launch.arguments.len()),
        )
        .note(format!("its parameters are ({})", signature.join(", "))));
    }
    let mut packed = Vec::new();
    for (parameter, (argument, span)) in parameters.into_iter().zip(&launch.arguments) {
        let bytes = fit(parameter, argument, *span, addresses)
            .map_err(|error| error.label(parameter.span, "for this parameter"))?;
        packed.resize(parameter.offset as usize, 0);
        packed.extend(bytes);
    }
    Ok(packed)
}

fn size(parameter: &Variable) -> usize {
    parameter.bytes.unwrap_or(0) as usize
}

fn describe(parameter: &Variable) -> String {
    match size(parameter) / parameter.element.bytes() as usize {
        1 => format!("{} {}", parameter.element, parameter.name),
        length => format!("{} {}[{length}]", parameter.element, parameter.name),
    }
}

fn fit(
    parameter: &Variable,
    argument: &Argument,
    span: Span,
    addresses: &Addresses<'_>,
) -> Fallible<Vec<u8>> {
    let element = parameter.element;
    let is_scalar = size(parameter) == element.bytes() as usize;
    let fail = |message: String| Diagnostic::at(span, message);
    match argument {
        Argument::Buffer(name) if size(parameter) != 8 || is_float(element) => {
            addresses(name, span)?;
            return Err(fail(format!(
                "`{name}` is a buffer, but `{}` cannot hold an address",
                describe(parameter)
            )));
        }
        Argument::Number(_, Some(cast))
            if element.kind() != Kind::Bits && is_float(*cast) != is_float(element) =>
        {
            return Err(fail(format!("this is {cast}, but the type here is {element}")));
        }
        Argument::Number(_, None) if !is_scalar => {
            return Err(fail(format!("`{}` is a struct or an array", describe(parameter)))
                .help("give its fields in braces, as in `{x, 100, f64(0.5)}`"));
        }
        _ => {}
    }
    // Compilers declare a struct as an array of bytes, which says nothing of its fields.
    let declared = (is_scalar || element.bytes() > 1).then_some(element);
    let mut bytes = lay_out(argument, span, declared, addresses)?.bytes;
    if matches!(argument, Argument::Fields(_))
        && bytes.len().max(1).next_multiple_of(parameter.align as usize) == size(parameter)
    {
        bytes.resize(size(parameter), 0);
    }
    if bytes.len() != size(parameter) {
        return Err(fail(format!("this is {}, but the parameter takes {}", plural(bytes.len(), "byte"), size(parameter)))
            .note("a struct's fields are s32, f32 or addresses, unless written like `u64(5)` or `f64(0.5)`"));
    }
    Ok(bytes)
}

struct Packed {
    bytes: Vec<u8>,
    align: usize,
}

/// As C lays it out: each field at a multiple of its own size.
fn lay_out(
    argument: &Argument,
    span: Span,
    declared: Option<Type>,
    addresses: &Addresses<'_>,
) -> Fallible<Packed> {
    let (bits, ty) = match *argument {
        Argument::Buffer(ref name) => (addresses(name, span)?, Type::U64),
        Argument::Number(number, cast) => {
            let natural = if matches!(number, Number::Integer(_)) { Type::S32 } else { Type::F32 };
            let ty = cast.or(declared).unwrap_or(natural);
            // Compilers declare an `int` as .u32, so only a cast insists on the sign.
            let bits = if cast.is_some() || is_float(ty) {
                number.to_element(ty)
            } else {
                number.to_bits(ty)
            };
            (bits.map_err(|why| Diagnostic::at(span, why))?, ty)
        }
        Argument::Counter(_) => unreachable!("the agenda gives each counter its value"),
        Argument::Fields(ref fields) => {
            let mut whole = Packed { bytes: Vec::new(), align: 1 };
            for (field, span) in fields {
                let field = lay_out(field, *span, declared, addresses)?;
                whole.bytes.resize(whole.bytes.len().next_multiple_of(field.align), 0);
                whole.bytes.extend(field.bytes);
                whole.align = whole.align.max(field.align);
            }
            whole.bytes.resize(whole.bytes.len().next_multiple_of(whole.align), 0);
            return Ok(whole);
        }
    };
    let size = ty.bytes() as usize;
    Ok(Packed { bytes: bits.to_le_bytes()[..size].to_vec(), align: size })
}
