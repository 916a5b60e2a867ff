//! Compares two compiled catalogs. A change is widening unless it can be shown to be harmless.
