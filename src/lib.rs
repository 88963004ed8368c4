//! warpstep.
