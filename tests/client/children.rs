//! What child processes are handed.
