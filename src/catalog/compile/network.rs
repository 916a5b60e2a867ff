//! Compiles the URL, proxy and TLS settings of an HTTP peer.

use url::Url;

use super::reference::Purpose;
use super::value::current;
use super::{Compiler, Resolved};
use crate::catalog::{Code, Network};
use crate::manifest::{Field, Span, TlsDoc};
use crate::template::Text;

const PEM_BEGINS: &str = "-----BEGIN ";

impl Compiler<'_> {
    /// An http or https URL, absolute or resolved against `base`.
    pub(super) fn url(&mut self, field: &Field<String>, base: Option<&Url>) -> Option<Url> {
        let address = self.address(field)?;
        self.parse_url(&address, field.span, base)
    }

    fn address(&mut self, field: &Field<String>) -> Option<Resolved<String>> {
        self.expect_no_password(field.get()?, field.span)?;
        self.resolved(field.get()?, field.span, Purpose::Address)
    }

    pub(super) fn parse_url(
        &mut self,
        address: &Resolved<String>,
        span: Span,
        base: Option<&Url>,
    ) -> Option<Url> {
        // The scheme can be checked even if the rest of the URL is a placeholder.
        let scheme = address.value.split_once("://").map(|(scheme, _)| scheme);
        if address.is_placeholder
            && scheme
                .is_none_or(|scheme| scheme.contains('$') || matches!(scheme, "http" | "https"))
        {
            return placeholder(&address.value);
        }
        let reason = match Url::options().base_url(base).parse(&address.value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Some(url),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                "it must begin with http:// or https://".to_owned()
            }
            Err(error) => error.to_string(),
        };
        let fix = "write it like `https://crm.example.com/mcp`, here or in the variable that it refers to";
        self.fail(Code::InvalidUrl, span, format!("this is not a usable URL: {reason}"), fix)
    }

    pub(super) fn network(&mut self, tls: &Field<TlsDoc>, proxy: &Field<String>) -> Network {
        // An empty value means no proxy, so that `${HTTPS_PROXY:-}` works.
        let address = self.address(proxy).filter(|address| !address.value.is_empty());
        let proxy = address.and_then(|address| self.parse_url(&address, proxy.span, None));
        let Some(tls) = tls.get() else { return Network { proxy, ..Network::default() } };
        if tls.cert.is_set || tls.key.is_set {
            self.require(&tls.cert, "cert", "a client `key`", "certs/client.pem");
            self.require(&tls.key, "key", "a client `cert`", "${file:certs/client.key}");
        }
        let [ca, cert] = [&tls.ca, &tls.cert].map(|field| {
            let text = self.public_pem(field)?;
            self.expect_pem(text, field.span, "a certificate", |pem| {
                pem.contains("-----BEGIN CERTIFICATE-----")
            })
        });
        let key = self.credential("key", &tls.key, Purpose::Credential).and_then(|text| {
            let is_key = |pem: &str| pem.contains("PRIVATE KEY-----") && !pem.contains("ENCRYPTED");
            self.expect_pem(text, tls.key.span, "an unencrypted private key", is_key)
        });
        Network { ca, client_identity: cert.zip(key), proxy }
    }

    /// Compiles a certificate or public key. It is not secret, so it may be PEM text or a path.
    pub(super) fn public_pem(&mut self, field: &Field<String>) -> Option<Text> {
        let written = field.get()?;
        if written.contains("PRIVATE KEY-----") {
            let message = "this holds a private key, where only a public one belongs";
            return self.fail(
                Code::LiteralCredential,
                field.span,
                message,
                "remove it, and rotate it if it was committed",
            );
        }
        let text = self.text(field, Purpose::Credential)?;
        let value = current(&text);
        if value.contains(PEM_BEGINS)
            || written.contains("${file:")
            || written.contains("${secret:")
        {
            return Some(text);
        }
        Some(Text { parts: vec![self.secret_file(&value, written, field.span)?] })
    }

    pub(super) fn expect_pem(
        &mut self,
        text: Text,
        span: Span,
        what: &str,
        fits: impl Fn(&str) -> bool,
    ) -> Option<Text> {
        let value = current(&text);
        let is_placeholder = self.environment.is_offline() && !value.contains(PEM_BEGINS);
        if is_placeholder || fits(&value) {
            return Some(text);
        }
        let fix = "give the whole text, from its -----BEGIN line to its -----END line, with its line breaks";
        self.fail(Code::InvalidPem, span, format!("this is not {what} in PEM form"), fix)
    }
}

/// Builds an unreachable URL for offline use, which changes whenever the manifest's text does.
fn placeholder(text: &str) -> Option<Url> {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut url = Url::parse(&format!("https://unset-{}.invalid/", words.join("-"))).ok()?;
    // Keep the query, because its parameter names are reserved and no argument may use them.
    url.set_query(text.split_once('?').map(|(_, query)| query));
    Some(url)
}
