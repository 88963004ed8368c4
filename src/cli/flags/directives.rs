//! Flags to the directives that say the same, so that one grammar reads both.

use crate::assemble::DEFINE;
use crate::base::number::element_type;

/// The flag's name, for messages, and the directive's text.
pub type Directive = (String, String);

fn directive(name: &str, body: &str) -> Directive {
    (format!("--{name}"), format!(".{name} {};", body.trim().trim_end_matches(';')))
}

/// A shell has already taken the quotes off a file's name, so they are put back.
pub fn buffer(flag: &str) -> Result<Directive, String> {
    let Some((name, spec)) = flag.split_once('=') else {
        return Err(format!(
            "`--buffer {flag}` has no name; write `--buffer x=x.npy` or `--buffer 'y=f32[1000]'`"
        ));
    };
    let (layout, contents) = split_layout(spec.trim());
    let contents = match is_path(layout, contents) {
        true => format!("\"{}\"", path_text(contents)?),
        false => contents.to_owned(),
    };
    let spec = [layout, &contents].join(" ");
    Ok(directive("buffer", &format!("{} = {}", name.trim(), spec.trim())))
}

/// Cuts `f32[4, 4] iota` after its type and shape.
fn split_layout(spec: &str) -> (&str, &str) {
    let (word, mut rest) = spec.split_at(spec.find([' ', '[', '{']).unwrap_or(spec.len()));
    let is_mistyped =
        rest.starts_with('[') && !word.contains(['.', '/', '\\']) && !has_extension(rest);
    if element_type(word).is_none() && !is_mistyped {
        return ("", spec);
    }
    while let Some((_, after)) =
        rest.trim_start().strip_prefix('[').and_then(|inner| inner.split_once(']'))
    {
        rest = after;
    }
    (&spec[..spec.len() - rest.len()], rest.trim_start())
}

fn has_extension(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(stem, end)| {
        !stem.ends_with('.') && end.len() > 1 && end.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}

fn is_path(layout: &str, contents: &str) -> bool {
    let word = contents.split([' ', '(']).next().unwrap_or(contents);
    match word {
        _ if contents.is_empty() || contents.starts_with(['"', '{', '[', ';']) => false,
        _ if layout.is_empty() || has_extension(contents) => true,
        _ => word.contains(['.', '/', '\\']),
    }
}

/// A path in a directive has no escapes, but its closing quote must still be seen as one.
fn path_text(path: &str) -> Result<&str, String> {
    match path.contains(['"', '\n', '\r']) || path.ends_with('\\') {
        true => Err(format!(
            "cannot read {path}: a data file's name may not hold quotes or line breaks"
        )),
        false => Ok(path),
    }
}

/// A C++ name is not one word, so it goes in quotes.
pub fn launch(flag: &str) -> Directive {
    match flag.split_once("<<<") {
        Some((kernel, rest)) if kernel.contains([':', '<']) && !kernel.contains('"') => {
            directive("launch", &format!("\"{}\"<<<{rest}", kernel.trim()))
        }
        _ => directive("launch", flag),
    }
}

pub fn expect(flag: &str) -> Directive {
    directive("expect", flag)
}

pub fn print(flag: &str) -> Directive {
    directive("print", flag)
}

pub fn join(flag: &str) -> Directive {
    directive("join", flag)
}

/// As in C, a name alone is 1.
pub fn define(flag: &str) -> Directive {
    let (name, value) = flag.split_once('=').unwrap_or((flag, "1"));
    (DEFINE.into(), format!(".const {} = {value};", name.trim()))
}

pub fn snapshot(flag: &str) -> Directive {
    directive("snapshot", flag)
}

pub fn seeds(flag: &str) -> Directive {
    match flag.contains(',') && !flag.contains('{') {
        true => directive("seeds", &format!("{{{flag}}}")),
        false => directive("seeds", flag),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_file_names_gain_quotes() {
        for (flag, wanted) in [
            ("x=x.npy", r#""x.npy""#),
            ("x=f32.npy", r#""f32.npy""#),
            ("x=my data/run[1].npy", r#""my data/run[1].npy""#),
            ("x=run[1].npy", r#""run[1].npy""#),
            (r"x=C:\data\new.csv", r#""C:\data\new.csv""#),
            ("x=f32 data.csv", r#"f32 "data.csv""#),
            ("x=f32 fill.txt", r#"f32 "fill.txt""#),
            ("x=i32[2][3] ../a=b", r#"i32[2][3] "../a=b""#),
            (r#"x=f32 "a b.csv""#, r#"f32 "a b.csv""#),
            ("x = f32[8]", "f32[8]"),
            ("x=f32[8] fill 1.5", "f32[8] fill 1.5"),
            ("x=f32[8] random 1, 0..inf", "f32[8] random 1, 0..inf"),
            ("x=f32{1.5, 2}", "f32 {1.5, 2}"),
            ("x=float[8]", "float[8]"),
        ] {
            assert_eq!(buffer(flag).unwrap().1, format!(".buffer x = {wanted};"));
        }
    }

    #[test]
    fn cpp_names_gain_quotes() {
        assert_eq!(launch("a::k<int><<<1,2>>>(x)").1, r#".launch "a::k<int>"<<<1,2>>>(x);"#);
        assert_eq!(launch("k<<<1,2>>>();").1, ".launch k<<<1,2>>>();");
    }
}
