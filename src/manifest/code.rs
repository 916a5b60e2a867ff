//! The stable codes of diagnostics. `docs/diagnostics.md` explains each.

use crate::string_enum::string_enum;

/// Whether a diagnostic stops a folder from loading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The folder is refused.
    Error,
    /// The folder loads, but probably not as its author meant.
    Warning,
}

impl Severity {
    /// `error` or `warning`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

string_enum!(Severity);
string_enum!(Code);

/// The short name that the crate uses internally.
pub use DiagnosticCode as Code;

macro_rules! codes {
    ($($severity:ident $variant:ident $name:literal,)*) => {
        /// The stable code of a diagnostic.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum DiagnosticCode {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Code {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            /// The code as it is printed, such as `unknown-key`.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) const fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    Error NoManifests "no-manifests",
    Error InvalidPolicyFile "invalid-policy-file",
    Error Unreadable "unreadable",
    Error NotUtf8 "not-utf8",
    Error FileTooLarge "file-too-large",
    Error SymlinkLoop "symlink-loop",
    Error YamlSyntax "yaml-syntax",
    Error TooDeep "too-deep",
    Error AliasLimit "alias-limit",
    Error DuplicateKey "duplicate-key",
    Error UnknownVersion "unknown-version",
    Error UnknownKind "unknown-kind",
    Error UnknownKey "unknown-key",
    Error MissingKey "missing-key",
    Error MisplacedKey "misplaced-key",
    Error WrongType "wrong-type",
    Error InvalidValue "invalid-value",
    Error InvalidName "invalid-name",
    Error DuplicateName "duplicate-name",
    Error InvalidReference "invalid-reference",
    Error MisplacedReference "misplaced-reference",
    Error UnsetVariable "unset-variable",
    Error UnknownVar "unknown-var",
    Error UnknownArgument "unknown-argument",
    Error LiteralCredential "literal-credential",
    Error InvalidPem "invalid-pem",
    Error InvalidUrl "invalid-url",
    Error InvalidHeader "invalid-header",
    Error SharedSession "shared-session",
    Error SharedToken "shared-token",
    Error UnknownUpstream "unknown-upstream",
    Error InvalidSchema "invalid-schema",
    Error InvalidPath "invalid-path",
    Error FieldConflict "field-conflict",
    Error UnknownView "unknown-view",
    Error ViewOverlap "view-overlap",
    Error ViewCycle "view-cycle",
    Error RowsOnWrite "rows-on-write",
    Error PageReadsHidden "page-reads-hidden",
    Error NeverReturn "never-return",
    Error ForbiddenByPolicy "forbidden-by-policy",
    Error InvalidPattern "invalid-pattern",
    Error ArgumentCollision "argument-collision",
    Error UnplacedArgument "unplaced-argument",
    Error NotReadOnly "not-read-only",
    Error UnknownStep "unknown-step",
    Error StepCycle "step-cycle",
    Error TooManySteps "too-many-steps",
    Error NeedsRestart "needs-restart",
    Error TruncatedFile "truncated-file",
    Error NoIssuer "no-issuer",
    Error RedisRefused "redis-refused",
    Error InvalidLock "invalid-lock",
    Error UnknownLockVersion "unknown-lock-version",
    Error UnconstrainedArgument "unconstrained-argument",
    Error UnknownTarget "unknown-target",
    Error UnexpectedArgument "unexpected-argument",
    Error MissingArgument "missing-argument",
    Error ArgumentType "argument-type",
    Error UnknownField "unknown-field",
    Error FieldType "field-type",
    Error NeedsTasks "needs-tasks",
    Error ReadOnlyHint "read-only-hint",
    Warning OptionalArgument "optional-argument",
    Warning UnlockedOperation "unlocked-operation",
    Warning InvalidMcpHeader "invalid-mcp-header",
    Warning MisspeltGrant "misspelt-grant",
    Warning PersonalField "personal-field",
    Warning IdentityParameter "identity-parameter",
    Warning WithheldFieldArgument "withheld-field-argument",
    Warning BypassedFilter "bypassed-filter",
    Warning HiddenRowsCounted "hidden-rows-counted",
    Warning UnmatchedAuditPath "unmatched-audit-path",
    Warning UnmatchedOutput "unmatched-output",
    Warning ArgumentBesideOutput "argument-beside-output",
    Warning UnsentArgument "unsent-argument",
    Warning UnexpandedReference "unexpanded-reference",
    Warning UnknownFormat "unknown-format",
    Warning UnusedKey "unused-key",
    Warning AnonymousEnsure "anonymous-ensure",
    Warning MissingScope "missing-scope",
    Warning UnknownTool "unknown-tool",
    Warning UnknownAgent "unknown-agent",
    Warning UnlikelyName "unlikely-name",
    Warning WeakSecret "weak-secret",
}

impl Code {
    /// Whether the manifest is valid in itself, and a Policy rules it out.
    pub(crate) fn is_policy_violation(self) -> bool {
        matches!(self, Self::NeverReturn | Self::ForbiddenByPolicy)
    }

    /// Whether `accept` may name this code: a warning, or an error that depends on the upstream's
    /// behaviour.
    pub(crate) fn can_be_accepted(self) -> bool {
        self.severity() == Severity::Warning
            || (Self::UnconstrainedArgument..=Self::ReadOnlyHint).contains(&self)
    }
}

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn the_manual_lists_every_code_and_no_other() {
        let rows = include_str!("../../docs/diagnostics.md").lines().filter_map(|line| {
            let (code, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
            let severity =
                rest.split(' ').next().filter(|word| matches!(*word, "error" | "warning"))?;
            Some(format!("{severity} {code}"))
        });
        let codes = Code::ALL.iter().map(|code| format!("{} {}", code.severity(), code.as_str()));
        let [mut listed, mut known]: [Vec<_>; 2] = [rows.collect(), codes.collect()];
        listed.sort();
        known.sort();
        assert_eq!(listed, known);
    }
}
