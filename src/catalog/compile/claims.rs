//! Compiles an issuer's `claims`, which say where a token names the tenant, user and rights.

use super::Compiler;
use super::reference::Purpose;
use crate::catalog::{Claim, Claims, Code};
use crate::manifest::{ClaimsDoc, Field, Texts, among, words};
use crate::projection::Query;

/// Common claim names, without word separators. A literal equal to one is a mistake, not an id.
const CLAIM_NAMES: &str = "sub subject oid uid tid upn user userid username preferredusername email mail phone \
    phonenumber mobile tenant tenantid tenantcode org orgid organization organizationid companyid";

impl Compiler<'_> {
    pub(super) fn claims(&mut self, doc: Option<&ClaimsDoc>) -> Claims {
        let mut claim = |pick: fn(&ClaimsDoc) -> &Field<Texts>, path, is_list| {
            doc.and_then(|doc| self.claim(pick(doc), is_list)).unwrap_or_else(|| default(path))
        };
        let [tenant, user, roles, capabilities, data_scopes] =
            Claims::DEFAULTS.map(|(_, path)| path);
        Claims {
            tenant: claim(|doc| &doc.tenant, tenant, false),
            user: claim(|doc| &doc.user, user, false),
            roles: claim(|doc| &doc.roles, roles, true),
            capabilities: claim(|doc| &doc.capabilities, capabilities, true),
            data_scopes: claim(|doc| &doc.data_scopes, data_scopes, true),
            profile: match doc.and_then(|doc| doc.profile.get()) {
                Some(map) => map
                    .iter()
                    .filter_map(|(name, field)| Some((name.clone(), self.claim(field, false)?)))
                    .collect(),
                None => {
                    Claims::DEFAULT_PROFILE.map(|(name, path)| (name.into(), default(path))).into()
                }
            },
            agent: doc.and_then(|doc| self.agent_claim(&doc.agent)),
        }
    }

    /// An agent may well be named like a claim, such as `mobile`. A path that lacks its `$.` names
    /// no Agent, which `unknown-agent` reports.
    fn agent_claim(&mut self, field: &Field<Texts>) -> Option<Claim> {
        match &field.get()?.0[..] {
            [only] if !is_path(only) => {
                Some(Claim::Literal(vec![self.string(only, Purpose::Fixed)?]))
            }
            _ => self.claim(field, false),
        }
    }

    fn claim(&mut self, field: &Field<Texts>, is_list: bool) -> Option<Claim> {
        let Texts(texts) = field.get()?;
        if !texts.is_empty() && texts.iter().all(is_path) {
            return Some(Claim::Paths(texts.iter().filter_map(|text| self.query(text)).collect()));
        }
        if texts.iter().any(is_path) || !is_list && texts.len() != 1 {
            let message = "a claim is either paths or a literal, and only roles, capabilities and data scopes are lists";
            return self.fail(Code::InvalidValue, field.span, message, "begin each path with `$.`");
        }
        if !is_list {
            self.expect_no_path(&texts[0])?;
        }
        let literals = texts.iter().filter_map(|text| self.string(text, Purpose::Fixed));
        let mut literals: Vec<_> = literals.collect();
        if is_list {
            literals = literals.join(" ").split_whitespace().map(str::to_owned).collect();
        }
        Some(Claim::Literal(literals))
    }

    /// Rejects a path that lacks its `$.`, since that literal would give all callers one identity.
    fn expect_no_path(&mut self, field: &Field<String>) -> Option<()> {
        let written = field.get()?;
        let name = written.trim_start_matches("@.").trim_start_matches('.');
        let joined = words(name).concat();
        // A name with a digit, such as `tenant1` or `user-7`, is a real id.
        let is_name =
            !name.contains(|c: char| c.is_ascii_digit() || c == '$') && among(CLAIM_NAMES, &joined);
        if !is_name && name.len() == written.len() && !name.ends_with(']') {
            return Some(());
        }
        let message = format!("`{written}` reads as a fixed value, which every caller would share");
        self.fail(
            Code::InvalidValue,
            field.span,
            message,
            format!("write `$.{name}` to read that claim"),
        )
    }
}

fn is_path(text: &Field<String>) -> bool {
    text.get().is_some_and(|text| text.starts_with('$') && !text.starts_with("${"))
}

fn default(path: &str) -> Claim {
    Claim::Paths(vec![Query::parse(path).expect("a default claim is a valid path")])
}
