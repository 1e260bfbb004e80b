//! What can be wrong with chains that agree.

mod balance;
mod stops;
mod weights;

pub use balance::imbalance;
pub use stops::{Cause, Stops, cuts_off_mass};
pub use weights::unweighed;

#[cfg(test)]
mod tests;
