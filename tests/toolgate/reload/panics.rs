//! A panic in a reload ends neither the watcher nor later reloads.

use std::sync::Arc;

use parking_lot::Mutex;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::{one_tool, tool, until_described};
use crate::support::until;

/// Panics as `eprintln!` does once nobody reads stderr, after it has noted the event's level.
struct DeadLog(Arc<Mutex<Vec<Level>>>);

impl<S: Subscriber> Layer<S> for DeadLog {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target().starts_with("toolgate::engine::reload") {
            self.0.lock().push(*event.metadata().level());
            panic!("failed printing to stderr");
        }
    }
}

#[test]
fn a_panic_in_a_reload_is_logged_and_the_next_change_is_loaded() {
    let levels = Arc::<Mutex<Vec<Level>>>::default();
    let log = tracing::Dispatch::new(tracing_subscriber::registry().with(DeadLog(levels.clone())));
    // With only one subscriber, `tracing` lets the first thread that reaches an event decide for all.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .on_thread_start(move || std::mem::forget(tracing::dispatcher::set_default(&log)))
        .enable_all()
        .build();
    runtime.unwrap().block_on(async {
        let (_mock, folder, engine) = one_tool().await;
        folder.write("tool.yaml", &tool("crm.list", "second"));
        until("the panic is logged", || levels.lock().starts_with(&[Level::INFO, Level::ERROR]))
            .await;

        folder.remove("tool.yaml");
        until_described(&engine, &[]).await;
        until("a reload ends without an error", || engine.status().reload_errors.is_empty()).await;
        engine.reload().await.unwrap();
    });
}
