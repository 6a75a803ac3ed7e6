//! Passes that make a tepui module fit a target: layout, explicit IO and legalizing.
#![forbid(unsafe_code)]
