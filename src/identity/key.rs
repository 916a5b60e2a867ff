//! Parses the keys that verify login tokens. Each key fixes its algorithms, so a token cannot
//! choose another.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P384_SHA384_FIXED, ED25519, ParsedPublicKey,
    VerificationAlgorithm,
};
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::crypto::aws_lc::DEFAULT_PROVIDER;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey};

use super::jwt::{self, Signature};
use crate::json::Json;

const BEGIN: &str = "-----BEGIN ";
/// An RSA modulus must have 2048 to 8192 bits.
const RSA_BYTES: std::ops::RangeInclusive<usize> = 256..=1024;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum KeyError {
    #[error("`secret` is empty")]
    EmptySecret,
    #[error("`secret` holds a PEM key, with which anybody could sign; put it under `publicKey`")]
    SecretIsPem,
    #[error(
        "`publicKey` is not PEM: it needs its `-----BEGIN` and `-----END` lines, with real line breaks"
    )]
    NotPem,
    #[error("`publicKey` holds a private key; give only the public one (`openssl pkey -pubout`)")]
    Private,
    #[error(
        "`publicKey` is not an RSA key of 2048 to 8192 bits, a P-256, P-384 or Ed25519 key, or a certificate for one"
    )]
    Unsupported,
}

pub(super) struct Key {
    id: Option<String>,
    algorithms: Vec<Algorithm>,
    material: DecodingKey,
}

impl Key {
    pub(super) fn from_secret(secret: &str) -> Result<Vec<Self>, KeyError> {
        if secret.contains(BEGIN) {
            return Err(KeyError::SecretIsPem);
        }
        let material =
            DecodingKey::from_secret(secret.as_bytes()).map_err(|_| KeyError::EmptySecret)?;
        Ok(vec![Self { id: None, algorithms: vec![Algorithm::HS256], material }])
    }

    /// Reads each public key in the text. Of a certificate chain, only the first certificate is
    /// used.
    pub(super) fn from_pem(text: &str) -> Result<Vec<Self>, KeyError> {
        if text.contains("PRIVATE KEY-----") {
            return Err(KeyError::Private);
        }
        if !text.contains(BEGIN) || text.contains("-----\\n") {
            return Err(KeyError::NotPem);
        }
        let mut certificates = 0;
        let blocks = text.match_indices(BEGIN).map(|(start, _)| &text[start..]).filter(|block| {
            let is_certificate = block[BEGIN.len()..].starts_with("CERTIFICATE");
            certificates += usize::from(is_certificate);
            !is_certificate || certificates == 1
        });
        let readers =
            [DecodingKey::from_rsa_pem, DecodingKey::from_ec_pem, DecodingKey::from_ed_pem];
        let read = |block: &str| {
            readers.iter().find_map(|reader| Self::public(reader(block.as_bytes()).ok()?))
        };
        blocks.map(|block| read(block).ok_or(KeyError::Unsupported)).collect()
    }

    /// Returns `None` for a key that is not for signatures, or of an unsupported type. Symmetric
    /// keys are unsupported, because a published key is not secret.
    pub(super) fn from_jwk(jwk: &Json) -> Option<Self> {
        let text = |name| jwk.get(name).and_then(Json::as_str);
        let bytes = |name| URL_SAFE_NO_PAD.decode(text(name)?.trim_end_matches('=')).ok();
        if text("use").is_some_and(|purpose| purpose != "sig")
            || jwk.get("key_ops").is_some_and(|all| !all.items().contains(&"verify".into()))
        {
            return None;
        }
        // Some publishers add a zero byte before a number, and some drop one.
        let number =
            |name| Some(bytes(name)?.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<_>>());
        let coordinate = |name, size: usize| {
            let digits = number(name)?;
            Some([vec![0; size.checked_sub(digits.len())?], digits].concat())
        };
        let point = |size| Some([vec![4], coordinate("x", size)?, coordinate("y", size)?].concat());
        let material = match (text("kty")?, text("crv")) {
            ("RSA", _) => DecodingKey::from_rsa_raw_components(&number("n")?, &number("e")?),
            ("EC", Some("P-256")) => DecodingKey::from_ec_der(&point(32)?),
            ("EC", Some("P-384")) => DecodingKey::from_ec_der(&point(48)?),
            ("OKP", Some("Ed25519")) => DecodingKey::from_ed_der(&bytes("x")?),
            _ => return None,
        };
        let mut key = Self::public(material)?;
        key.id = jwk.get("kid").map(|id| id.to_text().into_owned());
        if let Some(named) = jwk.get("alg") {
            key.algorithms.retain(|algorithm| Some(*algorithm) == jwt::algorithm(named));
        }
        Some(key).filter(|key| !key.algorithms.is_empty())
    }

    fn public(material: DecodingKey) -> Option<Self> {
        let parses = |scheme: &'static dyn VerificationAlgorithm| {
            material
                .try_get_as_bytes()
                .is_ok_and(|bytes| ParsedPublicKey::new(scheme, bytes).is_ok())
        };
        let algorithms = match material.family() {
            AlgorithmFamily::Rsa if RSA_BYTES.contains(&modulus_bytes(&material)?) => {
                AlgorithmFamily::Rsa.algorithms().to_vec()
            }
            AlgorithmFamily::Ec if parses(&ECDSA_P256_SHA256_FIXED) => vec![Algorithm::ES256],
            AlgorithmFamily::Ec if parses(&ECDSA_P384_SHA384_FIXED) => vec![Algorithm::ES384],
            AlgorithmFamily::Ed if parses(&ED25519) => vec![Algorithm::EdDSA],
            _ => return None,
        };
        Some(Self { id: None, algorithms, material })
    }

    /// Whether the token's algorithm and key id match this key.
    pub(super) fn matches(&self, signature: &Signature) -> bool {
        self.algorithms.contains(&signature.algorithm)
            && (self.id.is_none() || signature.key_id.is_none() || self.id == signature.key_id)
    }

    /// The backend is named here because `jsonwebtoken`'s own choice is process-wide, and panics when
    /// an embedder's build turns on a second one.
    pub(super) fn verifies(&self, signature: &Signature) -> bool {
        self.matches(signature)
            && (DEFAULT_PROVIDER.verifier_factory)(&signature.algorithm, &self.material).is_ok_and(
                |verifier| verifier.verify(signature.signed.as_bytes(), &signature.bytes).is_ok(),
            )
    }
}

fn modulus_bytes(key: &DecodingKey) -> Option<usize> {
    match key.kind() {
        jsonwebtoken::DecodingKeyKind::RsaModulusExponent { n, .. } => Some(n.len()),
        jsonwebtoken::DecodingKeyKind::SecretOrDer(der) => {
            Some((DEFAULT_PROVIDER.key_utils.rsa_pub_components_from_public_key)(der).ok()?.0.len())
        }
    }
}

/// An issuer's keys at one time.
#[derive(Default)]
pub(super) struct KeySet {
    pub(super) keys: Vec<Key>,
    /// Increases whenever the keys change, which invalidates the cached tokens of earlier keys.
    pub(super) generation: u64,
}

impl KeySet {
    /// Returns the generation if one of the keys made the signature.
    pub(super) fn verify(&self, signature: &Signature) -> Option<u64> {
        self.keys.iter().any(|key| key.verifies(signature)).then_some(self.generation)
    }
}
