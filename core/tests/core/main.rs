//! The core's tests. Time is virtual: none of them sleeps.

mod adapters;
mod chunking;
mod endings;
mod json;
mod masking;
mod properties;
mod rig;
mod timing;
mod views;
