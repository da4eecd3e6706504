//! Plans of QoS settings on simulated ports.
