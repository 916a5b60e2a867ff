//! Compiles a Policy, and checks the manifests that it applies to.

use std::sync::Arc;

use super::Compiler;
use super::reference::Purpose;
use crate::catalog::{Code, Forbidden, Policy};
use crate::manifest::{Choice, Field, PathDoc, PolicyDoc, ProjectionDoc, ScrubDoc, Span, ToolDoc};
use crate::projection::{MemberPatterns, Query, ResultPolicy, ScrubRule};
use crate::scrub::Scrubber;

impl Compiler<'_> {
    pub(in crate::catalog) fn policy(&mut self, doc: &PolicyDoc) -> Option<Policy> {
        let name = self.name(&doc.name);
        self.refuse_empty(&doc.tools, "tools", "name some, or remove it to cover every tool");
        self.refuse_empty(&doc.never_return, "neverReturn", "name some members, or remove it");
        self.refuse_empty(&doc.forbid, "forbid", "list what no tool may use, or remove it");
        if self.is_valid() && !(doc.never_return.is_set || doc.forbid.is_set || doc.scrub.is_set) {
            let fix = "add `neverReturn`, `forbid` or `scrub`";
            self.report.add(Code::MissingKey, doc.scrub.span, "this Policy has no rule", fix);
        }
        let tools = match doc.tools.is_set {
            true => self.strings(&doc.tools, Purpose::Verbatim),
            false => vec!["*".into()],
        };
        let written = doc
            .never_return
            .iter()
            .filter_map(|item| self.withheld_names(item))
            .flatten()
            .collect();
        let never_return = MemberPatterns::new(written).ok().or_else(|| {
            let (message, fix) = ("`neverReturn` is too large", "split it among several policies");
            self.fail(Code::InvalidValue, doc.never_return.key, message, fix)
        });
        let scrub = self.scrub(&doc.scrub);
        let (name, never_return) = name.zip(never_return).filter(|_| self.is_valid())?;
        Some(Policy {
            result: Arc::new(ResultPolicy { name: name.clone(), never_return, scrub }),
            name,
            tools: tools.into(),
            forbid: doc.forbid.iter().filter_map(Field::get).copied().collect(),
            digest: self.document.root.digest(),
        })
    }

    /// A path in place of a name would match no member, and so would silently protect nothing.
    fn member_name(&mut self, field: &Field<String>) -> Option<String> {
        let name = self.string(field, Purpose::Verbatim)?;
        if name.starts_with("$.") || name.starts_with("$[") {
            let message = format!("`{name}` is a path, and this must be a member's name");
            let fix = "write only the last name, which then counts at any depth";
            return self.fail(Code::InvalidValue, field.span, message, fix);
        }
        Some(name)
    }

    /// An entry of `neverReturn` that was not meant as one name would silently withhold nothing. One
    /// with a dot may be a column's name or a path, so it stands for its last part too.
    fn withheld_names(&mut self, field: &Field<String>) -> Option<Vec<String>> {
        let name = self.member_name(field)?;
        let last = name.rsplit_once('.').map(|(_, last)| last.to_owned());
        let (looks_like, fix) = if name.contains(',') {
            ("several names", "give each name an entry of its own")
        } else if name.starts_with(".*") || name.contains(['^', '|', '\\']) {
            ("a regular expression", "write each name with only `*` for any text, as in `*secret*`")
        } else if name.contains('[')
            || last.as_ref().is_some_and(|it| it.trim_matches('*').is_empty())
        {
            ("a path", "write only the last name, which then counts at any depth")
        } else {
            if let Some(last) = &last {
                let message = format!(
                    "`{name}` may be a path, so every member named `{last}` is withheld too"
                );
                let fix = format!(
                    "write `{last}`; or, for a member with this very name, write `*` for each dot"
                );
                self.report.add(Code::UnlikelyName, field.span, message, fix);
            }
            return Some([name].into_iter().chain(last).collect());
        };
        let message =
            format!("`{name}` looks like {looks_like}, and this must be one member's name");
        let fix = format!("{fix}; if a member has this very name, write `*` for its punctuation");
        self.fail(Code::InvalidValue, field.span, message, fix)
    }

    fn scrub(&mut self, field: &Field<ScrubDoc>) -> Option<ScrubRule> {
        let doc = field.get()?;
        if doc.find.iter().len() + doc.patterns.iter().len() == 0
            && !doc.find.is_broken()
            && !doc.patterns.is_broken()
        {
            let fix = "add `find`, as in `find: [phone, email]`, or `patterns`";
            self.report.add(Code::InvalidValue, field.key, "`scrub` has nothing to find", fix);
        }
        let except = doc.except.iter().filter_map(|item| self.member_name(item)).collect();
        let unmask_for = self.grants(&doc.unmask_for, "unmaskFor");
        for (name, pattern) in doc.patterns.iter() {
            if pattern.get().is_some_and(|text| text.contains('\u{8}')) {
                let message = format!(
                    "the pattern `{name}` holds a backspace, which is what `\\b` means in double quotes"
                );
                let fix = "write the pattern in single quotes";
                self.report.add(Code::InvalidPattern, pattern.span, message, fix);
            }
        }
        let kinds = doc.find.iter().filter_map(Field::get).copied();
        let patterns = doc.patterns.iter().filter_map(|(name, it)| Some((&**name, &**it.get()?)));
        let scrubber = Scrubber::new(kinds, patterns).map_err(|error| {
            let span = self.document.root.span_at(&["scrub", "patterns", error.name()]);
            let fix = "write a regular expression in single quotes, such as `'E\\d{6}'`, \
                       with no look-around and no backreference";
            self.report.add(Code::InvalidPattern, span, error.to_string(), fix);
        });
        Some(ScrubRule { scrubber: scrubber.ok()?, except, unmask_for })
    }

    /// Reports what a Tool's own document does against a policy.
    pub(super) fn check_tool(&mut self, doc: &ToolDoc, shows_errors: bool, policy: &Policy) {
        self.check_paths(&doc.projection.all_paths(), policy);
        if let Some(root) = doc.result.get().map(|result| &result.root)
            && let Some(path) = root.get().and_then(|path| Query::parse(path).ok())
            && let Err(error) = policy.result.check_path(0, &path, None, None)
        {
            self.report.add(Code::NeverReturn, root.span, error.message, "choose another `root`");
        }
        if matches!(doc.projection.get(), Some(ProjectionDoc::Text)) {
            let fix = "list the paths of the fields to return";
            self.check_use(policy, Forbidden::Text, doc.projection.span, fix);
        }
        if shows_errors {
            let (span, fix) = match doc.result.get().filter(|result| result.errors.is_set) {
                Some(result) => (result.errors.span, "say `errors: hide`"),
                None => (
                    self.document.root.span_at(&["target", "upstream"]),
                    "the tool inherits it from this upstream; add `result: {errors: hide}` to the tool",
                ),
            };
            self.check_use(policy, Forbidden::ShowErrors, span, fix);
        }
    }

    /// Reports each path that names a member which the policy never returns, or that has an option
    /// which it forbids.
    pub(in crate::catalog) fn check_paths(&mut self, paths: &[&PathDoc], policy: &Policy) {
        let names_members = !policy.result.never_return.written().is_empty();
        for doc in paths {
            for (word, option) in
                [(Forbidden::Subtree, &doc.subtree), (Forbidden::AnyKey, &doc.any_key)]
            {
                if option.get() == Some(&true) {
                    let fix = "remove it, and name each member to return";
                    self.check_use(policy, word, option.key, fix);
                }
            }
            let path = doc.path.get().filter(|_| names_members);
            let path = path.and_then(|path| Query::parse(path).ok());
            let rename = doc.rename.get().map(String::as_str);
            let error = path.and_then(|it| policy.result.check_path(0, &it, rename, None).err());
            self.report_fields(error.into_iter().collect(), &[doc]);
        }
    }

    pub(super) fn check_use(&mut self, policy: &Policy, used: Forbidden, span: Span, fix: &str) {
        if !policy.forbid.contains(&used) {
            return;
        }
        let what = match used {
            Forbidden::Subtree | Forbidden::AnyKey => used.word(),
            Forbidden::Text => "projection: text",
            Forbidden::ShowErrors => "errors: show",
        };
        let message = format!("the policy `{}` forbids `{what}`", policy.name);
        self.report.add(Code::ForbiddenByPolicy, span, message, fix);
    }
}
