//! Stored files after their collection: who gets them, and when they go.

pub mod downloads;
pub mod sweeper;
