//! Who is calling. Everything here is trusted: none of it comes from a model's arguments.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::SystemTime;

use crate::secret::Secret;

/// A verified user, and the agent that acts for them. Cheap to clone.
///
/// ```
/// let caller = toolgate::Caller::new("acme", "li.lei")
///     .with_capabilities(["xiaoqu.read"])
///     .with_data_scopes(["agent:read"])
///     .with_profile("mobile", "13800000001");
/// assert_eq!(caller.tenant(), "acme");
/// ```
#[derive(Clone, Debug)]
pub struct Caller {
    person: Arc<Person>,
    agent: Option<Arc<str>>,
}

#[derive(Clone, Debug)]
struct Person {
    id: UserId,
    roles: Vec<String>,
    capabilities: Vec<String>,
    data_scopes: Vec<String>,
    profile: Profile,
    login_token: Option<Secret>,
    login_expiry: Option<SystemTime>,
}

impl Caller {
    /// A user with no rights yet. A call whose tenant or user is empty fails `unauthenticated`.
    pub fn new(tenant: impl AsRef<str>, user: impl AsRef<str>) -> Self {
        let person = Person {
            id: UserId::new(tenant.as_ref(), user.as_ref()),
            roles: Vec::new(),
            capabilities: Vec::new(),
            data_scopes: Vec::new(),
            profile: Profile::default(),
            login_token: None,
            login_expiry: None,
        };
        Self { person: Arc::new(person), agent: None }
    }

    /// Adds roles. The Identity manifest says what each grants.
    #[must_use]
    pub fn with_roles(self, roles: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.edit(|person| add_sorted(&mut person.roles, roles))
    }

    /// Adds capabilities.
    #[must_use]
    pub fn with_capabilities(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.edit(|person| add_sorted(&mut person.capabilities, names))
    }

    /// Adds data scopes.
    #[must_use]
    pub fn with_data_scopes(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.edit(|person| add_sorted(&mut person.data_scopes, names))
    }

    /// Sets the value of `${profile.NAME}`.
    #[must_use]
    pub fn with_profile(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.edit(|person| {
            person.profile =
                person.profile.0.iter().cloned().chain([(name.into(), value.into())]).collect();
        })
    }

    /// Sets the user's own login token, which `token-exchange` and `forward` need.
    #[must_use]
    pub fn with_login_token(self, token: Secret) -> Self {
        self.edit(|person| person.login_token = Some(token))
    }

    /// Sets when the user's login ends. No upstream token is kept past it.
    #[must_use]
    pub fn with_login_expiry(self, expiry: SystemTime) -> Self {
        self.edit(|person| person.login_expiry = Some(expiry))
    }

    /// Binds the caller to an Agent manifest. No key is asked for: whoever builds a `Caller` vouches
    /// for it.
    #[must_use]
    pub fn with_agent(mut self, name: impl AsRef<str>) -> Self {
        self.agent = Some(name.as_ref().into());
        self
    }

    /// The tenant's id.
    pub fn tenant(&self) -> &str {
        self.person.id.tenant()
    }

    /// The user's id within the tenant.
    pub fn user(&self) -> &str {
        self.person.id.user()
    }

    /// The user's roles, sorted.
    pub fn roles(&self) -> &[String] {
        &self.person.roles
    }

    /// The agent that acts for the user, if any.
    pub fn agent(&self) -> Option<&str> {
        self.agent.as_deref()
    }

    /// The user's own login token, if it was given.
    pub fn login_token(&self) -> Option<&Secret> {
        self.person.login_token.as_ref()
    }

    pub(crate) fn id(&self) -> &UserId {
        &self.person.id
    }

    /// Only what the caller brought; the catalog adds what roles and agents grant.
    pub(crate) fn own_capabilities(&self) -> &[String] {
        &self.person.capabilities
    }

    pub(crate) fn own_data_scopes(&self) -> &[String] {
        &self.person.data_scopes
    }

    pub(crate) fn profile(&self) -> &Profile {
        &self.person.profile
    }

    pub(crate) fn login_expiry(&self) -> Option<SystemTime> {
        self.person.login_expiry
    }

    fn edit(mut self, change: impl FnOnce(&mut Person)) -> Self {
        change(Arc::make_mut(&mut self.person));
        self
    }
}

fn add_sorted(list: &mut Vec<String>, more: impl IntoIterator<Item = impl Into<String>>) {
    list.extend(more.into_iter().map(Into::into));
    list.sort_unstable();
    list.dedup();
    list.shrink_to_fit();
}

/// A user's personal values, such as `mobile` and `email`. `Debug` shows only their names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Profile(Arc<[(String, String)]>);

impl Profile {
    /// The value of `${profile.NAME}`. An empty value counts as absent.
    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.0.iter().find(|(key, _)| key == name)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, value)| value.as_str())
    }
}

impl<K: Into<String>, V: Into<String>> FromIterator<(K, V)> for Profile {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        // Sorted, so that equal profiles compare equal, but kept flat: there is one for every user.
        let sorted: BTreeMap<String, String> =
            pairs.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        Self(sorted.into_iter().collect())
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.iter().map(|(name, _)| name)).finish()
    }
}

/// One user of one tenant: the key of everything that is kept per user.
///
/// The digest comes first so that ordered maps rarely have to follow a pointer; equality still
/// compares both names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct UserId {
    digest: u64,
    /// The tenant's and the user's, behind one pointer: four tables hold this key for every user.
    names: Arc<(Box<str>, Box<str>)>,
}

impl UserId {
    pub(crate) fn new(tenant: &str, user: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (tenant, user).hash(&mut hasher);
        Self { digest: hasher.finish(), names: Arc::new((tenant.into(), user.into())) }
    }

    /// The owner of a shared session. No caller can be this: a call with an empty id is refused.
    pub(crate) fn nobody() -> Self {
        Self { digest: 0, names: Arc::default() }
    }

    pub(crate) fn tenant(&self) -> &str {
        &self.names.0
    }

    pub(crate) fn user(&self) -> &str {
        &self.names.1
    }
}

/// A user id is often a mobile number or an email address.
impl fmt::Debug for UserId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("UserId(…)")
    }
}
