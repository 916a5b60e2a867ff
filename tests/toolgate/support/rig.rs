//! An engine in front of a mock, with one tool that reads and one that writes.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::JoinHandle;
use toolgate::{
    AuditRecord, AuditSink, Builder, Call, Caller, Engine, Error, ErrorCode, UpstreamStatus,
};

use super::{Manifests, Mock, READ, WRITE, Wire};

/// A user of the tenant `acme`, who may call the tools that `Manifests::tool` writes.
pub fn user(name: &str) -> Caller {
    user_of("acme", name)
}

pub fn user_of(tenant: &str, name: &str) -> Caller {
    Caller::new(tenant, name).with_capabilities(["crm.read"]).with_data_scopes(["crm:read"])
}

/// The code of a call that has to have failed.
#[track_caller]
pub fn code(outcome: Result<Value, Error>) -> ErrorCode {
    outcome.expect_err("the call fails").code()
}

#[derive(Clone, Debug)]
pub struct Audited {
    pub status: &'static str,
    pub attempts: u8,
    pub tool: String,
    pub request_id: String,
    pub error: Option<String>,
}

#[derive(Default)]
struct Records(Mutex<Vec<Audited>>);

impl AuditSink for Records {
    fn record(&self, record: &AuditRecord<'_>) {
        self.0.lock().push(Audited {
            status: record.status.as_str(),
            attempts: record.attempts,
            tool: record.tool.into(),
            request_id: record.request_id.into(),
            error: record.error.map(Into::into),
        });
    }
}

pub struct Rig {
    pub engine: Engine,
    pub mock: Mock,
    pub folder: Manifests,
    records: Arc<Records>,
}

impl Rig {
    /// Over [`Manifests::crm`].
    pub async fn new(wire: Wire, upstream: &str, tools: &str) -> Self {
        let mock = Mock::start(wire).await;
        Self::over(Manifests::crm(&mock, upstream, tools), mock, |builder| builder).await
    }

    /// `${secret:CRM_KEY}` is `sample-key`, and the sensitive `crm` and [`WRITE`] are allowed.
    pub async fn over(
        folder: Manifests,
        mock: Mock,
        more: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        let records = Arc::<Records>::default();
        let builder = Engine::builder(folder.as_ref()).variable("CRM_KEY", "sample-key");
        let builder = builder.allow_sensitive("crm").allow_sensitive(WRITE).audit(records.clone());
        let engine = more(builder).build().await.unwrap_or_else(|error| panic!("{error}"));
        Self { engine, mock, folder, records }
    }

    pub async fn call(&self, caller: &Caller, call: Call<'_>) -> Result<Value, Error> {
        Ok(self.engine.call(caller, call).await?.parse().unwrap())
    }

    /// [`READ`] with no arguments, as `li`.
    pub async fn read(&self) -> Result<Value, Error> {
        self.read_as(&user("li")).await
    }

    pub async fn read_as(&self, caller: &Caller) -> Result<Value, Error> {
        self.call(caller, Call::new(READ, "")).await
    }

    /// [`WRITE`] with no arguments, as `li`.
    pub async fn write(&self) -> Result<Value, Error> {
        self.call(&user("li"), Call::new(WRITE, "")).await
    }

    /// Starts a call in a task of its own. Aborting that drops the call.
    pub fn begin(&self, caller: Caller, call: Call<'static>) -> JoinHandle<Result<Value, Error>> {
        let engine = self.engine.clone();
        tokio::spawn(async move { Ok(engine.call(&caller, call).await?.parse().unwrap()) })
    }

    pub fn begin_read(&self, name: &str) -> JoinHandle<Result<Value, Error>> {
        self.begin(user(name), Call::new(READ, ""))
    }

    /// What the engine says of its first upstream.
    pub fn status(&self) -> UpstreamStatus {
        self.engine.status().upstreams.remove(0)
    }

    /// The records of calls that have ended.
    pub fn audited(&self) -> Vec<Audited> {
        self.all_records().into_iter().filter(|record| record.status != "started").collect()
    }

    pub fn all_records(&self) -> Vec<Audited> {
        self.records.0.lock().clone()
    }
}
