//! The texts that an editor has open. They win over the files on disk, in includes too.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;
use lsp_types::Uri;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::base::files;
use crate::cli::flags::cuda::{self, CudaFlags};
use crate::editor::Document;

const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b':');

struct Open {
    uri: Uri,
    text: String,
    /// Made when it is first asked for.
    document: Option<Rc<Document>>,
    is_published: bool,
}

/// By file name.
#[derive(Default)]
pub struct Workspace(IndexMap<String, Open>);

/// A text that has never been saved goes by its address.
pub fn name_of(uri: &Uri) -> String {
    let Some(path) = uri.as_str().strip_prefix("file://") else { return uri.as_str().into() };
    let path = percent_decode_str(path).decode_utf8_lossy();
    // Windows has `file:///c:/folder`.
    path.strip_prefix('/').filter(|_| cfg!(windows)).unwrap_or(&path).into()
}

impl Workspace {
    /// With no text, the document is closed.
    pub fn set(&mut self, uri: Uri, text: Option<String>) {
        let name = name_of(&uri);
        match text {
            Some(text) => {
                self.0.insert(name, Open { uri, text, document: None, is_published: false })
            }
            None => self.0.shift_remove(&name),
        };
        self.forget_includes();
    }

    /// Any file may have changed, so those that include others are assembled again.
    pub fn forget_includes(&mut self) {
        for open in self.0.values_mut().filter(|open| open.text.contains(".include")) {
            (open.document, open.is_published) = (None, false);
        }
    }

    pub fn take_unpublished(&mut self) -> Vec<Uri> {
        let is_new = |open: &mut Open| {
            (!std::mem::replace(&mut open.is_published, true)).then(|| open.uri.clone())
        };
        self.0.values_mut().filter_map(is_new).collect()
    }

    pub fn text(&self, uri: &Uri) -> Result<&str, String> {
        let open = self.0.get(&name_of(uri));
        open.map(|open| open.text.as_str()).ok_or(format!("{} is not open", uri.as_str()))
    }

    pub fn document(&mut self, uri: &Uri) -> Result<Rc<Document>, String> {
        let (name, text) = (name_of(uri), self.text(uri)?);
        let assemble =
            || Rc::new(Document::new(&name, text, &mut |from, path| self.include(from, path)));
        let document = self.0[&name].document.clone().unwrap_or_else(assemble);
        self.0[&name].document = Some(document.clone());
        Ok(document)
    }

    pub fn include(&self, from: &str, path: &str) -> Result<(String, String), String> {
        let whole = files::beside(from, path);
        if cuda::is_source(&whole) {
            return CudaFlags::default().include(from, path);
        }
        match self.find(&whole) {
            Some((name, open)) => Ok((name.clone(), open.text.clone())),
            None => files::include(from, path),
        }
    }

    fn find(&self, path: &Path) -> Option<(&String, &Open)> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let wanted: PathBuf = real(path);
        self.0.iter().find(|(name, _)| real(Path::new(name)) == wanted)
    }

    /// The inverse of [`name_of`]. An open file keeps the editor's own spelling.
    pub fn uri_of(&self, name: &str) -> Option<Uri> {
        if let Some(open) = self.0.get(name) {
            return Some(open.uri.clone());
        }
        let path =
            if cfg!(windows) { format!("/{}", name.replace('\\', "/")) } else { name.into() };
        Path::new(name)
            .is_file()
            .then(|| format!("file://{}", utf8_percent_encode(&path, ESCAPED)))?
            .parse()
            .ok()
    }
}
