//! What one measurement is of: who stands in the middle, and what is on either side.

use serde_json::{Value, json};

use crate::records::{self, Data, Shape};

/// The size of the upstream's whole reply.
#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub name: &'static str,
    pub bytes: usize,
}

pub const SMALL: Size = Size { name: "1 KB", bytes: 1_000 };
pub const LARGE: Size = Size { name: "1 MB", bytes: 1_000_000 };
pub const HUGE: Size = Size { name: "10 MB", bytes: 10_000_000 };
pub const SIZES: [Size; 3] = [SMALL, Size { name: "64 KB", bytes: 64_000 }, LARGE];

impl Size {
    pub fn is_named(self, word: &str) -> bool {
        self.name.replace(' ', "").eq_ignore_ascii_case(word)
    }

    /// The tool that answers with this much.
    pub fn tool(self) -> String {
        format!("crm.list_{}", self.bytes)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gateway {
    Toolgate,
    Library,
    McpProxy,
    Nginx,
    /// One of the clients in `python.py`, and how many calls it keeps in flight.
    Python(&'static str, usize),
}

impl Gateway {
    /// Whether it makes the calls itself, and so listens on no port.
    pub fn is_in_process(self) -> bool {
        matches!(self, Self::Library | Self::Python(..))
    }
}

/// What the client speaks.
#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Stateless,
    /// MCP 2025-11-25, which the upstream then speaks too.
    Sessions,
    V1,
}

/// How the upstream's reply travels.
#[derive(Clone, Copy, PartialEq)]
pub enum Wire {
    Json,
    Events,
    Rest,
    Stdio,
    HttpSse,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Four,
    Twelve,
    FourAndMask,
    /// A filter that every record passes, which is its worst case.
    Filtered,
    /// The four fields and the mask, in a view with two conditions.
    Viewed,
    /// That view, under a policy that scrubs every kind.
    Scrubbed,
}

#[derive(Clone, Copy)]
pub struct Case {
    pub gateway: Gateway,
    pub api: Api,
    pub wire: Wire,
    pub shape: Shape,
    pub data: Data,
    pub keep: Keep,
    pub rs256: bool,
    pub ensure: bool,
    pub cache: bool,
    pub users: usize,
    pub tools: usize,
    /// The cores that the gateway may use, as `taskset` lists them. The load has core 1.
    pub cores: &'static str,
    /// The environment variable that names toolgate's binary.
    pub binary: &'static str,
}

pub const USUAL: Case = Case {
    gateway: Gateway::Toolgate,
    api: Api::Stateless,
    wire: Wire::Json,
    shape: Shape::Both,
    data: Data::Latin,
    keep: Keep::Four,
    rs256: false,
    ensure: false,
    cache: false,
    users: 1,
    tools: 10,
    cores: "0",
    binary: "TOOLGATE_BIN",
};

impl Case {
    /// The data that must come out, worked out without toolgate.
    pub fn expected(self, size: Size) -> Value {
        let (_, count) = records::reply(self.shape, self.data, size.bytes);
        let mut page: Value = serde_json::from_str(&records::page(self.data, count)).unwrap();
        if matches!(self.gateway, Gateway::McpProxy | Gateway::Nginx | Gateway::Python("sdk", _)) {
            return page;
        }
        for item in page["items"].as_array_mut().unwrap() {
            let mobile = item["mobile"].as_str().map(|mobile| format!("*******{}", &mobile[7..]));
            item.as_object_mut().unwrap().retain(|name, _| {
                self.keep == Keep::Twelve || ["id", "name", "store", "level"].contains(&&**name)
            });
            if matches!(self.keep, Keep::FourAndMask | Keep::Viewed | Keep::Scrubbed) {
                item["mobile"] = mobile.into();
            }
        }
        json!({"items": page["items"], "total": count})
    }
}
