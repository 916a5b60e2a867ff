//! Compiles a Tool's `steps`, and the references to their outputs.

use std::collections::HashSet;
use std::sync::Arc;

use super::reference::Purpose;
use super::{Compiler, StepTool, ToolContext};
use crate::arguments::Parameters;
use crate::catalog::{Code, Forbidden, Tool, ToolStep};
use crate::manifest::{Body, Field, Span, StepDoc, ToolDoc};
use crate::projection::{Next, Page, Projector, Query, ResultRules, Selection, Surroundings};
use crate::suggest::did_you_mean;
use crate::template::{Part, StepOutput};

/// The most steps that one call may run, counting the steps of the tools that they call.
pub(in crate::catalog) const MAX_STEPS: usize = 8;

/// Finds a tool whose result this one returns, and which learns of its end only from an empty page.
fn never_on_last_page(tool: &Tool) -> Option<&Tool> {
    let counts =
        |page: &Page| page.more.is_none() && page.next.as_ref().is_some_and(Next::is_counted);
    let of_steps = || tool.returned_steps().iter().find_map(|step| never_on_last_page(&step.tool));
    tool.page.as_deref().is_some_and(counts).then_some(tool).or_else(of_steps)
}

fn fails_on_hidden_rows(step: &ToolStep) -> bool {
    !step.outputs.is_empty()
        || step.tool.projector.has_row_rules_on_lookup()
        || step.tool.steps.iter().any(fails_on_hidden_rows)
}

impl Compiler<'_> {
    /// Call this before `target` is compiled, so that what a step mentions is not passed through.
    pub(super) fn steps(
        &mut self,
        doc: &ToolDoc,
        parameters: Option<&Parameters>,
        context: &ToolContext,
    ) -> Option<Vec<ToolStep>> {
        if !doc.steps.is_set {
            return Some(Vec::new());
        }
        self.refuse_empty(&doc.steps, "steps", "add a step, or remove the key");
        let mut names = HashSet::new();
        let compile = |(step, found): (&Field<StepDoc>, &StepTool)| {
            let step = step.get()?;
            if let Some(name) = step.name.get().filter(|name| !names.insert(name.to_string())) {
                let message = format!("another step is already named `{name}`");
                self.report.add(Code::DuplicateName, step.name.span, message, "rename one of them");
            }
            self.step(step, found, context)
        };
        // Collect into a `Vec` first, so that one bad step does not hide the errors after it.
        let steps: Vec<_> = doc.steps.iter().zip(&context.steps).map(compile).collect();
        let steps: Vec<_> = steps.into_iter().collect::<Option<_>>()?;
        self.refuse_cycle(doc, &steps);
        if doc.read_only.get() == Some(&false) {
            self.refuse_idle_guards(doc, &steps);
        }
        if let Some(parameters) = parameters {
            let texts = steps.iter().flat_map(ToolStep::texts).collect();
            let mut mentions = self.arguments.clone();
            mentions.retain(|(path, _)| parameters.declares(path));
            self.expect_constrained(texts, &mentions, parameters);
        }
        Some(steps)
    }

    fn step(&mut self, doc: &StepDoc, found: &StepTool, context: &ToolContext) -> Option<ToolStep> {
        let name = doc.name.get().and_then(|name| self.reference_name(name, doc.name.span));
        for (code, message, fix) in &found.errors {
            self.report.add(*code, doc.tool.span, message, fix);
        }
        let arguments = self.members(&doc.arguments, Purpose::Step);
        let tool = found.tool.as_ref();
        let outputs = (doc.outputs.iter())
            .filter_map(|(name, path)| {
                self.reference_name(name, path.key).zip(self.output_path(path, tool))
            })
            .collect();
        let tool = tool?;
        if !tool.read_only {
            let message = format!("`{}` changes data, and a step may only read", tool.name);
            let fix = "call a tool with `readOnly: true`, and make the change in `target`";
            return self.fail(Code::NotReadOnly, doc.tool.span, message, fix);
        }
        self.expect_arguments(doc, tool);
        // A step's error is the outer tool's error, whether or not its result is returned.
        if let Some(showing) = tool.with_steps().into_iter().find(|it| it.shows_errors) {
            let fix = format!("give `{}` `result: {{errors: hide}}`", showing.name);
            for policy in &context.policies {
                self.check_use(policy, Forbidden::ShowErrors, doc.tool.span, &fix);
            }
        }
        Some(ToolStep { name: name?, tool: Arc::clone(tool), arguments, outputs })
    }

    /// Checks a name that stands between the dots of a reference.
    fn reference_name(&mut self, name: &str, span: Span) -> Option<String> {
        let is_plain = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
        if !name.is_empty() && name.chars().all(is_plain) {
            return Some(name.to_owned());
        }
        let message = format!("`{name}` is not a valid name");
        self.fail(Code::InvalidName, span, message, "use letters, digits, `_` and `-`")
    }

    fn output_path(&mut self, field: &Field<String>, tool: Option<&Arc<Tool>>) -> Option<Query> {
        let (path, tool) = (self.query(field)?, tool?);
        let returned = tool.returned_steps();
        if let Some(missing) = super::audit::unreturned(&path, &tool.projector, returned) {
            let message = format!(
                "`{}` returns nothing at `{missing}`, so every call would be `not_found`",
                tool.name
            );
            let fix =
                "write the path as it is in that tool's result, or add it to its `projection`";
            self.report.add(Code::UnmatchedOutput, field.span, message, fix);
        } else if let Some(paged) = never_on_last_page(tool) {
            let message = format!(
                "`{}` counts its pages and has no `page.more`, so any result with an item has a further page, and gives no output",
                paged.name
            );
            let fix = "give that tool `page.more`, or call one that has no `page`";
            self.report.add(Code::UnmatchedOutput, field.span, message, fix);
        }
        Some(path)
    }

    /// Checks the names of a step's arguments. Their values are validated in each call.
    fn expect_arguments(&mut self, doc: &StepDoc, tool: &Tool) {
        let takes = &tool.parameters;
        for (name, field) in doc.arguments.iter() {
            if !takes.is_open() && !takes.declares(std::slice::from_ref(name)) {
                let fix = did_you_mean(name, takes.names().iter().map(String::as_str))
                    .unwrap_or_else(|| "remove it, or add it to that tool's `parameters`".into());
                let message = format!("`{}` has no argument `{name}`", tool.name);
                self.report.add(Code::UnknownArgument, field.key, message, fix);
            }
        }
        let given: HashSet<_> = doc.arguments.iter().map(|(name, _)| name).collect();
        for name in takes.required().iter().filter(|name| !given.contains(name)) {
            if !takes.has_default(name) && !doc.arguments.is_broken() {
                let message = format!("`{}` requires the argument `{name}`", tool.name);
                let fix =
                    format!("add it to the step's `arguments`, as in `{name}: ${{args.{name}}}`");
                self.report.add(Code::MissingKey, doc.tool.span, message, fix);
            }
        }
    }

    /// A list whose rows are all hidden is still a success, so only an output can stop the write.
    fn refuse_idle_guards(&mut self, doc: &ToolDoc, steps: &[ToolStep]) {
        for (step, field) in steps.iter().zip(doc.steps.iter()) {
            let has_rows = step.tool.with_steps().iter().any(|it| it.projector.has_row_rules());
            if has_rows && !fails_on_hidden_rows(step) {
                let message = format!(
                    "the step `{}` guards nothing, because `{}` succeeds even if it hides every row",
                    step.name, step.tool.name
                );
                let fix =
                    "add `outputs`, as in `{id: \"$.items[*].id\"}`, and send that in `target`";
                self.report.add(Code::MissingKey, field.span, message, fix);
            }
        }
    }

    fn refuse_cycle(&mut self, doc: &ToolDoc, steps: &[ToolStep]) {
        let mut finished = HashSet::new();
        let mut waiting: Vec<_> = steps.iter().zip(doc.steps.iter()).collect();
        while let Some(ready) = waiting
            .iter()
            .position(|(step, _)| step.awaited().all(|it| finished.contains(&*it.step)))
        {
            finished.insert(waiting.remove(ready).0.name.as_str());
        }
        if let Some((_, first)) = waiting.first() {
            let names = Vec::from_iter(waiting.iter().map(|(step, _)| step.name.as_str()));
            let message = format!(
                "`{}` can never start, because the references to outputs form a cycle",
                names.join("`, `")
            );
            let fix = "let one of them do without the output that it waits for";
            self.report.add(Code::StepCycle, first.span, message, fix);
        }
    }

    /// Resolves `${steps.NAME.OUTPUT}`, which may name a step that is written later.
    pub(super) fn output(&mut self, output: StepOutput, span: Span) -> Option<Part> {
        let Body::Tool(doc) = &self.document.body else { return None };
        let is_unreadable = |step: &Field<StepDoc>| {
            step.get().is_none_or(|it| it.name.is_broken() || it.outputs.is_broken())
        };
        // Each of these has been reported.
        if doc.steps.is_broken()
            || doc.steps.iter().len() > MAX_STEPS
            || doc.steps.iter().any(is_unreadable)
        {
            return None;
        }
        let steps = doc.steps.iter().filter_map(Field::get);
        let StepOutput { step, name } = &output;
        let (message, fix) = match steps.clone().find(|it| it.name.get() == Some(step)) {
            Some(found) if found.outputs.iter().any(|(it, _)| it == name) => {
                self.outputs.push((output.clone(), span));
                return Some(Part::Output(output));
            }
            Some(found) => (
                format!("the step `{step}` has no output `{name}`"),
                did_you_mean(name, found.outputs.iter().map(|(it, _)| it.as_str())).unwrap_or_else(
                    || format!("declare it, as in `outputs: {{{name}: $.{name}}}`"),
                ),
            ),
            None => (
                format!("no step is named `{step}`"),
                did_you_mean(step, steps.filter_map(|it| Some(it.name.get()?.as_str())))
                    .unwrap_or_else(|| "declare it under `steps`".into()),
            ),
        };
        self.fail(Code::UnknownStep, span, message, fix)
    }

    /// Checks a tool that has steps and no `target`, and returns a projector that selects nothing.
    pub(super) fn without_target(
        &mut self,
        doc: &ToolDoc,
        parameters: Option<&Parameters>,
        rules: ResultRules,
        context: &ToolContext,
    ) -> Option<Projector> {
        let whose = "a tool with no `target`";
        let fix = "remove it, since each step's tool decides what its own result holds; or add a `target`";
        self.forbid(doc, &["projection", "page"], whose, fix);
        let result = self.document.root.get("result").into_iter().flat_map(|it| it.entries());
        for entry in result.filter(|entry| !matches!(&*entry.name, "maxBytes" | "messages")) {
            let message = format!("`result.{}` does not apply to {whose}", entry.name);
            self.report.add(Code::MisplacedKey, entry.key, message, fix);
        }
        if doc.read_only.get() == Some(&false) {
            let message = format!("{whose} changes nothing, because steps only read");
            let fix = "say `readOnly: true`, or add the `target` that makes the change";
            self.report.add(Code::InvalidValue, doc.read_only.span, message, fix);
        }
        parameters.into_iter().for_each(|parameters| self.expect_mentioned(parameters));
        let policies = Vec::from_iter(context.policies.iter().map(|it| Arc::clone(&it.result)));
        let surroundings = Surroundings { policies: &policies, ..Surroundings::default() };
        Projector::compile_in(Selection::Fields(Vec::new()), rules, surroundings).ok()
    }
}
