//! Who a caller is taken for, and how their trusted values reach an upstream.
