//! Flattens an operation's parameters and body into one set of arguments, and maps each into the request.

use std::collections::HashMap;

use super::OperationError;
use super::operation::{Operation, Parameter, Style, json_among, kinds, text};
use super::security::AuthScheme;
use crate::arguments::Parameters;
use crate::authoring::names::{MAX_NAME, NameAllocator, ascii_words, underscored};
use crate::authoring::yaml::literal;
use crate::json::Json;
use crate::schema::{
    Converter, Keywords, OpenApiDocument, Placement, Types, is_portable, is_set, set_keyword,
};

/// The request's parts for a manifest. Their `${args.…}` references are written and other text is escaped.
#[derive(Default)]
pub(super) struct Inputs {
    pub(super) parameters: Option<Json>,
    pub(super) path: String,
    pub(super) query: Keywords,
    pub(super) comma_lists: Vec<Json>,
    pub(super) headers: Keywords,
    pub(super) body: Option<Json>,
    pub(super) notes: Vec<String>,
}

struct InputsBuilder<'r, 'a> {
    operation: &'r Operation<'a>,
    converter: Converter<'a>,
    names: NameAllocator,
    properties: Keywords,
    required: Vec<Json>,
    inputs: Inputs,
}

pub(super) fn of(
    operation: &Operation,
    credentials: &[AuthScheme],
) -> Result<Inputs, OperationError> {
    let (document, parameters) = (operation.document, operation.parameters()?);
    let converter = converter(document);
    let (names, properties, required, inputs) = Default::default();
    let mut builder = InputsBuilder { operation, converter, names, properties, required, inputs };
    builder.path(&parameters)?;
    let mut body =
        operation.own.get("requestBody").map(|body| document.follow(body)).transpose()?;
    for parameter in
        parameters.iter().filter(|it| !credentials.iter().any(|credential| credential.fills(it)))
    {
        let Parameter { name, location, json } = parameter;
        match location.as_str() {
            "path" => {}
            "body" => body = Some(json),
            "formdata" => return Err(OperationError::Body("a form".into())),
            _ if AuthScheme::from_parameter(parameter).is_some() => {
                builder.leave_out(location, name, ": it looks like a credential");
            }
            "query" => builder.query(parameter)?,
            // OpenAPI says that these two are to be ignored as parameters.
            "header" if ["accept", "content-type"].contains(&&*name.to_ascii_lowercase()) => {}
            "header" => {
                let schema = builder.schema(parameter)?;
                let argument = builder.argument(name, schema, parameter.is_required());
                builder.inputs.headers.push((name.clone(), reference_to(&argument).into()));
            }
            _ if parameter.is_required() => {
                return Err(OperationError::Parameter(location.clone(), name.clone()));
            }
            _ => builder.leave_out(location, name, ""),
        }
    }
    if let Some(body) = body {
        builder.body(body)?;
    }
    builder.finish()
}

fn reference_to(argument: &str) -> String {
    format!("${{args.{argument}}}")
}

fn described(mut schema: Keywords, holder: &Json) -> Keywords {
    if let Some(description) = Some(text(holder, "description")).filter(|text| !text.is_empty()) {
        set_keyword(&mut schema, "description", description.into());
    }
    schema
}

impl<'a> InputsBuilder<'_, 'a> {
    /// Declares an argument and returns its name, which is the API's own if `${args.…}` can hold that.
    fn argument(&mut self, wanted: &str, schema: Keywords, is_required: bool) -> String {
        let plain = underscored(wanted, char::is_alphanumeric);
        let name = self.names.claim(if plain.is_empty() { "value" } else { &plain }, MAX_NAME);
        self.properties.push((name.clone(), Json::Object(schema)));
        self.required.extend(is_required.then(|| name.as_str().into()));
        name
    }

    fn schema(&mut self, parameter: &Parameter<'a>) -> Result<Keywords, OperationError> {
        let schema = self.converter.convert(&[parameter.schema()], Placement::Text)?;
        Ok(described(schema, parameter.json))
    }

    fn path(&mut self, parameters: &[Parameter<'a>]) -> Result<(), OperationError> {
        let (mut rest, mut arguments) = (self.operation.path, HashMap::new());
        while let Some((before, (name, after))) =
            rest.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
        {
            let parameter = parameters.iter().find(|it| it.location == "path" && it.name == name);
            if !arguments.contains_key(name) {
                let schema = parameter.map(|it| self.schema(it)).transpose()?;
                let schema = schema.unwrap_or_else(|| vec![("type".into(), "string".into())]);
                arguments.insert(name, self.argument(name, schema, true));
            }
            let lead = match &*parameter.map(|it| text(it.json, "style")).unwrap_or_default() {
                "label" => ".".into(),
                "matrix" => format!(";{name}="),
                _ => String::new(),
            };
            // A `$` before a reference would escape it.
            self.inputs.path += &format!("{before}{lead}").replace('$', "%24");
            self.inputs.path += &reference_to(&arguments[name]);
            rest = after;
        }
        self.inputs.path += &literal(rest);
        Ok(())
    }

    fn query(&mut self, parameter: &Parameter<'a>) -> Result<(), OperationError> {
        let (Parameter { name, json, .. }, document) = (parameter, self.operation.document);
        let shape = document.shape(Some(parameter.schema()));
        shape.check_references()?;
        let (style, types) = (self.operation.style(parameter), shape.named_types());
        let members = shape.members();
        if !members.is_empty() && matches!(style, Style::Exploded | Style::DeepObject) {
            let required = shape.required();
            for (member, shape) in members {
                let is_deep = style == Style::DeepObject;
                let key = if is_deep { format!("{name}[{member}]") } else { member.into() };
                let schema = self.converter.convert(&document.sources(&shape), Placement::Text)?;
                let is_required = parameter.is_required() && required.contains(member);
                let argument = self.argument(&key, schema, is_required);
                self.send_in_query(&key, &argument, false);
            }
            return Ok(());
        }
        let is_list = types.overlaps(Types::LIST);
        let is_object = !members.is_empty() || types.overlaps(Types::OBJECT);
        let joined_by = |separator| {
            let description =
                format!("{} Separate the values with {separator}.", text(json, "description"));
            vec![
                ("type".into(), "string".into()),
                ("description".into(), description.trim().into()),
            ]
        };
        let schema = match style {
            Style::Delimited(separator) if is_list => joined_by(separator),
            Style::Json if is_list => joined_by("commas, as a JSON array"),
            _ if !is_object || style == Style::Json => self.schema(parameter)?,
            _ if parameter.is_required() => {
                return Err(OperationError::Parameter("object".into(), name.clone()));
            }
            _ => {
                self.leave_out("object", name, "");
                return Ok(());
            }
        };
        let argument = self.argument(name, schema, parameter.is_required());
        self.send_in_query(name, &argument, is_list && style == Style::Commas);
        Ok(())
    }

    fn leave_out(&mut self, sort: &str, name: &str, why: &str) {
        self.inputs.notes.push(format!("the optional {sort} parameter `{name}` was left out{why}"));
    }

    /// A read sends each argument in the query under its own name, so only other cases need an entry.
    fn send_in_query(&mut self, key: &str, argument: &str, is_comma_list: bool) {
        if argument != key || is_comma_list || !self.operation.is_read() {
            self.inputs.query.push((literal(key), reference_to(argument).into()));
        }
        self.inputs.comma_lists.extend(is_comma_list.then(|| literal(key).into()));
    }

    /// An object's members become arguments of their own. Any other body is the argument `body`.
    fn body(&mut self, holder: &'a Json) -> Result<(), OperationError> {
        let (media, is_required) =
            (self.operation.media(holder, "consumes"), is_set(holder, "required"));
        if self.operation.is_read() && is_required {
            return Err(OperationError::Parameter("body".into(), "body".into()));
        } else if self.operation.is_read() || media.is_empty() {
            return Ok(());
        }
        let (json, kind) = json_among(&media).ok_or_else(|| OperationError::Body(kinds(&media)))?;
        self.inputs.headers.extend(kind.map(|kind| ("Content-Type".into(), literal(kind).into())));
        let document = self.operation.document;
        let shape = document.shape(json.get("schema")).certain();
        shape.check_references()?;
        let (members, required) = (shape.members(), shape.requires());
        let beyond_members = ["anyOf", "oneOf", "additionalProperties", "patternProperties"];
        if members.is_empty() || !shape.under(&beyond_members).ids().is_empty() {
            let schemas = Vec::from_iter(json.get("schema"));
            let schema = described(self.converter.convert(&schemas, Placement::Body)?, holder);
            self.inputs.body =
                Some(reference_to(&self.argument("body", schema, is_required)).into());
            return Ok(());
        }
        let mut renamed = Vec::new();
        for (name, shape) in members {
            let schemas = document.sources(&shape);
            if !schemas.iter().all(|schema| document.is_writable(schema)) {
                continue;
            }
            let schema = self.converter.convert(&schemas, Placement::Body)?;
            let argument = self.argument(name, schema, required.contains(name));
            renamed.extend(
                (argument != name).then(|| (literal(name), reference_to(&argument).into())),
            );
        }
        self.inputs.body = (!renamed.is_empty()).then_some(Json::Object(renamed));
        Ok(())
    }

    fn finish(mut self) -> Result<Inputs, OperationError> {
        if self.properties.is_empty() {
            return Ok(self.inputs);
        }
        let definitions = self.converter.definitions()?;
        let mut keywords =
            vec![("type", "object".into()), ("properties", Json::Object(self.properties))];
        if !self.required.is_empty() {
            keywords.push(("required", Json::List(self.required)));
        }
        if !definitions.is_empty() {
            keywords.push(("$defs", Json::Object(definitions)));
        }
        let mut schema = Json::object(keywords);
        self.inputs.notes.extend(prune_with_notes(&mut schema));
        Ok(Inputs { parameters: Some(schema), ..self.inputs })
    }
}

/// Makes a converter that names each definition after the last word of its reference.
fn converter<'a>(document: &'a OpenApiDocument<'a>) -> Converter<'a> {
    let mut names = NameAllocator::default();
    let name = move |reference: &str| {
        names.claim(ascii_words(reference).last().unwrap_or(&"schema"), MAX_NAME)
    };
    Converter::new(document, Box::new(name))
}

/// Removes what a tool's schema may not have, such as a pattern that looks ahead or a default that
/// does not fit. Returns a note for each removal that a reader would miss.
fn prune_with_notes(schema: &mut Json) -> Vec<String> {
    let is_keyword =
        |path: &[String]| path.last().is_some_and(|last| is_portable(last) || last == "required");
    // A required name is undeclared when its member is read-only, so that only a response has it.
    let is_required_name = |path: &[String]| matches!(path, [.., list, _] if list == "required");
    let removed = Parameters::prune(schema, |path| is_keyword(path) || is_required_name(path));
    let missed = (removed.iter())
        .filter(|it| is_keyword(&it.path) && it.path.last().is_some_and(|last| last != "format"));
    missed
        .map(|it| format!("`{}` was left out of `parameters`: {}", it.path.join("."), it.message))
        .collect()
}
