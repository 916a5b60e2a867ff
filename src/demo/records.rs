//! The sample CRM's data. All of it is made up: the names are the Chinese equivalents of John Doe,
//! and the identity card numbers are invalid.

use crate::json::Json;

/// A user of the sample CRM, who sees the rows of one store.
pub(crate) struct SampleUser {
    pub(crate) tenant: &'static str,
    pub(crate) user: &'static str,
    pub(crate) mobile: &'static str,
    store: &'static str,
}

pub(crate) const USERS: [SampleUser; 3] = [
    SampleUser { tenant: "north", user: "u1", mobile: "13800000001", store: "Chaoyang" },
    SampleUser { tenant: "north", user: "u2", mobile: "13800000002", store: "Haidian" },
    SampleUser { tenant: "south", user: "u1", mobile: "13800000003", store: "Nanshan" },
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

/// The id, title, community, district (which is also the store), rooms and area.
type Property = (u32, &'static str, &'static str, &'static str, u32, u32);

const PROPERTIES: [Property; 4] = [
    (501, "南向两居 近地铁", "示例花园", "Chaoyang", 2, 86),
    (502, "高层三居 带车位", "示例花园", "Chaoyang", 3, 121),
    (503, "学区一居", "样本家园", "Haidian", 1, 48),
    (601, "海景四居", "演示湾", "Nanshan", 4, 168),
];

impl SampleUser {
    pub(super) fn email(&self) -> String {
        format!("{}@{}.example.com", self.user, self.tenant)
    }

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

    pub(super) fn properties(&self) -> Vec<Json> {
        let visible =
            PROPERTIES.into_iter().filter(|(_, _, _, district, ..)| *district == self.store);
        let record = |(id, title, community, district, rooms, area): Property| {
            parse(&format!(
                r#"{{"id":{id},"title":"{title}","community":"{community}","district":"{district}",
                    "price":{},"area":{area},"rooms":{rooms},"status":"for sale","floorPrice":{},"doorCode":"9{id}",
                    "owner":{{"name":"业主{id}","mobile":"13700000{id}","idCard":"000000197001010{id}"}}}}"#,
                area * 60_000,
                area * 55_000
            ))
        };
        visible.map(record).collect()
    }
}

pub(super) fn parse(text: &str) -> Json {
    Json::parse(text.as_bytes(), 16).expect("the sample data is valid JSON")
}
