//! What the tests share: a scriptable upstream, folders of manifests, and ways to run the product.
//!
//! ```ignore
//! let mock = Mock::start(Wire::Handshake).await;
//! let folder = Manifests::new().upstream("crm", &mock, ENSURE).tool("crm.list", &mock, "");
//! mock.queue(CALL, Reply::status(401));
//! let ran = run(toolgate(&folder).args(["call", "crm.list"]).args(CALLER)).await;
//! assert_eq!((ran.json()["total"].as_u64(), mock.mints()), (Some(1), 2));
//! ```

mod binary;
mod client;
mod customers;
mod login;
mod machine;
mod manifests;
mod manual;
mod messages;
mod mock;
mod process;
mod relay;
mod rig;
mod served;
mod wait;

pub use binary::{CALLER, PROGRAM, Ran, program, run, run_blocking, toolgate};
pub use client::{Events, Got, client, eventually, rest_of, send};
pub use customers::{GET, SEARCH, customer, customers};
pub use login::{IDENTITY, SECRET, admin, login, now, token};
pub use machine::{allow_many_descriptors, closed_port, root, skipped, suite};
pub use manifests::{ENSURE, Manifests, READ, WRITE};
pub use manual::{blocks, fenced};
pub use messages::{NEW, OLD, call, cancellation, message};
pub use mock::{CALL, LIST, Latch, Mock, Received, Reply, TOKEN, Wire};
pub use process::Running;
#[cfg(unix)]
pub use process::signal;
pub use relay::Relay;
pub use rig::{Rig, code, user, user_of};
pub use served::{AGENT_KEY, INVOKE, Served, addresses, serve};
pub use wait::{PATIENCE, keep_trying, skip, until};
