//! `toolgate add`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::caller::CallerArgs;
use super::findings::counted;
use super::reach::{alone, lock_file, survey, with_upstream};
use super::session::Interrupted;
use super::{Failure, Global, Outcome, print};
use crate::authoring::add::{Draft, Sample, draft, needs_sample, take_sample};
use crate::authoring::yaml::one_line;
use crate::authoring::yaml_file::{create, safe_name};
use crate::caller::Caller;
use crate::catalog::{
    Environment, Folder, LoadOptions, Loaded, Loader, LockedTool, McpTarget, Tool,
};
use crate::json::Json;
use crate::manifest::{File, Kind, LoadError, Quantity, did_you_mean, looks_like_identity};
use crate::projection::Source;
use crate::template::{Part, Scope, Template, Text};

/// Draft a Tool manifest for one of an MCP upstream's tools
///
/// The parameters and paths come from the lock file, with the paths that look personal commented
/// out. Where the upstream does not describe its result, one sample call shows its form; that
/// happens unasked only if the upstream marks the tool read-only, and no value of it is written
/// down. The draft starts with `enabled: false`, and no file is overwritten.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  toolgate add crm customer_search
  toolgate add git git_status --args '{\"repo_path\": \".\"}' --allow-sensitive git
  toolgate add xiaoqu agent.list.query --name xiaoqu.agents --sample --tenant north --user u1")]
pub(crate) struct Args {
    /// The upstream's name
    upstream: String,
    /// The tool's name at the upstream
    tool: String,
    /// The name of the new tool [default: UPSTREAM.TOOL]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// The arguments of the sample call, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = object)]
    args: Option<Json>,
    /// Make the sample call even if the tool is not marked read-only, or has an output schema
    #[arg(long)]
    sample: bool,
    /// Make no sample call
    #[arg(long, conflicts_with_all = ["sample", "args"])]
    no_sample: bool,
    #[command(flatten)]
    caller: CallerArgs,
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the upstream `{upstream}` has no tool `{tool}`; {fix}")]
    NoSuchTool { upstream: String, tool: String, fix: String },
    #[error("the tool `{name}` is already declared in `{file}`; choose another name with `--name`")]
    Declared { name: String, file: String },
    #[error(
        "`{0}` is not marked read-only, so a sample call may change data; add `--sample` to make it anyway"
    )]
    MayWrite(String),
    #[error("a sample call needs `{0}`; give it with `--args JSON`")]
    NeedsArguments(String),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Usage(Box::new(refusal))
    }
}

impl Args {
    pub(crate) fn run(self, global: &Global) -> Result<Outcome, Failure> {
        let (loaded, upstream, caller) =
            (survey(global), &self.upstream, self.caller.caller().ok());
        let file = lock_file(&loaded, upstream)?;
        if let Some(problem) = file.diagnostic(upstream) {
            return Err(LoadError::new(vec![problem]).into());
        }
        let name = self.free_name(&loaded)?;
        let listed;
        let lock = match file.lock() {
            Some(lock) => lock,
            None => {
                anstream::eprintln!(
                    "note: asking `{upstream}` itself, since `toolgate sync` has written no lock file"
                );
                listed =
                    with_upstream(global, &loaded, upstream, caller.as_ref(), async |engine| {
                        engine.list_upstream(upstream, caller.as_ref()).await
                    })?;
                &listed
            }
        };
        let tool = lock.tool(&self.tool).ok_or_else(|| Refusal::NoSuchTool {
            upstream: upstream.clone(),
            tool: self.tool.clone(),
            fix: one_line(&did_you_mean(&self.tool, lock.names_near(&self.tool)).unwrap_or_else(
                || format!("`toolgate sync {upstream}` lists those that it has now"),
            )),
        })?;
        let sample = self.sample_if_due(global, &loaded, tool, caller.as_ref())?;
        let draft = draft(&name, upstream, tool, sample.as_ref());
        verify(&loaded, upstream, &name, &draft)?;
        let directory = file.path.parent().unwrap_or(&global.manifests);
        let path = create(&global.manifests, directory, &name, std::slice::from_ref(&draft.yaml))
            .map_err(|error| Failure::Usage(error.into()))?;
        print(summary(&name, &path, &draft))?;
        Ok(Outcome::Fine)
    }

    fn free_name(&self, loaded: &Loaded) -> Result<String, Refusal> {
        let name = self
            .name
            .clone()
            .unwrap_or_else(|| safe_name(&format!("{}.{}", self.upstream, self.tool)));
        let tools = loaded.documents().filter(|(_, document)| document.kind() == Some(Kind::Tool));
        let mut named = tools.filter_map(|(file, document)| Some((file, document.name()?)));
        match named.find(|(_, other)| Tool::provider_name(other) == Tool::provider_name(&name)) {
            Some((file, other)) => Err(Refusal::Declared {
                name: other.into(),
                file: file.source.path.display().to_string(),
            }),
            None => Ok(name),
        }
    }

    /// A sample that was not asked for may fail, and the draft is then made without it.
    fn sample_if_due(
        &self,
        global: &Global,
        loaded: &Loaded,
        tool: &LockedTool,
        caller: Option<&Caller>,
    ) -> Result<Option<Sample>, Failure> {
        let source = result_source(loaded, &self.upstream).unwrap_or(Source::Auto);
        if self.no_sample || !(self.sample || needs_sample(tool, source)) {
            if self.args.is_some() {
                anstream::eprintln!(
                    "note: no sample call is made, since the upstream describes the result; `--sample` makes one"
                );
            }
            return Ok(None);
        }
        let sample = || {
            if !self.sample && tool.read_only_hint() != Some(true) {
                return Err(Refusal::MayWrite(self.tool.clone()).into());
            }
            let arguments = self.arguments(tool, caller)?;
            let target = McpTarget {
                tool: tool.name.clone(),
                arguments: Vec::new(),
                mirrored: Some(tool.mirrored()),
            };
            with_upstream(global, loaded, &self.upstream, caller, async |engine| {
                take_sample(engine, &self.upstream, caller, &target, &arguments, source).await
            })
        };
        match sample() {
            Err(Failure::Other(error)) if error.is::<Interrupted>() => Err(Failure::Other(error)),
            Err(failure) if !self.sample && self.args.is_none() => {
                anstream::eprintln!(
                    "note: the upstream does not describe this tool's result, and {failure}"
                );
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }

    /// Those given, and the caller's ids where the draft will send them.
    fn arguments(&self, tool: &LockedTool, caller: Option<&Caller>) -> Result<Json, Refusal> {
        let mut members = self.args.as_ref().map_or(&[][..], Json::members).to_vec();
        let given: HashSet<_> = members.iter().map(|(name, _)| name.clone()).collect();
        let (required, mut missing) = (tool.input().required(), Vec::new());
        for (name, shape) in
            tool.input().members().into_iter().filter(|(name, _)| !given.contains(*name))
        {
            let id = looks_like_identity(name).and_then(|value| {
                let reference =
                    Template::Text(Text { parts: vec![Part::Trusted { value, optional: true }] });
                reference.render(&Scope { caller, ..Scope::default() }).ok()?
            });
            match id {
                Some(id) => members.push((name.to_owned(), id)),
                None if required.contains(name) && !shape.has_default() => missing.push(name),
                None => {}
            }
        }
        match missing.is_empty() {
            true => Ok(Json::Object(members)),
            false => Err(Refusal::NeedsArguments(one_line(&missing.join("`, `")))),
        }
    }
}

/// The `result.source` that the draft will inherit.
fn result_source(loaded: &Loaded, upstream: &str) -> Option<Source> {
    let mut documents = loaded.documents().map(|(_, document)| document);
    let own =
        documents.find(|it| it.kind() == Some(Kind::Upstream) && it.name() == Some(upstream))?;
    Source::parse(own.root.get("result")?.get("source")?.text()?)
}

/// A draft that does not load would stop a running server's reloads, so it is not written.
fn verify(loaded: &Loaded, upstream: &str, name: &str, draft: &Draft) -> Result<(), LoadError> {
    let mut files = alone(loaded, upstream);
    files.push(Arc::new(File::parse(
        format!("the draft of {name}").into(),
        draft.yaml.as_str().as_bytes(),
    )));
    let options = LoadOptions { environment: Environment::Offline, ..LoadOptions::default() };
    Loader::new(Folder::Parsed(files), options).load(&HashSet::new()).checked().map(drop)
}

fn summary(name: &str, path: &Path, draft: &Draft) -> String {
    let (paths, next) = match draft.paths {
        None => ("passes the answer as text".into(), "Review it"),
        Some((0, _)) => (
            "has no paths yet".into(),
            "Fill in `projection` (or delete the file, and add it with a sample call), review it",
        ),
        Some((passing, 0)) => (format!("passes {}", counted(passing, "path")), "Review it"),
        Some((passing, off)) => {
            (format!("passes {}; {off} commented out", counted(passing, "path")), "Review it")
        }
    };
    format!("Wrote {}: {name} {paths}.\n{next}, then set `enabled: true`.", path.display())
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_safe = safe_name(text) == text;
    is_safe.then(|| text.to_owned()).ok_or("use at most 64 ASCII letters, digits, `_`, `-` and `.`")
}

fn object(text: &str) -> Result<Json, String> {
    match Json::parse(text.as_bytes(), 64) {
        Ok(object @ Json::Object(_)) => Ok(object),
        Ok(_) => Err("it must be a JSON object".into()),
        Err(error) => Err(format!("it is not valid JSON: {error}")),
    }
}
