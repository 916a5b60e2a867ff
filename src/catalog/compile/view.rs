//! Compiles a View, and the list of paths that a View or a Tool declares.

use std::sync::Arc;

use super::Compiler;
use super::reference::Purpose;
use super::value::PATH_FIX;
use crate::catalog::Code;
use crate::manifest::{EntryDoc, Field, List, PathDoc, RowsDoc, Span, ViewDoc, ViewRefDoc};
use crate::projection::{self, FieldError, FieldErrorKind, Mask, View, ViewRef};

/// A valid View document.
#[derive(Debug)]
pub(in crate::catalog) struct DeclaredView {
    pub(in crate::catalog) view: Arc<View>,
    /// A digest of the document.
    pub(super) digest: u64,
}

/// A view compiles from its document alone, so the digest decides.
impl PartialEq for DeclaredView {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

/// The entries of one `projection` that could be compiled, each beside what was written.
pub(super) struct PathList<'d> {
    pub(super) fields: Vec<projection::Field>,
    pub(super) docs: Vec<&'d PathDoc>,
}

impl Compiler<'_> {
    pub(in crate::catalog) fn named_view(&mut self, doc: &ViewDoc) -> Option<DeclaredView> {
        let name = self.name(&doc.name);
        let view = self.view(name, &doc.rows, &doc.projection).filter(|_| self.is_valid())?;
        Some(DeclaredView { view, digest: self.document.root.digest() })
    }

    fn view(
        &mut self,
        name: Option<String>,
        rows: &Field<RowsDoc>,
        projection: &Field<List<EntryDoc>>,
    ) -> Option<Arc<View>> {
        let rows = self.rows(rows);
        let PathList { fields, docs } = self.path_list(projection.get()?, projection.span)?;
        View::compile(name, rows, fields)
            .map_err(|errors| self.report_fields(errors, &docs))
            .ok()
            .map(Arc::new)
    }

    /// Returns `None` if no entry could be compiled.
    pub(super) fn path_list<'d>(
        &mut self,
        entries: &'d List<EntryDoc>,
        span: Span,
    ) -> Option<PathList<'d>> {
        if entries.is_empty() {
            let message = "`projection` is empty, so nothing could pass";
            let fix = "list the paths of the fields to return";
            return self.fail(Code::InvalidValue, span, message, fix);
        }
        let docs = PathDoc::listed(entries).into_iter();
        let (fields, docs): (Vec<_>, _) =
            docs.filter_map(|doc| Some((self.field(doc)?, doc))).unzip();
        (!fields.is_empty()).then_some(PathList { fields, docs })
    }

    /// An entry whose view or `requires` has an error is left out, so that it never passes more
    /// than was meant.
    fn field(&mut self, doc: &PathDoc) -> Option<projection::Field> {
        let requires = self.grants(&doc.requires, "requires");
        let unmask_for = self.grants(&doc.unmask_for, "unmaskFor");
        let view = doc.view.get().and_then(|view| match view {
            ViewRefDoc::Named(name) => Some(ViewRef::Named(name.clone())),
            ViewRefDoc::Inline(doc) => {
                self.view(None, &doc.rows, &doc.projection).map(ViewRef::Inline)
            }
        });
        let path = self.resolved(doc.path.get()?, doc.path.span, Purpose::Verbatim)?.value;
        if doc.view.is_set && view.is_none() || doc.requires.is_set && requires.is_none() {
            return None;
        }
        Some(projection::Field {
            path,
            // One that cannot be read has been reported, and its field is not unmasked as well.
            mask: doc.mask.get().copied().or(doc.mask.is_set.then_some(Mask::Redact)),
            as_string: doc.convert.is_set,
            subtree: doc.subtree.get() == Some(&true),
            any_key: doc.any_key.get() == Some(&true),
            optional: doc.optional.get() == Some(&true),
            requires: requires.unwrap_or_default(),
            unmask_for,
            view,
        })
    }

    /// Reports each error at the entry of `docs` that it has the index of.
    pub(in crate::catalog) fn report_fields(&mut self, errors: Vec<FieldError>, docs: &[&PathDoc]) {
        for FieldError { index, kind, message, fix } in errors {
            let code = match kind {
                FieldErrorKind::InvalidPath => Code::InvalidPath,
                FieldErrorKind::InvalidOption => Code::MisplacedKey,
                FieldErrorKind::ViewOverlap => Code::ViewOverlap,
                FieldErrorKind::ViewCycle => Code::ViewCycle,
                FieldErrorKind::NeverReturn => Code::NeverReturn,
                // The assembly reports this once, at the name or in the View that is wrong.
                FieldErrorKind::UnknownView => continue,
            };
            let span = docs.get(index).map_or(self.document.root.span, |doc| doc.path.span);
            self.report.add(code, span, message, fix.unwrap_or_else(|| PATH_FIX.into()));
        }
    }
}
