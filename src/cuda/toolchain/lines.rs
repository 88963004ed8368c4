//! From host addresses and PTX instructions to lines of the CUDA source.

use std::collections::{BTreeMap, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use crate::base::diagnostic::{Sources, Span};
use crate::base::files;
use crate::device::{LaunchReport, LineReport};

/// The module's sources, and after them the CUDA files that messages have pointed into.
pub struct Lines {
    pub sources: Sources,
    /// By path; `None` for one that cannot be read.
    files: HashMap<String, Option<u32>>,
    executable: PathBuf,
    /// Binutils come with every host compiler. Without them, host calls only have no line.
    addr2line: Option<Option<Child>>,
    known: HashMap<u64, Option<(String, u32)>>,
    /// How many each line has made.
    allocations: HashMap<Span, usize>,
}

/// A line without its comments, and with the further lines that its last call takes.
fn statements(text: &str, line: Span) -> String {
    let mut code = String::new();
    let mut rest = &text[line.start as usize..];
    let mut depth = 0;
    while let Some(letter) = rest.chars().next().filter(|&letter| letter != '\n' || depth > 0) {
        let skipped = match rest.get(..2) {
            Some("//") => rest.find('\n'),
            Some("/*") => rest.find("*/").map(|end| end + 2),
            _ => {
                code.push(letter);
                depth += i32::from(letter == '(') - i32::from(letter == ')');
                Some(letter.len_utf8())
            }
        };
        rest = &rest[skipped.unwrap_or(rest.len())..];
        if letter == ';' && text.len() - rest.len() > line.end as usize {
            break;
        }
    }
    code
}

impl Lines {
    pub fn new(executable: &Path) -> Self {
        let (sources, files, known, allocations) = Default::default();
        Self { sources, files, executable: executable.into(), addr2line: None, known, allocations }
    }

    /// Spans that were handed out before are void.
    pub fn start_from(&mut self, sources: &Sources) {
        self.sources = sources.clone();
        self.files = HashMap::new();
    }

    /// Takes in the files of a later module, whose first ones only stood in for those here.
    pub fn extend(&mut self, sources: &Sources) {
        let known = self.sources.files.len();
        self.sources.files.extend_from_slice(&sources.files[known..]);
        self.sources.origins.extend(&sources.origins);
    }

    /// A line of a file, without its indent.
    pub fn span(&mut self, path: &str, line: u32) -> Option<Span> {
        let read = || {
            let (name, text) = files::origin(path, &[])?;
            Some(self.sources.add_once(&name, &text))
        };
        let file = (*self.files.entry(path.into()).or_insert_with(read))?;
        self.sources.files[file as usize]
            .trimmed_line(line)
            .map(|range| Span::new(file, range.start, range.end))
    }

    /// The innermost of a call's frames that is in the user's own code.
    pub fn caller(&mut self, frames: &[u64]) -> Option<Span> {
        let mut stub = None;
        // A frame of a shared library is far outside the executable.
        for &address in frames.iter().filter(|&&address| (1..1 << 32).contains(&address)) {
            if !self.known.contains_key(&address) {
                let place = self.look_up(address - 1);
                self.known.insert(address, place);
            }
            let Some((path, line)) = self.known[&address].clone() else { continue };
            let span = self.span(&path, line);
            // A launch passes through a host function that nvcc puts at the kernel's own line.
            if let Some(span) = span.filter(|&span| !self.is_kernel_stub(span)) {
                return Some(span);
            }
            stub = span.or(stub);
        }
        stub
    }

    /// Whether a line is in a header of the toolkit's or the system's.
    pub fn is_foreign(&self, span: Span) -> bool {
        files::is_library(&self.sources.file(span).name)
    }

    fn is_kernel_stub(&self, span: Span) -> bool {
        let before = &self.sources.file(span).text[..span.start as usize];
        let heading = before.rsplit([';', '{', '}']).next().unwrap_or(before);
        let code = heading
            .lines()
            .chain([self.sources.text(span)])
            .filter_map(|line| line.split("//").next());
        code.into_iter().any(|line| line.contains("__global__"))
    }

    fn look_up(&mut self, address: u64) -> Option<(String, u32)> {
        let start = || {
            let mut command = Command::new("addr2line");
            command.args(["-a", "-i", "-e"]).arg(&self.executable);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
        };
        let child = self.addr2line.get_or_insert_with(start).as_mut()?;
        // Inlining makes an answer any number of lines long, so a second question marks its end.
        writeln!(child.stdin.as_mut()?, "{address:#x}\n0").ok()?;
        let mut lines = BufReader::new(child.stdout.as_mut()?).lines().map_while(Result::ok);
        let places: Vec<_> =
            lines.by_ref().skip(1).take_while(|line| !line.starts_with("0x")).collect();
        lines.next();
        places.iter().find_map(|place| {
            let (path, line) = place.split(" (discriminator").next()?.rsplit_once(':')?;
            Some((path.to_owned(), line.parse().ok()?)).filter(|_| !files::is_library(path))
        })
    }

    /// The variable that a line allocates for this time, as in `cudaMalloc((void **)&d_x, n)`.
    pub fn allocated_name(&mut self, line: Span) -> Option<String> {
        let statements = statements(&self.sources.file(line).text, line);
        let calls: Vec<_> = statements
            .split("cuda")
            .skip(1)
            .filter(|call| {
                ["Malloc", "HostAlloc", "HostRegister("].iter().any(|it| call.starts_with(it))
            })
            .collect();
        // Several calls on a line take turns, unless something chooses among them.
        let chooses = statements.contains('?')
            || statements.split(|it: char| !it.is_alphanumeric()).any(|word| word == "if");
        if calls.is_empty() || (calls.len() > 1 && chooses) {
            return None;
        }
        let made = self.allocations.entry(line).or_default();
        let call = calls[std::mem::replace(made, *made + 1) % calls.len()];
        let first = call.split(',').next()?;
        let target = match first.strip_prefix("HostRegister(") {
            Some(pointer) => pointer.rsplit(['&', '*']).next()?.trim_start_matches(')'),
            None => first.split_once('&')?.1,
        };
        let target =
            target.trim_start_matches(|letter: char| letter.is_whitespace() || letter == '(');
        let name = target
            .split(|letter: char| !letter.is_alphanumeric() && !"_.->".contains(letter))
            .next()?;
        (!name.is_empty()).then(|| name.into())
    }

    fn origin(&mut self, origin: Option<&String>) -> Option<(Span, u32)> {
        let (path, line) = origin?.rsplit_once(':')?;
        let line = line.parse().ok()?;
        Some((self.span(path, line)?, line))
    }

    /// A copy of a launch's report, with its lines added up by CUDA line. It is for showing.
    pub fn fold(&mut self, launch: &LaunchReport) -> LaunchReport {
        let mut folded = launch.clone();
        let mut lines = BTreeMap::<Span, LineReport>::new();
        for mut own in std::mem::take(&mut folded.lines) {
            if let Some((span, line)) = self.origin(own.origin.as_ref()) {
                (own.span, own.line, own.origin, own.file) =
                    (span, line, None, self.sources.file(span).name.clone());
            }
            lines.entry(own.span).and_modify(|sum| sum.counters.add(&own.counters)).or_insert(own);
        }
        folded.lines = lines.into_values().collect();
        if let Some(timing) = &mut folded.timing {
            let mut lines = BTreeMap::<Span, crate::timing::LineStalls>::new();
            for mut own in std::mem::take(&mut timing.lines) {
                if let Some((span, line)) = self.origin(own.origin.as_ref()) {
                    own.span = span;
                    own.line = line;
                    own.origin = None;
                }
                lines.entry(own.span).and_modify(|sum| sum.stalls.add(&own.stalls)).or_insert(own);
            }
            timing.lines = lines.into_values().collect();
        }
        folded
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.addr2line.take().flatten().map(|mut child| child.wait());
    }
}
