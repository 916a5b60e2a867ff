//! Cutting a result down to the fields that a manifest names.
