//! One capability or data scope, as reports name it.

use std::collections::BTreeSet;

use crate::grants::Grants;

const CAPABILITY: &str = "capability";

/// Whether a caller has every entry of a `requires` or an `unmaskFor`.
pub(crate) type Holds<'a> = &'a dyn Fn(&Grants) -> bool;

/// A kind of permission, such as `capability`, and its name.
pub(crate) type Permission<'a> = (&'static str, &'a str);

pub(crate) fn permissions(grants: &Grants) -> BTreeSet<Permission<'_>> {
    let Grants { capabilities, data_scopes } = grants;
    let scopes = data_scopes.iter().map(|name| ("data scope", name.as_str()));
    capabilities.iter().map(|name| (CAPABILITY, name.as_str())).chain(scopes).collect()
}

/// Returns the grants that hold only this permission.
#[cfg(feature = "cli")]
pub(crate) fn granting((kind, name): Permission<'_>) -> Grants {
    let mut grants = Grants::default();
    let list = if kind == CAPABILITY { &mut grants.capabilities } else { &mut grants.data_scopes };
    list.push(name.to_owned());
    grants
}
