//! Calls, errors and latency over the last quarter of an hour, for all tools and for each.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use serde::Serialize;

pub(crate) const STEP: Duration = Duration::from_secs(15);
const POINTS: u32 = 60;
pub(crate) const MAX_TOOLS: usize = 10_000;

/// The number of whole [`STEP`]s since start-up.
pub(crate) type Tick = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Point {
    calls: u32,
    errors: u32,
    /// The calls that reached the upstream. Rejections are not timed, as they would skew the mean.
    timed: u32,
    total_micros: u64,
    max_micros: u32,
}

impl Point {
    pub(crate) fn of_one(failed: bool, took: Option<Duration>) -> Self {
        let micros = u32::try_from(took.unwrap_or_default().as_micros()).unwrap_or(u32::MAX);
        Self {
            calls: 1,
            errors: failed.into(),
            timed: took.is_some().into(),
            total_micros: micros.into(),
            max_micros: micros,
        }
    }
}

/// Holds only the steps that had a call, oldest first.
#[derive(Default)]
struct Series(VecDeque<(Tick, Point)>);

impl Series {
    fn add(&mut self, now: Tick, call: Point) {
        match self.0.back_mut() {
            Some((tick, point)) if *tick == now => {
                point.calls += call.calls;
                point.errors += call.errors;
                point.timed += call.timed;
                point.total_micros += call.total_micros;
                point.max_micros = point.max_micros.max(call.max_micros);
            }
            _ => {
                self.expire(now);
                self.0.push_back((now, call));
            }
        }
    }

    /// Drops the points that are too old to chart, and returns whether any are left.
    fn expire(&mut self, now: Tick) -> bool {
        while self.0.pop_front_if(|(tick, _)| now - *tick >= POINTS).is_some() {}
        !self.0.is_empty()
    }

    fn points(&self, now: Tick) -> Vec<Point> {
        let mut points = vec![Point::default(); POINTS as usize];
        for (tick, point) in self.0.iter().filter(|(tick, _)| now - tick < POINTS) {
            points[(POINTS - 1 - (now - tick)) as usize] = *point;
        }
        points
    }
}

/// Time series for all tools together and for each tool. Callers must never pass an earlier `now`.
#[derive(Default)]
pub(crate) struct Charts {
    all: Series,
    tools: HashMap<Box<str>, Series>,
    /// The last tick at which a tool went uncharted because the table was full.
    full_at: Option<Tick>,
}

impl Charts {
    /// `tool` is `None` for a name that no manifest declares.
    pub(crate) fn add(&mut self, now: Tick, tool: Option<&str>, call: Point, max_tools: usize) {
        self.all.add(now, call);
        let Some(tool) = tool else { return };
        if let Some(series) = self.tools.get_mut(tool) {
            series.add(now, call);
        } else if self.make_room(now, max_tools) {
            self.tools.entry(tool.into()).or_default().add(now, call);
        }
    }

    /// Returns the points, oldest first, or `None` if the tool's calls may have gone uncharted.
    pub(crate) fn points(&self, now: Tick, tool: Option<&str>) -> Option<Vec<Point>> {
        match tool.map_or(Some(&self.all), |tool| self.tools.get(tool)) {
            Some(series) => Some(series.points(now)),
            None if self.full_at.is_some_and(|tick| now - tick < POINTS) => None,
            None => Some(Series::default().points(now)),
        }
    }

    /// Whether another tool fits. Nothing expires within a tick, so this scans at most once a tick.
    fn make_room(&mut self, now: Tick, max_tools: usize) -> bool {
        if self.tools.len() >= max_tools && self.full_at != Some(now) {
            self.tools.retain(|_, series| series.expire(now));
        }
        let has_room = self.tools.len() < max_tools;
        if !has_room {
            self.full_at = Some(now);
        }
        has_room
    }
}

#[cfg(test)]
mod tests {
    use super::{Charts, Duration, MAX_TOOLS, POINTS, Point};

    fn calls(charts: &Charts, now: u32, tool: Option<&str>) -> Option<u32> {
        Some(charts.points(now, tool)?.iter().map(|point| point.calls).sum())
    }

    #[test]
    fn a_call_moves_left_and_then_leaves_the_chart() {
        let mut charts = Charts::default();
        charts.add(3, Some("a"), Point::of_one(false, Some(Duration::from_millis(2))), MAX_TOOLS);
        charts.add(3, Some("a"), Point::of_one(true, None), MAX_TOOLS);
        let both = Point { calls: 2, errors: 1, timed: 1, total_micros: 2000, max_micros: 2000 };
        assert_eq!(charts.points(3, Some("a")).unwrap().last(), Some(&both));
        assert_eq!(charts.points(POINTS + 2, None).unwrap()[0], both);
        assert_eq!(calls(&charts, POINTS + 3, Some("a")), Some(0));

        (4..1000).for_each(|now| charts.add(now, Some("a"), both, MAX_TOOLS));
        assert_eq!(charts.tools["a"].0.len(), POINTS as usize);
    }

    #[test]
    fn a_tool_past_the_limit_is_not_charted_until_others_go_quiet() {
        let (mut charts, call) = (Charts::default(), Point::of_one(false, None));
        (0..MAX_TOOLS).for_each(|index| charts.add(0, Some(&index.to_string()), call, MAX_TOOLS));
        charts.add(1, Some("late"), call, MAX_TOOLS);
        assert_eq!(calls(&charts, 1, Some("late")), None);
        assert_eq!(calls(&charts, 1, None), Some(10_001));

        charts.add(POINTS, Some("late"), call, MAX_TOOLS);
        assert_eq!((calls(&charts, POINTS, Some("late")), charts.tools.len()), (Some(1), 1));
    }
}
