//! What a name means to one thread, in one of its calls.

use warpstep_isa::{Space, Special, Type};

use super::arithmetic::Scalar;
use super::parse::POSITIONS;
use super::{Evaluated, Expr, Place, Trouble, Value, plain_type};
use crate::base::diagnostic::closest;
use crate::engine::{Frame, Pc, Peek, Spot};
use crate::ir::debug::{CType, CVariable, DebugInfo, Holder, Location, Notation, prologue_end};
use crate::ir::{FunctionId, Parameter, RegisterId, VariableId};
use crate::tools::debug::calls::CallSite;
use crate::tools::debug::values::{Array, Register, suggestion};

pub const NO_BLOCK: &str = "no block is running; go back, or choose one with `block N`";
const AXES: [(&str, &str); 4] =
    [("threadIdx", "tid"), ("blockIdx", "ctaid"), ("blockDim", "ntid"), ("gridDim", "nctaid")];

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub peek: Peek<'a>,
    /// The buffers and shared arrays, where a name is no variable's.
    pub arrays: &'a [Array],
    /// Where the names are looked up.
    pub site: CallSite<'a>,
    pub lane: usize,
}

fn in_memory(parameter: &Parameter) -> Option<VariableId> {
    match parameter {
        Parameter::Memory(id) => Some(*id),
        Parameter::Register(_) => None,
    }
}

fn gone(name: &str) -> Trouble {
    Trouble::Wrong(format!(
        "`{name}` is optimised out; a build with `-G` (`-X -G`) keeps its variables"
    ))
}

impl<'a> Context<'a> {
    pub fn info(&self) -> Option<&'a DebugInfo> {
        let launch = self.peek.launch;
        let own = &launch.module.debug;
        if own.variables.is_empty() { launch.source_info() } else { Some(own) }
    }

    fn place(&self) -> (FunctionId, u32) {
        self.peek.launch.site(self.site.pc)
    }

    /// The source's variable of this name, as an index into its debug information.
    pub fn find_variable(&self, name: &str) -> Option<usize> {
        let (function, index) = self.place();
        self.info()?.find(name, function, index)
    }

    pub fn name(&self, name: &str) -> Evaluated {
        let launch = self.peek.launch;
        if let Some(special) = Special::parse(name) {
            return self.special(special);
        } else if name.starts_with('%') {
            let register = Register::find(launch, self.place().0, name).map_err(Trouble::Absent)?;
            let bits = self.register(register.id, name)?;
            return Ok(Value::of(Scalar(bits, register.natural_type(launch))));
        } else if let Some((info, index)) = self.info().zip(self.find_variable(name)) {
            return self.variable(&info.variables[index]);
        }
        let is_named = |&id: &VariableId| launch.module.variable(id).name == name;
        let declared = launch.module.local_variables(self.place().0).into_iter().rfind(is_named);
        let object = self.find_variable("this").and_then(|_| self.name("this").ok());
        if let Some(member) = object.and_then(|object| self.field(object, name).ok()) {
            Ok(member)
        } else if let Some(id) = declared {
            self.declared(id)
        } else if let Some(array) = self.arrays.iter().rfind(|array| array.name == name) {
            let (start, end) = (array.bytes.start as i64, array.bytes.end as i64);
            let ty = CType::Array(CType::number(array.element).into(), Some(array.len() as u64));
            let spot = Spot { target: array.target, offset: start, start, end };
            Ok(Value { ty, place: Place::Memory(spot) })
        } else if POSITIONS.contains(&name) || name == "warpSize" {
            self.position(name)
        } else {
            self.enumerator(name).ok_or_else(|| self.unknown(name))
        }
    }

    /// One of an `enum` that some variable or field has as its type.
    fn enumerator(&self, name: &str) -> Option<Value> {
        let info = self.info()?;
        let fields = info.structs.iter().flat_map(|it| &it.fields).map(|field| &field.ty);
        info.variables.iter().map(|it| &it.ty).chain(fields).map(CType::element).find_map(|ty| {
            let CType::Scalar(_, Notation::Enum(values)) = ty else { return None };
            let &(_, bits) = values.iter().find(|(own, _)| own == name)?;
            Some(Value { ty: ty.clone(), place: Place::Bits(bits) })
        })
    }

    fn unknown(&self, name: &str) -> Trouble {
        let launch = self.peek.launch;
        let (function, index) = self.place();
        let all = self.info().map_or(&[][..], |info| &info.variables);
        let is_optimised = launch.module.debug.variables.is_empty();
        if let Some(why) = &launch.module.debug.problem {
            return format!("`{name}` is not known, and the debug information is broken: {why}")
                .into();
        } else if AXES.iter().any(|(known, _)| *known == name) {
            return format!("write `{name}.x`, `.y` or `.z`").into();
        } else if all.iter().any(|variable| variable.name == name) {
            let elsewhere = Trouble::Absent(format!("`{name}` is not in scope here"));
            return if is_optimised { gone(name) } else { elsewhere };
        }
        let variables = self.info().into_iter().flat_map(|info| info.visible(function, index));
        let declared = launch.module.local_variables(function);
        let names = (variables.map(|it| &it.name))
            .chain(declared.iter().map(|&id| &launch.module.variable(id).name))
            .chain(self.arrays.iter().map(|array| &array.name));
        let near = suggestion(closest(name, names));
        Trouble::Absent(format!("there is no variable or array `{name}` here{near}"))
    }

    /// Whether all the names in an expression mean something at this site, in some lane at some time.
    pub fn knows(&self, expr: &Expr) -> Result<(), String> {
        let launch = self.peek.launch;
        let is_axis = |name: &str| AXES.iter().any(|(known, _)| *known == name);
        for part in expr.parts() {
            match part {
                Expr::Name(name) if is_axis(name) || Special::parse(name).is_some() => {}
                Expr::Name(name) if name.starts_with('%') => {
                    Register::find(launch, self.place().0, name)?;
                }
                Expr::Name(name) => match self.name(name) {
                    Err(why) if why == gone(name) => return Err(why.into()),
                    Err(why)
                        if why == self.unknown(name) && self.find_variable("this").is_none() =>
                    {
                        return Err(why.into());
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(())
    }

    /// `threadIdx.x` and its kin.
    pub(super) fn built_in(&self, name: &str, axis: &str) -> Option<Evaluated> {
        let (_, register) = AXES.iter().find(|(known, _)| *known == name)?;
        Some(self.special(Special::parse(&format!("%{register}.{axis}"))?))
    }

    fn special(&self, special: Special) -> Evaluated {
        let Peek { launch, block, warp, .. } = self.peek;
        let block = block.ok_or(Trouble::Absent(NO_BLOCK.into()))?;
        Ok(Value::of(Scalar(block.special(launch, warp, special)[self.lane], special.ty())))
    }

    pub(super) fn position(&self, name: &str) -> Evaluated {
        let Peek { launch, block, warp, .. } = self.peek;
        let lanes = launch.warp_size.lanes();
        let index = match name {
            "thread" => (warp * lanes + self.lane) as u64,
            "lane" => self.lane as u64,
            "warp" => warp as u64,
            "block" => block.ok_or(Trouble::Absent(NO_BLOCK.into()))?.index(),
            _ => lanes as u64,
        };
        Ok(Value::of(Scalar(index, Type::S64)))
    }

    /// Where this lane is in the site's call, which may be on another path than the one that runs.
    fn own_site(&self, name: &str) -> Evaluated<(Pc, &'a [Frame])> {
        let block = self.peek.block.ok_or(Trouble::Absent(NO_BLOCK.into()))?;
        let path = block.warps[self.peek.warp].path_of(1 << self.lane);
        let depth = self.site.calls.len();
        let found = path.filter(|path| path.calls.starts_with(self.site.calls)).map(|path| {
            let inner = &path.calls[depth..];
            (inner.first().map_or(path.pc, |frame| frame.call), inner)
        });
        found.ok_or(Trouble::Absent(format!("lane {} has no `{name}` now", self.lane)))
    }

    fn register(&self, id: RegisterId, name: &str) -> Evaluated<u64> {
        let Peek { launch, block, warp, .. } = self.peek;
        let function = self.place().0;
        let inner = self.own_site(name).map_or(&[][..], |(_, inner)| inner);
        if inner.iter().any(|frame| frame.callee == function) {
            let why = format!("`{name}` is put away until the function's call of itself returns");
            return Err(Trouble::Absent(why));
        }
        let block = block.ok_or(Trouble::Absent(NO_BLOCK.into()))?;
        Ok(block.register(launch, warp, function, id)[self.lane])
    }

    fn in_memory(&self, id: VariableId, offset: u32, name: &str) -> Evaluated<Place> {
        if self.peek.launch.module.variable(id).space == Space::Local {
            self.own_site(name)?;
        }
        let spot = self.peek.variable(id, self.site.calls.last().map_or(0, |frame| frame.start));
        let spot = spot.ok_or(Trouble::Absent(format!("this kernel does not use `{name}`")))?;
        Ok(Place::Memory(Spot { offset: spot.offset + i64::from(offset), ..spot }))
    }

    pub fn declared(&self, id: VariableId) -> Evaluated {
        let variable = self.peek.launch.module.variable(id);
        let place = self.in_memory(id, 0, &variable.name)?;
        let bytes = variable.bytes.unwrap_or(0);
        let ty = match variable.element {
            // A compiler declares every struct and frame as bytes.
            Type::B8 if bytes.is_multiple_of(4) => plain_type(Type::U32, bytes, &[4]),
            element => plain_type(element, bytes, &variable.strides),
        };
        let value = Value { ty, place };
        // A parameter has no type that says what it points to, but its buffer has.
        let address = self.scalar(&value).ok().filter(|Scalar(_, ty)| ty.is_wide());
        let target = address.and_then(|Scalar(bits, _)| self.peek.locate(bits)).map(|it| it.target);
        Ok(match self.arrays.iter().find(|array| Some(array.target) == target) {
            Some(array) => Value { ty: CType::Pointer(CType::number(array.element).into()), place },
            None => value,
        })
    }

    pub fn variable(&self, variable: &CVariable) -> Evaluated {
        let place = self.place_of(variable)?;
        self.referent(Value { ty: variable.ty.clone(), place })
    }

    fn place_of(&self, variable: &CVariable) -> Evaluated<Place> {
        let launch = self.peek.launch;
        let name = &variable.name;
        let id = self.place().0;
        let function = launch.module.function(id);
        let as_passed = || {
            let position = variable.parameter.filter(|_| function.is_kernel)?;
            Some(self.in_memory(in_memory(function.parameters.get(position)?)?, 0, name))
        };
        match variable.location {
            Location::Constant(bits) => return Ok(Place::Bits(bits)),
            Location::Memory(id, offset) if launch.module.variable(id).space != Space::Local => {
                return self.in_memory(id, offset, name);
            }
            // The kernel's own copy of a struct or of a changed parameter is gone.
            Location::Gone => return Err(gone(name)),
            _ => {}
        }
        let index = launch.site(self.own_site(name)?.0).1;
        let unset = || Trouble::Absent(format!("`{name}` has no value here"));
        variable.scope.depth_at(id, index).ok_or_else(unset)?;
        let is_early = variable.parameter.is_some() && index < prologue_end(function);
        match (&variable.location, variable.holder(function, index)) {
            _ if is_early && let Some(passed) = as_passed() => passed,
            (&Location::Memory(id, offset), _) if !is_early => self.in_memory(id, offset, name),
            (_, Some(Holder::Register(id))) => self.register(id, name).map(Place::Bits),
            (_, Some(Holder::Constant(bits))) => Ok(Place::Bits(bits)),
            _ => Err(unset()),
        }
    }
}
