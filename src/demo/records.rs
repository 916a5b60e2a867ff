//! The sample CRM's data. All of it is made up: the names are the Chinese equivalents of John Doe,
//! and the identity card numbers are invalid.

use crate::json::Json;

/// A user of the sample CRM.
pub(crate) struct SampleUser {
    pub(crate) tenant: &'static str,
    pub(crate) user: &'static str,
    pub(crate) mobile: &'static str,
    pub(super) role: &'static str,
    pub(super) store: &'static str,
}

pub(crate) const USERS: [SampleUser; 3] = [
    SampleUser {
        tenant: "north",
        user: "u1",
        mobile: "13800000001",
        role: "sales",
        store: "Chaoyang",
    },
    SampleUser {
        tenant: "north",
        user: "u2",
        mobile: "13800000002",
        role: "manager",
        store: "Haidian",
    },
    SampleUser {
        tenant: "south",
        user: "u1",
        mobile: "13800000003",
        role: "sales",
        store: "Nanshan",
    },
];

/// Each row has an id, a name and a store.
const AGENTS: [(u32, &str, &str); 6] = [
    (101, "Zhang San", "Chaoyang"),
    (102, "Li Si", "Chaoyang"),
    (103, "Wang Wu", "Haidian"),
    (201, "Zhao Liu", "Nanshan"),
    (202, "Sun Qi", "Nanshan"),
    (203, "Zhou Ba", "Nanshan"),
];

/// The id, tenant, district (which is also the store), listing user, title, community and rooms.
type Property = (u32, &'static str, &'static str, &'static str, &'static str, &'static str, u32);

const PROPERTIES: [Property; 5] = [
    (501, "north", "Chaoyang", "u1", "南向两居 近地铁", "示例花园", 2),
    (502, "north", "Chaoyang", "u3", "高层三居 带车位", "示例花园", 3),
    (503, "north", "Haidian", "u1", "学区一居", "样本家园", 1),
    (504, "north", "Haidian", "u3", "精装两居", "样本家园", 2),
    (601, "south", "Nanshan", "u1", "海景四居", "演示湾", 4),
];

impl SampleUser {
    pub(super) fn email(&self) -> String {
        format!("{}@{}.example.com", self.user, self.tenant)
    }

    /// The agents of this user's store.
    pub(super) fn agents(&self) -> Vec<Json> {
        let visible = AGENTS.iter().filter(|(.., store)| *store == self.store);
        let record = |(id, name, store): &(u32, &str, &str)| {
            parse(&format!(
                r#"{{"id":{id},"name":"{name}","store":"{store}","mobile":"13900000{id}",
                    "email":"agent{id}@example.com","idCard":"000000199001010{id}","salary":{}}}"#,
                12_000 + id * 10
            ))
        };
        visible.map(record).collect()
    }
}

/// The properties of every tenant.
pub(super) fn properties() -> Vec<Json> {
    let record = |(id, tenant, store, user, title, community, rooms): Property| {
        let area = 10 + rooms * 38;
        parse(&format!(
            r#"{{"id":{id},"tenantId":"{tenant}","store":"{store}","listedBy":"{user}","title":"{title}",
                "community":"{community}","district":"{store}","price":{},"area":{area},"rooms":{rooms},
                "status":"for sale","floorPrice":{},"doorCode":"9{id}","note":"Call 13600000{id} first.",
                "owner":{{"name":"业主{id}","mobile":"13700000{id}","idCard":"000000197001010{id}"}}}}"#,
            area * 60_000,
            area * 55_000
        ))
    };
    PROPERTIES.map(record).into()
}

pub(super) fn parse(text: &str) -> Json {
    Json::parse(text.as_bytes(), 16).expect("the sample data is valid JSON")
}
