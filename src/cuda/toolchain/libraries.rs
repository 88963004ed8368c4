//! CUDA's libraries that are left out, and how to tell that a program needs one.

use std::path::Path;

pub struct Library {
    /// What people call it.
    pub name: &'static str,
    /// As in `-lcublas`. The names of its headers and its functions start with that too.
    stem: &'static str,
}

const DRIVER: Library = Library { name: "the driver API", stem: "cuda" };
const OTHERS: [Library; 9] = [
    Library { name: "cuBLAS", stem: "cublas" },
    Library { name: "cuFFT", stem: "cufft" },
    Library { name: "cuRAND", stem: "curand" },
    Library { name: "cuSPARSE", stem: "cusparse" },
    Library { name: "cuSOLVER", stem: "cusolver" },
    Library { name: "cuDNN", stem: "cudnn" },
    Library { name: "NCCL", stem: "nccl" },
    Library { name: "NPP", stem: "npp" },
    Library { name: "NVRTC", stem: "nvrtc" },
];

impl Library {
    fn all() -> impl Iterator<Item = &'static Self> {
        OTHERS.iter().chain([&DRIVER])
    }

    fn of_function(name: &str) -> Option<&'static Self> {
        let is_drivers =
            name.strip_prefix("cu").is_some_and(|it| it.starts_with(char::is_uppercase));
        OTHERS.iter().find(|it| name.starts_with(it.stem)).or(is_drivers.then_some(&DRIVER))
    }

    /// The one that a built program would load.
    pub fn needed_by(has_text: impl Fn(&str) -> bool) -> Option<&'static Self> {
        Self::all().find(|it| has_text(&format!("\0lib{}.so.", it.stem)))
    }

    fn refuse(&self, what: &str, place: &str) -> String {
        let path = Path::new(place);
        let path =
            std::env::current_dir().ok().and_then(|it| path.strip_prefix(it).ok()).unwrap_or(path);
        format!("{}: `{what}` is not supported: it needs {}", path.display(), self.name)
    }
}

/// Whether a flag links one. Without it, the linker names the line that needs the library.
pub fn is_linked_by(flag: &str) -> bool {
    let name = flag.strip_prefix("-l").unwrap_or_default();
    name == DRIVER.stem || OTHERS.iter().any(|it| name.starts_with(it.stem))
}

/// The refusal that stands for all that a failed nvcc has said, if it failed for lack of one.
pub fn explain(said: &str) -> Option<String> {
    said.lines().find_map(|line| {
        if let Some((place, rest)) = line.split_once(": undefined reference to `") {
            let function = rest.trim_end_matches('\'').trim_end_matches("_v2");
            // Before the place may come the linker's name, and after it a section's.
            let place = place.rsplit(": ").next()?.split(":(").next()?;
            return Some(Library::of_function(function)?.refuse(function, place));
        }
        let (place, rest) = line.split_once(": fatal error: ")?;
        let header = rest.strip_suffix(": No such file or directory")?;
        // cuRAND's functions for kernels are all in a header, which only has to be installed.
        let library =
            OTHERS.iter().find(|it| header.starts_with(it.stem) && !header.contains("kernel"))?;
        Some(library.refuse(header, place.rsplit_once(':')?.0))
    })
}
