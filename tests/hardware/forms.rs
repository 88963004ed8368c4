//! The instruction recordings: their file format, and the kernel that runs one form.

use super::values::Tolerance;

/// A name and a type.
type Operand<'a> = (&'a str, &'a str);

/// A few PTX statements, and what the GPU made of them.
pub struct Form<'a> {
    pub code: &'a str,
    pub inputs: Vec<Operand<'a>>,
    pub outputs: Vec<Operand<'a>>,
    pub tolerance: Tolerance,
    pub rows: Vec<Row>,
}

/// One thread's operands.
pub struct Row {
    pub inputs: Vec<u64>,
    pub outputs: Vec<u64>,
}

pub fn parse(text: &str) -> Vec<Form<'_>> {
    let hex = |words: &str| {
        words.split_whitespace().map(|word| u64::from_str_radix(word, 16).unwrap()).collect()
    };
    let mut forms = Vec::new();
    for line in text.lines() {
        if let Some(header) = line.strip_prefix("> ") {
            forms.push(Form::from_header(header));
        } else if let Some((inputs, outputs)) = line.split_once('=') {
            forms.last_mut().unwrap().rows.push(Row { inputs: hex(inputs), outputs: hex(outputs) });
        }
    }
    forms
}

/// The type of the register that holds a value of this type.
fn register(ty: &str) -> String {
    match ty {
        "pred" => ty.to_owned(),
        _ if ty.ends_with("x2") => "b32".to_owned(),
        _ => format!(
            "b{}",
            ty.trim_start_matches(char::is_alphabetic).parse::<u32>().unwrap().max(16)
        ),
    }
}

impl<'a> Form<'a> {
    fn from_header(header: &'a str) -> Self {
        let operands = |list: &'a str| {
            list.split_whitespace().map(|word| word.split_once(':').unwrap()).collect()
        };
        let [code, inputs, outputs, bounds] =
            header.split(" ## ").collect::<Vec<_>>().try_into().unwrap();
        let tolerance = bounds.split_once(' ').map_or_else(Tolerance::default, |(rtol, atol)| {
            Tolerance { rtol: rtol.parse().unwrap(), atol: atol.parse().unwrap() }
        });
        Self {
            code,
            inputs: operands(inputs),
            outputs: operands(outputs),
            tolerance,
            rows: Vec::new(),
        }
    }

    /// `form(src, dst, g)`: thread i reads row i of `src` and writes row i of `dst`, 8 bytes an operand.
    ///
    /// The statements may use the temporaries `p`, `q`, `i`, `j` and `t`, and `g` and `s`, the
    /// addresses of 8 bytes of the thread's own in global and in shared memory.
    pub fn kernel(&self) -> String {
        let mut body = ".reg .pred p, q; .reg .b32 i, j, t, row, flag, s; .reg .b64 src, dst, g;
            .shared .align 8 .b8 slots[2048];
            mov.u32 row, %tid.x; mov.u32 s, slots; mad.lo.u32 s, row, 8, s;\n"
            .to_owned();
        for (name, ty) in self.inputs.iter().chain(&self.outputs) {
            body += &format!(".reg .{} {name};\n", register(ty));
        }
        for (pointer, slots) in [("src", self.inputs.len()), ("dst", self.outputs.len()), ("g", 1)]
        {
            body += &format!(
                "ld.param.u64 {pointer}, [form_{pointer}]; cvta.to.global.u64 {pointer}, {pointer};\n"
            );
            body += &format!("mad.wide.u32 {pointer}, row, {}, {pointer};\n", 8 * slots);
        }
        for (&(name, ty), at) in self.inputs.iter().zip((0..).step_by(8)) {
            body += &match ty {
                "pred" => format!("ld.global.b32 flag, [src+{at}]; setp.ne.u32 {name}, flag, 0;\n"),
                _ => format!("ld.global.{} {name}, [src+{at}];\n", register(ty)),
            };
        }
        body += self.code;
        for (&(name, ty), at) in self.outputs.iter().zip((0..).step_by(8)) {
            body += &match ty {
                "pred" => format!("\nselp.u32 flag, 1, 0, {name}; st.global.b32 [dst+{at}], flag;"),
                _ => format!("\nst.global.{} [dst+{at}], {name};", register(ty)),
            };
        }
        format!(
            ".visible .entry form(.param .u64 form_src, .param .u64 form_dst, .param .u64 form_g) {{\n{body}\nret;\n}}\n"
        )
    }
}
