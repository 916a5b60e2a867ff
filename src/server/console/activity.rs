//! What the console remembers of calls: the last audit lines, and the numbers behind its charts.
//!
//! Every call comes through here, so recording takes one short lock and, once the rings are full,
//! writes over old lines in place of allocating.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use axum::response::Response;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::milliseconds;
use super::route::{Asked, json};
use super::series::{Charts, Point, STEP, Tick};
use crate::caller::Caller;
use crate::engine::{AuditRecord, AuditSink};
use crate::error::Error;

/// Lets an admin see the ids of other tenants' users, which are often personal.
const ALL_TENANTS: &str = "toolgate.admin.all_tenants";
const LINES_A_RING: usize = 200;
const MAX_TEXT_BYTES: usize = 512;

/// An audit sink for the console.
pub(crate) struct Activity {
    names_callers: bool,
    began: Instant,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    count: u64,
    /// Successes, and failures. Kept apart, so that a busy minute cannot push out a rare refusal.
    rings: [VecDeque<Line>; 2],
    charts: Charts,
    /// By upstream, the status of the last call that was not refused.
    last_calls: HashMap<Box<str>, &'static str>,
}

#[derive(Clone)]
struct Line {
    number: u64,
    time: SystemTime,
    status: &'static str,
    duration: Duration,
    attempts: u8,
    is_declared: bool,
    /// The request's id, the tool, the agent, the error, the tenant and the user; empty where absent.
    texts: [String; 6],
}

impl Activity {
    /// With `names_callers`, lines hold tenant and user ids.
    pub(crate) fn new(names_callers: bool) -> Self {
        Self { names_callers, began: Instant::now(), recent: Mutex::default() }
    }

    pub(super) fn last_call(&self, upstream: &str) -> Option<&'static str> {
        self.recent.lock().last_calls.get(upstream).copied()
    }

    /// To be read under the lock, so that it never goes back.
    fn now(&self) -> Tick {
        (self.began.elapsed().as_secs() / STEP.as_secs()) as Tick
    }
}

impl AuditSink for Activity {
    fn record(&self, record: &AuditRecord<'_>) {
        let &AuditRecord { time, status, duration, attempts, tool, upstream, .. } = record;
        let is_declared = upstream.is_some();
        let named = record.caller.filter(|_| self.names_callers);
        let new = [
            Some(record.request_id),
            Some(tool),
            record.caller.and_then(Caller::agent),
            record.error,
            named.map(Caller::tenant),
            named.map(Caller::user),
        ];
        let failed = status != "ok";
        let call = Point::of_one(failed, (attempts > 0).then_some(duration));

        let recent = &mut *self.recent.lock();
        recent.charts.add(self.now(), is_declared.then_some(tool), call);
        if let Some(upstream) = upstream.filter(|_| attempts > 0 && status != "cancelled") {
            match recent.last_calls.get_mut(upstream) {
                Some(last) => *last = status,
                None => _ = recent.last_calls.insert(upstream.into(), status),
            }
        }
        recent.count += 1;
        let ring = &mut recent.rings[usize::from(failed)];
        let oldest = if ring.len() == LINES_A_RING { ring.pop_front() } else { None };
        let mut texts = oldest.map(|line| line.texts).unwrap_or_default();
        for (text, new) in texts.iter_mut().zip(new.map(Option::unwrap_or_default)) {
            let kept = &new[..new.floor_char_boundary(MAX_TEXT_BYTES)];
            text.clear();
            text.extend([kept, if kept.len() < new.len() { "…" } else { "" }]);
        }
        let number = recent.count;
        ring.push_back(Line { number, time, status, duration, attempts, is_declared, texts });
    }
}

impl Line {
    fn tool(&self) -> &str {
        &self.texts[1]
    }

    /// `tenant` is the only one whose ids may be shown; `None` for all.
    fn shown(&self, tenant: Option<&str>) -> Value {
        let [request_id, tool, agent, error, own_tenant, user] =
            self.texts.each_ref().map(|text| Some(text.as_str()).filter(|text| !text.is_empty()));
        let is_hidden = tenant.zip(own_tenant).is_some_and(|(shown, own)| shown != own);
        let caller = own_tenant.zip(user).filter(|_| !is_hidden);
        json!({
            "time": format!("{:.3}", jiff::Timestamp::try_from(self.time).unwrap_or_default()),
            "requestId": request_id,
            "tool": tool,
            "isDeclared": self.is_declared,
            "agent": agent,
            "status": self.status,
            "durationMs": milliseconds(self.duration),
            "attempts": self.attempts,
            "error": error,
            "caller": caller.map(|(tenant, user)| json!({"tenant": tenant, "user": user})),
            "isCallerHidden": is_hidden,
        })
    }
}

#[derive(Deserialize)]
struct Filter {
    tool: Option<String>,
}

pub(super) fn show(asked: &Asked) -> Result<Response, Error> {
    let (Asked { admin, caller, .. }, Filter { tool }) = (asked, asked.query()?);
    let activity = &admin.activity;
    let (mut lines, points): (Vec<Line>, _) = {
        let recent = activity.recent.lock();
        let is_wanted = |line: &&Line| tool.as_ref().is_none_or(|tool| line.tool() == tool);
        let lines = recent.rings.iter().flatten().filter(is_wanted).cloned();
        (lines.collect(), recent.charts.points(activity.now(), tool.as_deref()))
    };
    lines.sort_by_key(|line| std::cmp::Reverse(line.number));
    let sees_all = admin.service.engine.user_may(caller, ALL_TENANTS);
    let tenant = (!sees_all).then(|| caller.tenant());
    json(&json!({
        "stepSeconds": STEP.as_secs(),
        "points": points,
        "namesCallers": activity.names_callers,
        "lines": lines.iter().map(|line| line.shown(tenant)).collect::<Vec<_>>(),
    }))
}
