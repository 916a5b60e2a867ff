//! Checking a call's arguments against its schema.
