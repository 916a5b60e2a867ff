//! Looks past an empty page that has a new token, since that may or may not be the end of a list.

use super::Stage;
use super::stages::CallContext;
use crate::json::Json;
use crate::projection::Projected;
use crate::upstream::AttemptError;

/// Some upstreams give new tokens for ever, so this many further empty pages count as the end.
const MAX_EMPTY_PAGES: usize = 10;

impl CallContext<'_, '_, '_> {
    /// Returns the first later page that has items or is clearly the last. `page` is the empty one.
    pub(super) async fn skip_empty_pages(
        &mut self,
        arguments: &Json,
        mut page: Projected,
    ) -> Result<Projected, AttemptError> {
        for _ in 0..MAX_EMPTY_PAGES {
            self.trace.enter(Stage::Map);
            let (access, request, viewer) = self.map(arguments.clone()).await?;
            // Each request has its own retry, and the audit line tells whether any had one.
            let earlier = std::mem::take(&mut self.audit.attempts);
            let outcome = self.attempt_with_one_retry(access, &request, &viewer).await;
            self.audit.attempts = self.audit.attempts.max(earlier);
            page = outcome?;
            if self.look_ahead.is_none() {
                break;
            }
        }
        Ok(page)
    }
}
