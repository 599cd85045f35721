//! Failures that only the inside can bring about.
