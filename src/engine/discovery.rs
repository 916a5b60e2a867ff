//! Runs the two tools of an Agent with `discovery: search`, for every interface.
//!
//! `call_tool` is unwrapped in front of the pipeline, which then authorizes, limits and audits the
//! inner call as if it had been made directly. `search_tools` passes the pipeline's own checks, and
//! is answered in place of an upstream.

use super::authorize::Rights;
use super::trace::Trace;
use super::{Call, Core, Engine, ToolInfo};
use crate::arguments::Format;
use crate::caller::Caller;
use crate::catalog::Tool;
use crate::catalog::built_in::{self, CALL_NAME};
use crate::error::{Error, ErrorCode, ErrorReason};
use crate::json::Json;
use crate::projection::Projected;
use crate::upstream::MockUpstream;

#[cfg(feature = "cli")]
impl Engine {
    /// The arguments that ask a tool for the page at `cursor`. Those of `call_tool` hold the inner
    /// tool's, and the cursor belongs there.
    pub(crate) fn next_page(&self, tool: &str, arguments: Option<&Json>, cursor: &str) -> Json {
        use crate::arguments::next_page_arguments;
        match arguments.filter(|_| self.catalog().tool(tool).is_some_and(|it| it.is_built_in())) {
            Some(outer) => Json::object([
                ("name", outer.get("name").cloned().unwrap_or_default()),
                ("arguments", next_page_arguments(outer.get("arguments"), cursor)),
            ]),
            None => next_page_arguments(arguments, cursor),
        }
    }
}

impl Core {
    /// The way into the pipeline for a call from outside the engine.
    pub(super) async fn dispatch(
        &self,
        caller: &Caller,
        call: &Call<'_>,
        trace: Option<&mut Trace>,
        mock: Option<&MockUpstream<'_>>,
    ) -> Result<Projected, Error> {
        let inner = match call.tool {
            CALL_NAME => Box::pin(self.inner_call(caller, call)).await,
            _ => None,
        };
        let call =
            &inner.as_ref().map_or(*call, |(tool, arguments)| Call { tool, arguments, ..*call });
        self.call(caller, call, trace, mock).await.map_err(|error| match error.code() {
            ErrorCode::UnknownTool if inner.is_some() => {
                let message = "there is no such tool; find its name with search_tools";
                error.reworded(error.code(), message).with_reason(ErrorReason::UnknownInnerTool)
            }
            _ => error,
        })
    }

    /// The name and arguments inside a `call_tool`. If there are none to run, the pipeline gets the
    /// call as it came, and refuses and audits it.
    async fn inner_call(&self, caller: &Caller, call: &Call<'_>) -> Option<(String, Vec<u8>)> {
        let catalog = self.snapshot.load().catalog.clone();
        let rights = Rights::of(&catalog, caller).ok()?;
        let tool = rights.find(call.tool).ok().filter(|tool| tool.is_built_in())?;
        let (outer, _) = self.validate(caller, tool, call).await.ok()?;
        let name = outer.get("name")?.as_str().filter(|name| !built_in::NAMES.contains(name))?;
        let mut arguments = Vec::new();
        outer.get("arguments").into_iter().for_each(|given| given.write(&mut arguments));
        Some((name.to_owned(), arguments))
    }

    /// Answers a built-in tool whose arguments are valid.
    pub(super) async fn run_built_in(
        &self,
        caller: &Caller,
        tool: &Tool,
        arguments: &Json,
    ) -> Result<Projected, Error> {
        if tool.name == CALL_NAME {
            let message = "call_tool runs only the tools that search_tools finds";
            return Err(Error::new(ErrorCode::InvalidArguments, message));
        }
        let query = arguments.get("query").and_then(Json::as_str).unwrap_or_default();
        let found = self.search(caller, query, Engine::SEARCH_LIMIT).await?;
        let result = Projected::of_tool_list(&ToolInfo::list(&found, Format::Mcp.into()));
        self.wait_for_room(caller.id(), &result).await?;
        Ok(result)
    }
}
