//! Drafts Tool manifests from the operations of a Swagger 2.0 or OpenAPI 3 description.

mod endpoints;
mod error;
mod inputs;
mod operation;
mod response;
mod security;
mod tool;
mod upstream;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use self::error::OperationError;
use super::plan::{ImportError, ImportPlan, UPSTREAM_FILE, parse_json};
use crate::authoring::input::read_text;
use crate::authoring::names::{MAX_NAME, NameAllocator, ascii_words};
use crate::authoring::restrictions::Restrictions;
use crate::catalog::Policy;
use crate::json::Json;
use crate::manifest::{MethodDoc, read_value};
use crate::schema::OpenApiDocument;

/// An upstream name that is derived from the description's title is cut to this length.
const MAX_TITLE_NAME: usize = 24;

pub(crate) struct OpenApiOptions<'a> {
    /// The upstream's name, which is also the prefix of each tool's name.
    pub(crate) name: Option<&'a str>,
    /// This base URL replaces the server in the description.
    pub(crate) url: Option<&'a str>,
    pub(crate) methods: &'a [MethodDoc],
    /// Each pattern selects operations by id, tool name, path or tag.
    pub(crate) only: &'a [String],
    pub(crate) policies: &'a [Arc<Policy>],
}

pub(crate) fn plan(file: &Path, options: &OpenApiOptions) -> Result<ImportPlan, ImportError> {
    let root = read(file)?;
    let (document, mut plan) = (OpenApiDocument::new(&root), ImportPlan::default());
    let operations = operation::all(&document, &mut plan);
    if operations.is_empty() && plan.skipped.is_empty() {
        return Err(ImportError::NoOperations);
    }
    // Assign names and upstreams over all operations, so that `--only` does not change them.
    let name = options.name.map_or_else(|| name_of(&root, file), str::to_owned);
    let mut names = NameAllocator::default();
    names.claim(UPSTREAM_FILE, MAX_NAME);
    let room = MAX_NAME - name.len() - 1;
    let files: Vec<_> =
        operations.iter().map(|operation| names.claim(&operation.name(), room)).collect();
    let (endpoints, indexes) = endpoints::assign(&operations, options.url);
    let upstream_name =
        |index| if index == 0 { name.clone() } else { format!("{name}-{}", index + 1) };

    let mut unmatched: Vec<_> = options.only.iter().collect();
    let mut tools: HashMap<usize, Vec<_>> = HashMap::new();
    for ((operation, file), index) in operations.iter().zip(&files).zip(indexes) {
        let tool_name = format!("{name}.{file}");
        let is_match = |pattern: &str| operation.matches(pattern, [file, &tool_name]);
        unmatched.retain(|pattern| !is_match(pattern));
        if !(options.only.is_empty() || options.only.iter().any(|pattern| is_match(pattern))) {
            continue;
        }
        let is_named =
            options.only.iter().any(|pattern| operation.is_called(pattern, [file, &tool_name]));
        if !(is_named || options.methods.contains(&operation.method)) {
            plan.skip(operation.label(), operation.not_asked_for());
            continue;
        }
        let drafted = index.and_then(|index| {
            let context = tool::ToolContext {
                api: &name,
                upstream: &upstream_name(index),
                file,
                credentials: &endpoints[index].credentials,
                restrictions: Restrictions::of(options.policies, Some(&tool_name)),
            };
            Ok((index, tool::draft(operation, &context)?))
        });
        match drafted {
            Ok((index, draft)) => tools.entry(index).or_default().push(draft),
            Err(why) => plan.skip(operation.label(), why),
        }
    }
    if let Some(pattern) = unmatched.first() {
        return Err(ImportError::NoMatch((*pattern).clone()));
    }
    let mut hosts = HashMap::new();
    let used = endpoints.iter().enumerate().filter_map(|(index, endpoint)| {
        let first = *hosts.entry(&endpoint.server).or_insert(index);
        Some(endpoint.draft(&upstream_name(index), &upstream_name(first), tools.remove(&index)?))
    });
    plan.upstreams.extend(used);
    Ok(plan)
}

fn read(file: &Path) -> Result<Json, ImportError> {
    let text = read_text(file)?;
    let ends_in = |end| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
    let begins_as_json = text.trim_start().starts_with('{') && !(ends_in("yaml") || ends_in("yml"));
    let root = if ends_in("json") || begins_as_json {
        parse_json(&text)?
    } else {
        read_value(file, text).map_err(ImportError::Yaml)?
    };
    let is_version =
        |key, major| root.get(key).is_some_and(|version| version.to_text().starts_with(major));
    if is_version("openapi", '3') || is_version("swagger", '2') {
        Ok(root)
    } else {
        Err(ImportError::NotOpenApi)
    }
}

/// Derives the upstream's name from the title: `Swagger Petstore` becomes `swagger-petstore`.
fn name_of(root: &Json, file: &Path) -> String {
    let title = root.at(&["info", "title"]).and_then(Json::as_str);
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    title.and_then(slug).or_else(|| slug(&stem)).unwrap_or_else(|| "api".into())
}

fn slug(text: &str) -> Option<String> {
    // Drop a word with accents entirely, because its ASCII letters alone would be gibberish.
    let whole =
        text.split(' ').filter(|word| !word.contains(|c| ('\u{c0}'..'\u{370}').contains(&c)));
    let mut words = whole.flat_map(ascii_words).filter(|word| !word.eq_ignore_ascii_case("api"));
    let mut name: String = words.next()?.chars().take(MAX_TITLE_NAME).collect();
    while let Some(word) = words.next().filter(|word| name.len() + word.len() < MAX_TITLE_NAME) {
        name.extend(["-", word]);
    }
    Some(name.to_ascii_lowercase())
}
