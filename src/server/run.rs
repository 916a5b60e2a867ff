//! The service's life: its listeners, and the order in which things stop.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::admin::Admin;
use super::sync::Syncs;
use super::{Listener, Options, Recorders, Service, reply};
use crate::engine::Engine;

/// Its own limit, so that a flood of clients cannot lock the operator out.
const MAX_ADMIN_CONNECTIONS: u32 = 256;

pub(crate) struct Server {
    pub(crate) engine: Engine,
    pub(crate) options: Options,
    pub(crate) listener: Listener,
    pub(crate) max_connections: u32,
    /// The recorders must be attached to the engine.
    pub(crate) admin: Option<(Listener, Recorders)>,
}

impl Server {
    /// Serves until `stop` completes; then stops accepting, answers the requests under way and shuts
    /// the engine down. The admin listener lasts until that is done.
    pub(crate) async fn run(self, stop: impl Future<Output = ()>) {
        let (stopping, stopped) = (CancellationToken::new(), CancellationToken::new());
        let mut options = self.options.stop_on(stopping.clone().cancelled_owned());
        if self.listener.address().ip().is_loopback() {
            options = options.allow_host("localhost");
        }
        let syncs = Syncs::new(self.engine.clone());
        let service = Service::new(self.engine, options);
        let outbox = service.engine.outbox();
        let admin = async {
            let Some((listener, Recorders { metrics, activity })) = self.admin else { return };
            let admin = Arc::new(Admin {
                service: service.clone(),
                metrics,
                activity,
                syncs: syncs.clone(),
            });
            listener.serve(admin.router(), MAX_ADMIN_CONNECTIONS, outbox, stopped.clone()).await;
        };
        let calls = async {
            let router = service.clone().router().fallback(reply::unknown_route);
            self.listener.serve(router, self.max_connections, outbox, stopping.clone()).await;
            service.engine.shutdown().await;
            stopped.cancel();
        };
        let signal = async {
            stop.await;
            stopping.cancel();
        };
        tokio::join!(calls, admin, signal, stopping.run_until_cancelled(syncs.follow()));
    }
}
