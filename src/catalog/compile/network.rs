//! Compiles the URL, proxy and TLS settings of an HTTP peer.

use url::Url;

use encoding_rs::Encoding;

use super::reference::Purpose;
use super::value::current;
use super::{Compiler, Resolved};
use crate::catalog::{Code, Network};
use crate::manifest::{Field, Span, Texts, TlsDoc, UpstreamDoc};
use crate::template::{Part, Text};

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
        // An empty value means no certificate, so that `${CA:-}` works.
        let has_ca = !self.is_empty_text(&tls.ca);
        let has_identity = !(self.is_empty_text(&tls.cert) && self.is_empty_text(&tls.key));
        if tls.cert.is_set || tls.key.is_set {
            self.require(&tls.cert, "cert", "a client `key`", "certs/client.pem");
            self.require(&tls.key, "key", "a client `cert`", "${file:certs/client.key}");
        }
        let [ca, cert] = [(&tls.ca, has_ca), (&tls.cert, has_identity)].map(|(field, is_given)| {
            let text = self.public_pem(is_given.then_some(field)?)?;
            self.expect_pem(text, field.span, "a certificate", |pem| {
                pem.contains("-----BEGIN CERTIFICATE-----")
            })
        });
        let key = has_identity.then(|| self.credential("key", &tls.key, Purpose::Credential));
        let key = key.flatten().and_then(|text| {
            let is_key = |pem: &str| pem.contains("PRIVATE KEY-----") && !pem.contains("ENCRYPTED");
            self.expect_pem(text, tls.key.span, "an unencrypted private key", is_key)
        });
        Network { ca, client_identity: cert.zip(key), proxy, ..Network::default() }
    }

    pub(super) fn upstream_network(&mut self, doc: &UpstreamDoc) -> Network {
        if !doc.proxy.is_set {
            let whose = "an upstream with no `proxy`";
            self.flag_keys(Code::UnusedKey, doc, &["noProxy"], whose, "set `proxy`, or remove it");
        }
        let mut no_proxy = Vec::new();
        if let Some(Texts(lists)) = doc.no_proxy.get() {
            no_proxy.extend(lists.iter().filter_map(|list| self.no_proxy(list)).flatten());
        }
        no_proxy.sort();
        let charset = self.charset(&doc.charset);
        Network { no_proxy, charset, ..self.network(&doc.tls, &doc.proxy) }
    }

    fn charset(&mut self, field: &Field<String>) -> Option<&'static Encoding> {
        let label = self.optional_string(field)?;
        Encoding::for_label_no_replacement(label.as_bytes()).or_else(|| {
            let message = format!("`{label}` is not the name of a charset");
            self.fail(Code::InvalidValue, field.span, message, "write one such as `utf-8` or `gbk`")
        })
    }

    fn no_proxy(&mut self, field: &Field<String>) -> Option<Vec<String>> {
        let list = self.optional_string(field)?.to_ascii_lowercase();
        let entries = list.split(|c: char| c == ',' || c.is_whitespace());
        let entries = entries.filter(|entry| !entry.is_empty());
        let entries: Vec<_> = entries.map(|it| it.strip_prefix("*.").unwrap_or(it)).collect();
        let is_wrong =
            |entry: &&str| entry.contains("://") || (entry.contains('*') && *entry != "*");
        // A variable serves other programs too, so it may hold entries that only they understand.
        if entries.iter().any(is_wrong) && !field.get()?.contains("${") {
            let message = "an entry of `noProxy` cannot be a URL or a pattern";
            let fix = "write a name, an address or a range, such as `.example.com` or `10.0.0.0/8`";
            return self.fail(Code::InvalidValue, field.span, message, fix);
        }
        Some(entries.into_iter().map(String::from).collect())
    }

    /// Whether a value expands to nothing. This reports no errors, since compiling the value will.
    fn is_empty_text(&mut self, field: &Field<String>) -> bool {
        let reported = self.report.diagnostics.len();
        let text = self.text(field, Purpose::Credential);
        self.report.diagnostics.truncate(reported);
        text.is_some_and(|text| text.parts.iter().all(|it| *it == Part::Literal(String::new())))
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
