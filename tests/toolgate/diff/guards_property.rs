//! After a random edit to views, policies and roles, `diff` must report a widening if any caller sees
//! more, and must name each role that does.
//!
//! `TOOLGATE_DIFF_SEEDS=100 cargo test --test toolgate diff::guards_property` searches for longer.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Value, json};
use toolgate::{Call, Caller, Engine};

use super::guards::{GUARDED, changes};
use super::mutate::{pointers, put};
use crate::support::{CALL, Mock, Reply, Wire};

const EDITS_PER_SEED: usize = 30;
const ROLES: [&str; 4] = ["sales", "store", "hr", "guest"];
/// The positions of some documents in the fixture.
const VIEW: &str = "/3";
const TOOL: &str = "/5";

const GUARDS: &str =
    "[{capabilities: [hr.read]}, {capabilities: [pii.read]}, {capabilities: [hr.read, pii.read]},
  {dataScopes: [customer:all]}, {dataScopes: [customer:store]}, {capabilities: [crm.read]}]";
const CONDITIONS: &str = "[status: open, status: [open, won, lost], tenantId: acme, tenantId: '${caller.tenant}',
  owner: '${caller.user}', owner: [wu, '${profile.boss}'], owner: wu, storeId: '${profile.stores}', storeId: [2]]";
const ENTRIES: &str = "[{path: $.id}, {path: $.note}, {path: $.salary}, {path: $.mobile}, {path: $.shop.rent},
  {path: $.shop.phone, mask: last4}, {path: '$.referrals[*].id'}, {path: '$.referrals[0]', view: customer},
  {path: '$.items[*].id'}, {path: '$.items[:3]', view: customer}, {path: '$.items[*]', view: {projection: [{path: $.id}]}},
  {path: '$.items[*]', view: {projection: [{path: $, view: customer}]}}, {path: '$.deals[*]', view: customer},
  {path: '$.deals[*]', view: {projection: [{path: $.id}, {path: $.title}]}},
  {path: '$.deals[*]', view: {rows: {where: {status: open}}, projection: [{path: $.id}]}}]";
/// Each value is set at its place, or added to the list that is there.
const SETTINGS: &str = "[/4/tools: '*', /4/tools/0: 'wiki.*', /4/neverReturn: pin, /4/neverReturn/0: 'pass*',
  /4/scrub/find: card, /4/scrub/except: note, /4/scrub/except: phone, /4/name: firm, /3/rows/optional: true,
  /1/roles/sales/capabilities: hr.read, /1/roles/store/capabilities: pii.read, /1/roles/sales/dataScopes: customer:all]";

fn pick(rng: &mut Rng, pool: &str) -> Value {
    rng.choice(serde_yaml::from_str::<Vec<Value>>(pool).unwrap()).unwrap()
}

fn pair(rng: &mut Rng, pool: &str) -> Option<(String, Value)> {
    pick(rng, pool).as_object()?.clone().into_iter().next()
}

/// `None` where the edit that was drawn has no place in these manifests.
fn mutate(rng: &mut Rng, all: &mut Value) -> Option<()> {
    let places = pointers(all);
    let mut place = |fits: &dyn Fn(&str) -> bool| {
        rng.choice(Vec::from_iter(places.iter().filter(|it| fits(it)).cloned()))
    };
    let is_item_of = |it: &str, list| it.rsplit_once('/').is_some_and(|it| it.0.ends_with(list));
    let entry = place(&|it| is_item_of(it, "/projection"))?;
    let conditions = place(&|it| it.ends_with("/where"));
    let guard = place(&|it| it.ends_with("/unmaskFor") || it.ends_with("/requires"))?;
    let any = place(&|it| {
        ["/1/roles/", "/3/rows", "/3/pro", "/4/", "/5/pro"]
            .iter()
            .any(|start| it.starts_with(start))
    })?;
    match rng.usize(..14) {
        0 => all.pointer_mut(&entry)?["requires"] = pick(rng, GUARDS),
        1 => all.pointer_mut(&entry)?["unmaskFor"] = pick(rng, GUARDS),
        2 => all.pointer_mut(&entry)?["mask"] = pick(rng, "[last4, redact]"),
        3 => *all.pointer_mut(&guard)? = pick(rng, GUARDS),
        4 => *all.pointer_mut(&entry)? = pick(rng, ENTRIES),
        5 => {
            let list = format!("{}/projection", rng.choice([VIEW, TOOL])?);
            all.pointer_mut(&list)?.as_array_mut()?.push(pick(rng, ENTRIES));
        }
        6..8 => {
            let (key, values) = pair(rng, CONDITIONS)?;
            all.pointer_mut(&conditions?)?[key] = values;
        }
        8 => {
            let alternative =
                json!({"requires": pick(rng, GUARDS), "where": pick(rng, CONDITIONS)});
            all.pointer_mut(&format!("{VIEW}/rows/anyOf"))?.as_array_mut()?.push(alternative);
        }
        9 => {
            let (pointer, value) = pair(rng, SETTINGS)?;
            match all.pointer_mut(&pointer) {
                Some(Value::Array(list)) => list.push(value),
                _ => put(all, &pointer, Some(value))?,
            }
        }
        10 => {
            let view = all.pointer(VIEW)?.clone();
            let inline = json!({"rows": view.get("rows")?, "projection": view["projection"]});
            *all.pointer_mut(&entry)?.get_mut("view")? = inline;
        }
        _ => put(all, &any, None)?,
    }
    Some(())
}

/// Every word in it is unique, so a result shows exactly which values it passed.
fn response() -> Value {
    let mut count = 1000;
    let mut records = |referrals: &[Value]| {
        let mut all = Vec::new();
        for (tenant, status) in
            [("acme", "open"), ("acme", "won"), ("acme", "lost"), ("other", "open")]
        {
            for (owner, store) in [("li", 1), ("wu", 2), ("xu", 3)] {
                count += 1;
                let own = if count % 3 == 0 { &[] } else { referrals };
                let own = json!(own).to_string().replace('#', &format!("{count}#"));
                all.push(json!({
                    "tenantId": tenant, "status": status, "owner": owner, "storeId": store,
                    "id": format!("id#{count}"), "title": format!("title#{count}"),
                    "salary": format!("salary#{count}"), "mobile": format!("m#{count} +1-415-556-{count}"),
                    "note": format!("note#{count} E00{count} u{count}@example.com +1-415-555-{count}"),
                    "referrals": serde_json::from_str::<Value>(&own).unwrap(),
                }));
            }
        }
        all
    };
    let inner = records(&[]);
    let shop = json!({"rent": "rent-9001", "phone": "+1-415-555-9002", "password": "pw-9003", "topSecret": "ts-9004", "pin": "pin-9005"});
    json!({"items": records(&inner), "deals": records(&[]), "shop": shop})
}

/// One caller for each role, then one for each set of rights that claims could give.
fn callers() -> Vec<Caller> {
    let user = || Caller::new("acme", "li");
    let with_roles = ROLES.map(|role| user().with_roles([role]).with_profile_list("stores", ["2"]));
    let claimed = (0..32).map(|bits: u32| {
        let held = |names: [&'static str; 2], first: u32| {
            (first..).zip(names).filter(move |(bit, _)| bits >> bit & 1 == 1).map(|(_, name)| name)
        };
        let caller = user()
            .with_capabilities(held(["hr.read", "pii.read"], 0).chain(["crm.read"]))
            .with_data_scopes(held(["customer:all", "customer:store"], 2).chain(["crm:read"]));
        if bits < 16 {
            caller
        } else {
            caller.with_profile_list("stores", ["2"]).with_profile("boss", "xu")
        }
    });
    with_roles.into_iter().chain(claimed).collect()
}

fn text(manifests: &Value) -> String {
    let documents = manifests.as_array().unwrap().iter();
    Vec::from_iter(documents.map(|it| serde_yaml::to_string(it).unwrap())).join("---\n")
}

/// The words of a result, other than placeholders and the stars of masks.
fn words(result: &Value, found: &mut BTreeSet<String>) {
    match result {
        Value::Array(items) => items.iter().for_each(|item| words(item, found)),
        Value::Object(members) => members.values().for_each(|member| words(member, found)),
        Value::String(text) => {
            let all = text.split([' ', '*']).filter(|it| !it.is_empty() && !it.starts_with('['));
            found.extend(all.map(String::from));
        }
        _ => {}
    }
}

/// What each caller sees. `None` where the manifests do not load, or do not fit the response.
async fn seen(manifests: &Value, mock: &Mock) -> Option<Vec<BTreeSet<String>>> {
    let folder = super::folder(&text(manifests));
    let engine = Engine::builder(folder.as_ref()).variable("URL", mock.url()).build().await.ok()?;
    let mut all = Vec::new();
    for caller in callers() {
        let mut found = BTreeSet::new();
        match engine.call(&caller, Call::new("crm.search", "{}")).await {
            Ok(result) => words(&result.parse().unwrap(), &mut found),
            Err(error) if error.code() == toolgate::ErrorCode::Forbidden => {}
            Err(_) => return None,
        }
        all.push(found);
    }
    Some(all)
}

#[tokio::test]
async fn an_edit_that_passes_shows_no_caller_more_and_a_role_that_gains_is_named() {
    let seeds = std::env::var("TOOLGATE_DIFF_SEEDS").map_or(6, |count| count.parse().unwrap());
    let mock = Mock::start(Wire::Rest).await;
    mock.always(CALL, Reply::data(response()));
    let (mut passed, mut gained) = (0, 0);
    for seed in 0..seeds {
        let documents = serde_yaml::Deserializer::from_str(GUARDED).map(Value::deserialize);
        let (mut rng, mut start) =
            (Rng::with_seed(seed), Value::from_iter(documents.map(Result::unwrap)));
        let mut before = seen(&start, &mock).await.unwrap();
        for _ in 0..EDITS_PER_SEED {
            let mut edited = start.clone();
            if mutate(&mut rng, &mut edited).is_none() || edited == start {
                continue;
            }
            let Some(after) = seen(&edited, &mock).await else { continue };
            let mut found = changes(&text(&start), &text(&edited)).await;
            found.retain(|change| change["effect"] == "widening");
            passed += usize::from(found.is_empty());
            for (index, (old, new)) in before.iter().zip(&after).enumerate() {
                // A mask shows the end of a word.
                let is_new = |word: &&String| !old.iter().any(|known| known.ends_with(*word));
                let Some(word) = new.difference(old).find(is_new) else { continue };
                let names = |change: &Value| {
                    ROLES.get(index).is_none_or(|role| {
                        change["roles"].as_array().unwrap().contains(&json!(role))
                    })
                };
                assert!(
                    found.iter().any(names),
                    "seed {seed}: caller {index} now sees {word}\n{found:?}\nfrom {start}\n  to {edited}"
                );
                gained += 1;
            }
            if rng.bool() && after.iter().any(|words| words.len() > 10) {
                (start, before) = (edited, after);
            }
        }
    }
    println!("{passed} edits passed as harmless, and callers gained {gained} times");
    assert!(passed > seeds as usize && gained > seeds, "{passed} passed, and {gained} gained");
}
