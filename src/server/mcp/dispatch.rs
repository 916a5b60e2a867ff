//! From an MCP message to its answer, for every revision and either transport.

use std::pin::pin;

use futures_util::future::join_all;
use http::{HeaderMap, StatusCode};

use super::headers;
use crate::arguments::Format;
use crate::caller::Caller;
use crate::error::{Error, ErrorCode};
use crate::mcp::served::{CALL_TOOL, MAX_BATCH, Message, Payload};
use crate::mcp::served_reply::{self as write, Fault};
use crate::mcp::served_result::ToolResult;
use crate::mcp::{Revision, code};
use crate::server::Service;
use crate::server::intake::{Credentials, Ids};

/// A subscription keeps its id for as long as it lasts.
const MAX_SUBSCRIPTION_ID: usize = 256;

/// A verified client, for the length of one payload.
pub(super) struct Peer<'a> {
    pub(super) service: &'a Service,
    pub(super) caller: &'a Caller,
    pub(super) ids: Ids<'a>,
    /// These two are `None` over stdio.
    pub(super) headers: Option<&'a HeaderMap>,
    pub(super) credentials: Option<Credentials<'a>>,
    /// The revision of a message that declares none: the header's, or the handshake's.
    pub(super) revision: Option<&'a str>,
}

pub(super) enum Answer {
    Message(StatusCode, Vec<u8>),
    Result(ToolResult),
    /// The user logged out during the call. The message is for where there is no status to say so.
    LoggedOut(Error, Vec<u8>),
    /// The answer to `initialize`, and what it settled on.
    Handshake(Revision, Vec<u8>),
    /// For the transport to open.
    Subscription {
        id: String,
        tool_changes: bool,
    },
    /// A notification or a response was taken.
    Accepted,
    Cancelled,
}

impl Peer<'_> {
    pub(super) async fn answer(&self, bytes: &[u8]) -> Answer {
        match Payload::read(bytes) {
            Ok(Payload::One(text)) => self.answer_one(&Message::read(text)).await,
            Ok(Payload::Batch(texts)) => Box::pin(self.answer_batch(texts)).await,
            Err(fault) => Answer::Message(StatusCode::BAD_REQUEST, fault.encode(None)),
        }
    }

    /// The revision of a message that declares none.
    pub(super) fn assumed_revision(&self) -> Result<Revision, Fault> {
        self.revision.map_or(Ok(Revision::V2025_03_26), |name| self.supported(name))
    }

    async fn answer_batch(&self, texts: Vec<&str>) -> Answer {
        let invalid = |why: String| Fault::new(code::INVALID_REQUEST, why);
        let allowed = self.assumed_revision().and_then(|revision| {
            if revision > Revision::V2025_03_26 {
                return Err(invalid(format!("MCP {} has no batches", revision.as_str())));
            }
            let fits = (1..=MAX_BATCH).contains(&texts.len());
            fits.then_some(())
                .ok_or_else(|| invalid(format!("a batch holds 1 to {MAX_BATCH} messages")))
        });
        if let Err(fault) = allowed {
            Payload::Batch(texts).tools_called().iter().for_each(|tool| self.audit(tool, &fault));
            return Answer::Message(StatusCode::BAD_REQUEST, fault.encode(None));
        }
        let mut messages: Vec<Message> = texts.into_iter().map(Message::read).collect();
        for message in &mut messages {
            if matches!(&*message.method, "initialize" | "subscriptions/listen") {
                message.fault = Some(invalid("this method cannot be part of a batch".into()));
            }
        }
        let answers = join_all(messages.iter().map(|message| self.answer_one(message))).await;
        let replies: Vec<Vec<u8>> = answers
            .into_iter()
            .filter_map(|answer| match answer {
                Answer::Message(_, reply) | Answer::LoggedOut(_, reply) => Some(reply),
                Answer::Result(result) => Some(result.into_whole()),
                _ => None,
            })
            .collect();
        match (replies.is_empty(), messages.iter().any(|message| message.id.is_some())) {
            (true, true) => Answer::Cancelled,
            (true, false) => Answer::Accepted,
            _ => Answer::Message(StatusCode::OK, [b"[", &*replies.join(&b','), b"]"].concat()),
        }
    }

    async fn answer_one(&self, message: &Message<'_>) -> Answer {
        let revision = match self.screen(message) {
            Ok(revision) => revision,
            Err(fault) => {
                if message.method == CALL_TOOL {
                    self.audit(message.name.as_deref().unwrap_or_default(), &fault);
                }
                return Answer::Message(StatusCode::BAD_REQUEST, fault.encode(message.id));
            }
        };
        let Some(id) = message.id else {
            if let ("notifications/cancelled", Some(id)) = (&*message.method, message.cancels) {
                self.service.cancellations.cancel(self, id);
            }
            return Answer::Accepted;
        };
        let ok = |reply| Answer::Message(StatusCode::OK, reply);
        let invalid = |why| ok(Fault::new(code::INVALID_PARAMS, why).encode(Some(id)));
        match (&*message.method, revision.is_stateless()) {
            (CALL_TOOL, _) => self.call(id, message, revision).await,
            ("tools/list", _) if message.has_cursor => invalid("the list has only one page"),
            ("tools/list", _) => {
                let list = self.service.tool_list(self.caller, Format::Mcp).await;
                ok(write::tools(id, revision, &list))
            }
            ("initialize", false) => match &message.proposed {
                Some(proposed) => {
                    let agreed =
                        self.supported(proposed).ok().filter(|known| !known.is_stateless());
                    let agreed = agreed.unwrap_or(Revision::LATEST_WITH_HANDSHAKE);
                    Answer::Handshake(agreed, write::initialized(id, agreed))
                }
                None => invalid("`protocolVersion` must be a string"),
            },
            ("ping", false) => ok(write::pong(id)),
            ("server/discover", true) => ok(write::discovered(id, self.oldest())),
            ("subscriptions/listen", true) => match message.wants_tool_changes {
                _ if id.len() > MAX_SUBSCRIPTION_ID => {
                    invalid("a subscription's id is over 256 bytes")
                }
                Some(tool_changes) => Answer::Subscription { id: id.to_owned(), tool_changes },
                None => invalid("`notifications` must be an object"),
            },
            (_, is_stateless) => {
                // To an older client, 404 would mean that its session is gone.
                let status = if is_stateless { StatusCode::NOT_FOUND } else { StatusCode::OK };
                let fault = Fault::new(code::METHOD_NOT_FOUND, "Method not found");
                Answer::Message(status, fault.encode(Some(id)))
            }
        }
    }

    /// All that makes a message malformed, whatever it asks for.
    fn screen(&self, message: &Message) -> Result<Revision, Fault> {
        message.fault.clone().map_or(Ok(()), Err)?;
        let revision = match (&message.declared, self.headers) {
            (Some(declared), Some(headers)) => {
                headers::check_revision(headers, declared)?;
                self.supported(declared)?
            }
            (Some(declared), None) => self.supported(declared)?,
            // The handshake has its own way to settle on a revision.
            (None, _) if message.method == "initialize" => Revision::LATEST_WITH_HANDSHAKE,
            (None, _) => self.assumed_revision()?,
        };
        if message.id.is_none() {
            return Ok(revision);
        }
        let needs_meta = revision.is_stateless() || message.method == "server/discover";
        if needs_meta && !(message.declared.is_some() && message.declares_capabilities) {
            let why = "`_meta` needs `io.modelcontextprotocol/protocolVersion` and \
                       `io.modelcontextprotocol/clientCapabilities`";
            return Err(Fault::new(code::INVALID_PARAMS, why));
        }
        if message.is_too_deep && message.method != CALL_TOOL {
            return Err(Fault::of(code::INVALID_REQUEST, &too_deep()));
        }
        if let Some(headers) = self.headers {
            headers::check(headers, message, revision)?;
            if let (CALL_TOOL, true, Some(name)) =
                (&*message.method, revision.is_stateless(), &message.name)
            {
                self.check_parameters(headers, name, message.arguments)?;
            }
        }
        Ok(revision)
    }

    fn check_parameters(
        &self,
        headers: &HeaderMap,
        name: &str,
        arguments: &str,
    ) -> Result<(), Fault> {
        let catalog = self.service.engine.catalog();
        let Some(tool) = catalog.tool(name) else { return Ok(()) };
        headers::check_parameters(headers, tool.parameters.schema(), arguments).or_else(|fault| {
            // Someone who may not call the tool learns nothing of its schema: the engine refuses them.
            let offered = self.service.engine.tools(self.caller);
            if offered.iter().any(|offered| offered.name() == tool.name) {
                Err(fault)
            } else {
                Ok(())
            }
        })
    }

    async fn call(&self, id: &str, message: &Message<'_>, revision: Revision) -> Answer {
        let ok = |reply| Answer::Message(StatusCode::OK, reply);
        let is_object = message.arguments.is_empty() || message.arguments.starts_with('{');
        let Some(name) = message.name.as_deref().filter(|_| is_object) else {
            let why = "`name` must be a string, and `arguments` an object";
            let fault = Fault::new(code::INVALID_PARAMS, why);
            self.audit(message.name.as_deref().unwrap_or_default(), &fault);
            return ok(fault.encode(Some(id)));
        };
        let traceparent = message.traceparent.as_deref().or(self.ids.traceparent);
        let call = self.ids.call(name, message.arguments).traceparent(traceparent);
        let engine = &self.service.engine;
        if message.is_too_deep {
            engine.record_refusal(Some(self.caller), call, &too_deep());
            return ok(write::tool_error(id, revision, &too_deep()));
        }
        let work = pin!(engine.call(self.caller, call));
        // A stateless client over HTTP cancels by hanging up, which drops this future.
        let outcome = if revision.is_stateless() && self.headers.is_some() {
            work.await
        } else {
            let Some(outcome) = self.service.cancellations.run(self, id, work).await else {
                return Answer::Cancelled;
            };
            outcome
        };
        match outcome {
            Err(error) if error.code() == ErrorCode::Unauthenticated => {
                let message = write::tool_error(id, revision, &error);
                Answer::LoggedOut(error, message)
            }
            Ok(projected) => Answer::Result(ToolResult::new(id, revision, projected)),
            Err(error) if error.code() == ErrorCode::UnknownTool => {
                ok(Fault::of(code::INVALID_PARAMS, &error).encode(Some(id)))
            }
            Err(error) => ok(write::tool_error(id, revision, &error)),
        }
    }

    fn audit(&self, tool: &str, fault: &Fault) {
        let error = Error::new(ErrorCode::InvalidArguments, fault.message.clone());
        self.service.engine.record_refusal(Some(self.caller), self.ids.call(tool, ""), &error);
    }

    /// 2024-11-05 has another HTTP transport, but the same stdio.
    fn oldest(&self) -> Revision {
        if self.headers.is_some() { Revision::V2025_03_26 } else { Revision::V2024_11_05 }
    }

    fn supported(&self, name: &str) -> Result<Revision, Fault> {
        let known = Revision::parse(name).filter(|revision| *revision >= self.oldest());
        known.ok_or_else(|| Fault::unsupported(name, self.oldest()))
    }
}

fn too_deep() -> Error {
    Error::new(ErrorCode::RequestTooLarge, "the request is nested deeper than 64")
}
