//! What a projection lets through when the upstream does not answer as its manifest expects.
